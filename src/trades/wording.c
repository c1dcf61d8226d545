#include "trades/wording.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

#define MS_PER_DAY INT64_C(86400000)
#define MOST_GAPS 64
#define NAMES_IN_A_GAP 3

const char *const trade_metric_labels[TRADE_METRICS] = {
    [TRADE_TOTAL_PNL] = "Profit",
    [TRADE_TOTAL_RETURN_PERCENT] = "Return",
    [TRADE_SHARPE_RATIO] = "Sharpe",
    [TRADE_SORTINO_RATIO] = "Sortino",
    [TRADE_MAX_DRAWDOWN] = "Max drawdown",
    [TRADE_MAX_DRAWDOWN_PNL] = "Drawdown amount",
    [TRADE_WIN_RATE] = "Win rate",
    [TRADE_AVG_WIN] = "Avg win",
    [TRADE_AVG_LOSS] = "Avg loss",
    [TRADE_PROFIT_FACTOR] = "Profit factor",
    [TRADE_BENCHMARK_RETURN_PERCENT] = "Benchmark return",
    [TRADE_EXCESS_RETURN_PERCENT] = "Excess return",
    [TRADE_ALPHA] = "Alpha",
    [TRADE_BETA] = "Beta",
};

int trade_metrics_shown(const struct trade_score *score)
{
    return score->has_benchmark ? TRADE_METRICS : TRADE_BENCHMARK_RETURN_PERCENT;
}

PRINTF_LIKE(2, 3) static void add_sentence(struct trade_basis *basis, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(basis->sentences[basis->count++], sizeof basis->sentences[0], format, arguments);
    va_end(arguments);
}

struct trade_basis trade_basis_of(const struct trade_score *score)
{
    const struct trade_settings *settings = &score->settings;
    const struct trade_metrics *overall = &score->overall;
    const char *ratios = score->has_benchmark ? "Sharpe, Sortino and alpha" : "Sharpe and Sortino";
    struct trade_basis basis = {0};
    if (!overall->trades)
        return basis;
    if (settings->capital > 0)
        add_sentence(&basis, "Returns are on a capital of %s%s.",
                     trade_format_amount(settings->capital).text,
                     score->strategies.count > 1 ? ", as if each strategy had all of it" : "");
    else if (overall->without_return)
        add_sentence(&basis,
                     "%zu of %zu trades ha%s no return: --capital gives returns from the "
                     "profits.",
                     overall->without_return, overall->trades,
                     overall->without_return == 1 ? "s" : "ve");
    else
        add_sentence(&basis, "Returns are compounded from the trades' own percent returns.");
    if (settings->periods_per_year > 0)
        add_sentence(&basis, "%s are annualised, at %.9g trades a year.", ratios,
                     settings->periods_per_year);
    else
        add_sentence(&basis, "%s are per trade: --periods-per-year gives yearly figures.", ratios);
    if (settings->risk_free_percent != 0)
        add_sentence(&basis, "The risk-free rate is %g%% a %s.", settings->risk_free_percent,
                     settings->periods_per_year > 0 ? "year" : "trade");
    if (!overall->is_by_time)
        add_sentence(&basis, "Trades count in the order given, as not all have an exit time.");
    if (score->is_matched_by_position)
        add_sentence(&basis,
                     "The benchmark is matched to the trades by position, for lack of times.");
    else if (!overall->reasons[TRADE_BETA] && overall->without_entry)
        add_sentence(
            &basis, "For alpha and beta, a trade with no entry time starts at the exit before it.");
    if (!overall->reasons[TRADE_BETA] && overall->paired < overall->trades)
        add_sentence(&basis,
                     "Alpha and beta are of the %zu of %zu trades that the benchmark covers.",
                     overall->paired, overall->trades);
    return basis;
}

struct trade_figure trade_format_fixed(double number, int decimals, const char *unit)
{
    struct trade_figure figure = {"-"};
    char digits[32], *out = figure.text;
    if (!isfinite(number))
        return figure;
    if (fabs(number) >= 1e13) {
        snprintf(figure.text, sizeof figure.text, "%.3g%s", number, unit);
        return figure;
    }
    snprintf(digits, sizeof digits, "%.*f", decimals, fabs(number));
    size_t whole = strspn(digits, "0123456789");
    if (number < 0 && strpbrk(digits, "123456789"))
        *out++ = '-';
    for (size_t i = 0; digits[i]; i++) {
        if (i && i < whole && (whole - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    memcpy(out, unit, strlen(unit) + 1);
    return figure;
}

struct trade_figure trade_format_amount(double amount)
{
    /* A profit in bitcoin would otherwise read 0.00. */
    bool is_small = fabs(amount) >= 1e-8 && fabs(amount) < 0.1;
    return trade_format_fixed(amount, is_small ? 2 - (int)floor(log10(fabs(amount))) : 2, "");
}

struct trade_figure trade_format_metric(const struct trade_metrics *metrics, int metric)
{
    double value = metrics->values[metric];
    switch (metric) {
    case TRADE_TOTAL_RETURN_PERCENT:
    case TRADE_BENCHMARK_RETURN_PERCENT:
    case TRADE_EXCESS_RETURN_PERCENT:
        return trade_format_fixed(value, 2, "%");
    case TRADE_MAX_DRAWDOWN:
    case TRADE_ALPHA:
        return trade_format_fixed(100 * value, 2, "%");
    case TRADE_WIN_RATE:
        return trade_format_fixed(100 * value, 1, "%");
    case TRADE_SHARPE_RATIO:
    case TRADE_SORTINO_RATIO:
    case TRADE_PROFIT_FACTOR:
    case TRADE_BETA:
        return trade_format_fixed(value, 2, "");
    default:
        return trade_format_amount(value);
    }
}

static int days_in_year(int year)
{
    return 365 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* gmtime() takes no time before 1970 on Windows. */
struct trade_figure trade_format_time(int64_t time_ms)
{
    enum {
        DAYS_IN_400_YEARS = 146097
    };
    int64_t since_year_1 = time_ms - TRADE_EARLIEST_MS;
    int day = (int)(since_year_1 / MS_PER_DAY), second = (int)(since_year_1 % MS_PER_DAY / 1000);
    int year = 1 + day / DAYS_IN_400_YEARS * 400, month = 0;
    for (day %= DAYS_IN_400_YEARS; day >= days_in_year(year); year++)
        day -= days_in_year(year);
    const int lengths[] = {31, days_in_year(year) - 337, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (; month < 11 && day >= lengths[month]; month++)
        day -= lengths[month];
    struct trade_figure figure;
    snprintf(figure.text, sizeof figure.text, "%04d-%02d-%02dT%02d:%02d:%02dZ", year, month + 1,
             day + 1, second / 3600 % 24, second / 60 % 60, second % 60);
    return figure;
}

struct trade_figure trade_format_extent(const struct trade_metrics *metrics)
{
    struct trade_figure figure = {"no closed trades"};
    if (!metrics->trades)
        return figure;
    int length =
        snprintf(figure.text, sizeof figure.text, "%s closed trade%s",
                 format_count((double)metrics->trades).text, plural((double)metrics->trades));
    if (metrics->first_ms != TRADE_NO_TIME)
        snprintf(figure.text + length, sizeof figure.text - (size_t)length, ", %.10s to %.10s",
                 trade_format_time(metrics->first_ms).text,
                 trade_format_time(metrics->last_ms).text);
    return figure;
}

/* The sets of trades that lack the same metrics for the same reason. */
struct gap {
    const char *reason;
    unsigned metrics;
    size_t count;
    const char *names[NAMES_IN_A_GAP];
};

struct gaps {
    struct gap list[MOST_GAPS];
    size_t count;
};

static void note_gap(struct gaps *gaps, const char *reason, unsigned metrics, const char *name)
{
    struct gap *gap = gaps->list, *end = gaps->list + gaps->count;
    while (gap < end && (gap->reason != reason || gap->metrics != metrics))
        gap++;
    if (gap == gaps->list + MOST_GAPS)
        return;
    if (gap == end)
        gaps->list[gaps->count++] = (struct gap){.reason = reason, .metrics = metrics};
    if (gap->count < NAMES_IN_A_GAP)
        gap->names[gap->count] = name ? name : "all trades together";
    gap->count++;
}

static void note_gaps(struct gaps *gaps, const struct trade_metrics *metrics, int shown)
{
    unsigned done = 0;
    for (int first = 0; first < shown; first++) {
        if (!metrics->reasons[first] || done >> first & 1)
            continue;
        unsigned alike = 0;
        unsigned bit = 1u << first;
        for (int metric = first; metric < shown; metric++, bit *= 2)
            alike |= metrics->reasons[metric] == metrics->reasons[first] ? bit : 0;
        note_gap(gaps, metrics->reasons[first], alike, metrics->name);
        done |= alike;
    }
}

struct sentence {
    char text[4096];
};

static void extend(struct sentence *sentence, const char *separator, const char *words)
{
    size_t length = strlen(sentence->text);
    snprintf(sentence->text + length, sizeof sentence->text - length, "%s%s", separator, words);
}

void trade_explain_gaps(const struct trade_score *score,
                        void (*say)(void *context, const char *sentence), void *context)
{
    struct gaps gaps = {0};
    note_gaps(&gaps, &score->overall, trade_metrics_shown(score));
    for (size_t i = 0; i < score->strategies.count; i++)
        note_gaps(&gaps, &score->strategies.items[i], trade_metrics_shown(score));
    for (const struct gap *gap = gaps.list; gap < gaps.list + gaps.count; gap++) {
        struct sentence sentence = {""};
        for (int metric = 0; metric < TRADE_METRICS; metric++)
            if (gap->metrics >> metric & 1)
                extend(&sentence, *sentence.text ? ", " : "", trade_metric_labels[metric]);
        extend(&sentence, ": ", "undefined");
        if (gap->count <= score->strategies.count) {
            for (size_t i = 0; i < gap->count && i < NAMES_IN_A_GAP; i++)
                extend(&sentence, i ? ", " : " for ", gap->names[i]);
            if (gap->count > NAMES_IN_A_GAP) {
                extend(&sentence, " and ", format_count((double)gap->count - NAMES_IN_A_GAP).text);
                extend(&sentence, " ", "more");
            }
        }
        extend(&sentence, ", as ", gap->reason);
        extend(&sentence, "", ".");
        say(context, sentence.text);
    }
}
