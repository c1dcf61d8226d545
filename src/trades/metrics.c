#include "trades/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "trades/curve.h"
#include "trades/market.h"

#define MOST_PERIODS_PER_YEAR 1e9
/* Growth is kept between 2 to the plus and minus this, so that it can overflow and come back. */
#define GROWTH_BITS 500
#define TRADES_AHEAD 24

const char *const trade_metric_keys[TRADE_METRICS] = {
    [TRADE_TOTAL_PNL] = "total_pnl",
    [TRADE_TOTAL_RETURN_PERCENT] = "total_return_percent",
    [TRADE_SHARPE_RATIO] = "sharpe_ratio",
    [TRADE_SORTINO_RATIO] = "sortino_ratio",
    [TRADE_MAX_DRAWDOWN] = "max_drawdown",
    [TRADE_MAX_DRAWDOWN_PNL] = "max_drawdown_pnl",
    [TRADE_WIN_RATE] = "win_rate",
    [TRADE_AVG_WIN] = "avg_win",
    [TRADE_AVG_LOSS] = "avg_loss",
    [TRADE_PROFIT_FACTOR] = "profit_factor",
    [TRADE_BENCHMARK_RETURN_PERCENT] = "benchmark_return_percent",
    [TRADE_EXCESS_RETURN_PERCENT] = "excess_return_percent",
    [TRADE_ALPHA] = "alpha",
    [TRADE_BETA] = "beta",
};

/* What scoring one set of trades needs. The arrays are reused for each set. */
struct scoring {
    const struct trade *trades;
    const struct trade_settings *settings;
    struct market market;
    double periods, risk_free; /* the rate is a fraction, for one trade */
    double *returns;           /* fractions */
    double *market_returns;
    struct market_span *spans, whole_span;
};

/* Keeps what each addition rounds off, so that a million profits add up to the cent. */
struct exact_sum {
    double rounded, lost;
};

struct account {
    struct exact_sum pnl, won, lost;
    double peak_pnl;
    double growth, of_peak;
    int growth_exponent;
    bool is_ruined; /* a return that cannot be compounded, or no capital left to earn one on */
};

static void sum_add(struct exact_sum *sum, double value)
{
    double next = sum->rounded + value, taken = next - sum->rounded;
    sum->lost += (sum->rounded - (next - taken)) + (value - taken);
    sum->rounded = next;
}

static double sum_of(struct exact_sum sum)
{
    return sum.rounded + sum.lost;
}

/* `reason` is why there is no value; or NULL. */
static void settle(struct trade_metrics *metrics, enum trade_metric metric, const char *reason,
                   double value)
{
    if (!reason && !isfinite(value))
        reason = "it is too large for a number to hold";
    metrics->values[metric] = reason ? NAN : value + 0.0; /* not -0 */
    metrics->reasons[metric] = reason;
}

struct trade_metrics trade_metrics_of_none(void)
{
    struct trade_metrics metrics = {.first_ms = TRADE_NO_TIME, .last_ms = TRADE_NO_TIME};
    for (int metric = 0; metric < TRADE_METRICS; metric++)
        settle(&metrics, (enum trade_metric)metric,
               metric == TRADE_TOTAL_PNL ? NULL : "there are no trades", 0);
    return metrics;
}

static void compound(struct account *account, double fraction)
{
    account->is_ruined |= fraction < -1;
    account->growth *= 1 + fraction;
    if (account->growth > ldexp(1, GROWTH_BITS) || account->growth < ldexp(1, -GROWTH_BITS)) {
        int exponent;
        account->growth = frexp(account->growth, &exponent);
        account->growth_exponent = (int)max_i64(
            min_i64((int64_t)account->growth_exponent + exponent, INT32_MAX / 2), INT32_MIN / 2);
    }
    account->of_peak *= 1 + fraction;
    if (account->of_peak > 1)
        account->of_peak = 1;
}

/* Moves the account and its point on by one trade, and gives that trade's return. */
static double book(struct account *account, struct trade_point *point, const struct trade *trade,
                   double capital)
{
    double equity_before = capital + point->pnl;
    sum_add(&account->pnl, trade->pnl);
    sum_add(trade->pnl > 0 ? &account->won : &account->lost, trade->pnl);
    point->trades++;
    point->pnl = sum_of(account->pnl);
    if (point->pnl > account->peak_pnl)
        account->peak_pnl = point->pnl;
    point->drawdown_pnl = point->pnl - account->peak_pnl;
    if (capital > 0) {
        account->is_ruined |= equity_before <= 0;
        point->return_percent = 100 * point->pnl / capital;
        point->drawdown = point->drawdown_pnl / (capital + account->peak_pnl);
        return trade->pnl / equity_before;
    }
    double fraction = trade->return_percent / 100, growth;
    if (!isnan(fraction))
        compound(account, fraction);
    growth = account->growth_exponent ? ldexp(account->growth, account->growth_exponent)
                                      : account->growth;
    point->return_percent = 100 * (growth - 1);
    point->drawdown = account->of_peak - 1;
    return fraction;
}

static void count_trade(struct trade_metrics *metrics, const struct trade *trade)
{
    metrics->wins += trade->pnl > 0;
    metrics->losses += trade->pnl < 0;
    metrics->without_return += isnan(trade->return_percent) != 0;
    metrics->without_entry += trade->entry_ms == TRADE_NO_TIME;
    int64_t first = trade->entry_ms == TRADE_NO_TIME ? trade->exit_ms : trade->entry_ms;
    if (first != TRADE_NO_TIME && (metrics->first_ms == TRADE_NO_TIME || first < metrics->first_ms))
        metrics->first_ms = first;
    metrics->last_ms = max_i64(metrics->last_ms, max_i64(first, trade->exit_ms));
}

static void settle_profits(struct trade_metrics *metrics, const struct account *account)
{
    const char *no_wins = metrics->wins ? NULL : "no trade won";
    const char *no_losses = metrics->losses ? NULL : "no trade lost";
    double won = sum_of(account->won), lost = sum_of(account->lost);
    settle(metrics, TRADE_TOTAL_PNL, NULL, sum_of(account->pnl));
    settle(metrics, TRADE_WIN_RATE, NULL, (double)metrics->wins / (double)metrics->trades);
    settle(metrics, TRADE_AVG_WIN, no_wins, won / (double)metrics->wins);
    settle(metrics, TRADE_AVG_LOSS, no_losses, lost / (double)metrics->losses);
    settle(metrics, TRADE_PROFIT_FACTOR, no_losses, won / -lost);
}

static double mean_of(const double *values, size_t count)
{
    struct exact_sum sum = {0};
    for (size_t i = 0; i < count; i++)
        sum_add(&sum, values[i]);
    return sum_of(sum) / (double)count;
}

/* Rounding leaves equal returns a spread of about 1e-16, which would make a huge ratio. */
static bool is_only_rounding(double spread, double mean)
{
    return spread <= 1e-14 * (1 + fabs(mean));
}

static void settle_ratios(const struct scoring *scoring, struct trade_metrics *metrics,
                          const char *reason)
{
    double count = (double)metrics->trades, mean = mean_of(scoring->returns, metrics->trades);
    double squares = 0, shortfall_squares = 0;
    for (size_t i = 0; i < metrics->trades; i++) {
        double deviation = scoring->returns[i] - mean;
        double shortfall = scoring->returns[i] - scoring->risk_free;
        squares += deviation * deviation;
        shortfall_squares += shortfall < 0 ? shortfall * shortfall : 0;
    }
    if (!reason && metrics->trades < 2)
        reason = "it takes two trades";
    double spread = sqrt(squares / (count - 1)), downside = sqrt(shortfall_squares / count);
    double reward = (mean - scoring->risk_free) * sqrt(scoring->periods);
    const char *no_spread = is_only_rounding(spread, mean) ? "the returns do not vary" : NULL;
    const char *no_downside = NULL;
    if (is_only_rounding(downside, scoring->risk_free))
        no_downside = scoring->risk_free != 0 ? "no return is below the risk-free rate"
                                              : "no return is below zero";
    settle(metrics, TRADE_SHARPE_RATIO, reason ? reason : no_spread, reward / spread);
    settle(metrics, TRADE_SORTINO_RATIO, reason ? reason : no_downside, reward / downside);
}

/* Leaves only the pairs in scoring->returns. */
static void settle_regression(const struct scoring *scoring, struct trade_metrics *metrics,
                              const char *reason)
{
    double *own = scoring->returns, *market = scoring->market_returns;
    size_t pairs = 0;
    for (size_t i = 0; i < metrics->trades; i++) {
        own[pairs] = own[i];
        market[pairs] = market_return(&scoring->market, scoring->spans[i]);
        pairs += !isnan(market[pairs]);
    }
    metrics->paired = pairs;
    double own_mean = mean_of(own, pairs), market_mean = mean_of(market, pairs);
    double products = 0, squares = 0;
    for (size_t i = 0; i < pairs; i++) {
        products += (own[i] - own_mean) * (market[i] - market_mean);
        squares += (market[i] - market_mean) * (market[i] - market_mean);
    }
    if (!reason && pairs < 2)
        reason = "it takes two trades within the benchmark's period";
    if (!reason && is_only_rounding(sqrt(squares / (double)pairs), market_mean))
        reason = "the benchmark's return is the same over every trade";
    double beta = products / squares;
    double alpha = own_mean - scoring->risk_free - beta * (market_mean - scoring->risk_free);
    settle(metrics, TRADE_BETA, reason, beta);
    if (!reason && alpha < -1 && scoring->periods != 1)
        reason = "a loss of over 100% a trade does not compound";
    settle(metrics, TRADE_ALPHA, reason,
           scoring->periods == 1 ? alpha : expm1(scoring->periods * log1p(alpha)));
}

static void settle_benchmark(const struct scoring *scoring, struct trade_metrics *metrics,
                             const char *no_returns)
{
    if (scoring->market.mismatch) {
        for (int metric = TRADE_BENCHMARK_RETURN_PERCENT; metric < TRADE_METRICS; metric++)
            settle(metrics, (enum trade_metric)metric, scoring->market.mismatch, NAN);
        return;
    }
    double percent = 100 * market_return(&scoring->market, scoring->whole_span);
    const char *gap = isnan(percent) ? "the benchmark does not cover the trades' period" : NULL;
    settle(metrics, TRADE_BENCHMARK_RETURN_PERCENT, gap, percent);
    settle(metrics, TRADE_EXCESS_RETURN_PERCENT,
           gap ? gap : metrics->reasons[TRADE_TOTAL_RETURN_PERCENT],
           metrics->values[TRADE_TOTAL_RETURN_PERCENT] - percent);
    settle_regression(scoring, metrics, no_returns);
}

static void finish_curve(const struct scoring *scoring, struct trade_metrics *metrics)
{
    for (size_t i = 0; i < metrics->curve.count; i++) {
        struct trade_point *point = &metrics->curve.items[i];
        if (metrics->reasons[TRADE_MAX_DRAWDOWN])
            point->return_percent = point->drawdown = NAN;
        point->benchmark_percent = NAN;
        if (metrics->reasons[TRADE_BENCHMARK_RETURN_PERCENT])
            continue;
        size_t from = scoring->whole_span.from;
        struct market_span span = {from, i ? scoring->spans[point->trades - 1].to : from};
        point->benchmark_percent = 100 * market_return(&scoring->market, span);
    }
    if (metrics->curve.count)
        metrics->curve.items[0].time_ms = metrics->is_by_time ? metrics->first_ms : TRADE_NO_TIME;
}

static const char *lack_of_returns(const struct trade_metrics *metrics, double capital)
{
    if (capital > 0 || !metrics->without_return)
        return NULL;
    return metrics->without_return == metrics->trades
               ? "the trades have no returns, and no capital is given"
               : "some trades have no return, and no capital is given";
}

/* A set's trades lie apart in memory, and each may straddle two cache lines. */
static void prefetch(const struct trade *trade)
{
    __builtin_prefetch(&trade->pnl);
    __builtin_prefetch(&trade->exit_ms);
}

static bool score_trades(struct scoring *scoring, const uint32_t *places,
                         struct trade_metrics *metrics)
{
    double capital = scoring->settings->capital;
    bool with_curve = scoring->settings->with_curves;
    struct account account = {.growth = 1, .of_peak = 1};
    struct trade_point point = {0};
    struct curve_thinner thinner;
    double deepest = 0, deepest_pnl = 0;
    metrics->first_ms = metrics->last_ms = TRADE_NO_TIME;
    if (!metrics->trades) {
        *metrics = trade_metrics_of_none();
        return true;
    }
    if (with_curve && !curve_begin(&thinner, metrics, &point))
        return false;
    for (size_t i = 0; i < metrics->trades; i++) {
        const struct trade *trade = &scoring->trades[places[i]];
        if (i + TRADES_AHEAD < metrics->trades)
            prefetch(&scoring->trades[places[i + TRADES_AHEAD]]);
        count_trade(metrics, trade);
        scoring->returns[i] = book(&account, &point, trade, capital);
        deepest = point.drawdown < deepest ? point.drawdown : deepest;
        deepest_pnl = point.drawdown_pnl < deepest_pnl ? point.drawdown_pnl : deepest_pnl;
        point.time_ms = metrics->is_by_time ? trade->exit_ms : TRADE_NO_TIME;
        if (with_curve)
            curve_add(&thinner, &point);
    }

    const char *no_returns = lack_of_returns(metrics, capital), *no_growth = no_returns;
    if (account.is_ruined && capital > 0)
        no_returns = "trading went on after the capital was lost";
    else if (account.is_ruined && !no_growth)
        no_growth = "a loss of over 100% does not compound, and no capital is given";
    settle_profits(metrics, &account);
    settle(metrics, TRADE_TOTAL_RETURN_PERCENT, no_growth, point.return_percent);
    settle(metrics, TRADE_MAX_DRAWDOWN, no_growth, deepest);
    settle(metrics, TRADE_MAX_DRAWDOWN_PNL, NULL, deepest_pnl);
    settle_ratios(scoring, metrics, no_returns);
    if (!scoring->market.mismatch)
        scoring->whole_span = market_spans(&scoring->market, scoring->trades, places,
                                           metrics->trades, scoring->spans);
    settle_benchmark(scoring, metrics, no_returns);
    finish_curve(scoring, metrics);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct trade_metrics *)a)->name, ((const struct trade_metrics *)b)->name);
}

static bool score_all(struct trade_score *score, struct scoring *scoring,
                      const struct tracker *tracker, const struct trade_order *order)
{
    score->is_matched_by_position = scoring->market.ranks != NULL;
    score->overall.trades = tracker->trades.count;
    score->overall.is_by_time = order->is_by_time;
    if (!score_trades(scoring, order->all, &score->overall))
        return false;
    for (uint32_t i = 0; i < tracker->strategies.list.count; i++) {
        struct trade_metrics metrics = {
            .name = intern_value(&tracker->strategies, i),
            .trades = order->starts[i + 1] - order->starts[i],
            .is_by_time = order->is_by_time,
        };
        if (metrics.trades &&
            (!ARRAY_PUSH(score->strategies, metrics) ||
             !score_trades(scoring, order->grouped + order->starts[i],
                           &score->strategies.items[score->strategies.count - 1])))
            return false;
    }
    if (score->strategies.count)
        qsort(score->strategies.items, score->strategies.count, sizeof *score->strategies.items,
              compare_names);
    return true;
}

bool trade_settings_check(const struct trade_settings *settings, struct error *error)
{
    if (!(settings->capital >= 0 && settings->capital <= TRADE_NUMBER_MAX))
        return error_set(error, "the capital must be above 0 and at most %g", TRADE_NUMBER_MAX);
    if (!(settings->periods_per_year >= 0 && settings->periods_per_year <= MOST_PERIODS_PER_YEAR))
        return error_set(error, "the periods per year must be above 0 and at most %g",
                         MOST_PERIODS_PER_YEAR);
    if (!(fabs(settings->risk_free_percent) <= 100))
        return error_set(error, "the risk-free rate must be from -100 to 100 percent");
    return true;
}

bool trade_score_make(struct trade_score *score, const struct tracker *tracker,
                      const struct trade_settings *settings)
{
    size_t room = tracker->trades.count + 1;
    *score = (struct trade_score){
        .settings = *settings,
        .has_benchmark = tracker->benchmark.points.count > 0,
    };
    size_t market_room = score->has_benchmark ? room : 1;
    double periods = settings->periods_per_year > 0 ? settings->periods_per_year : 1;
    struct scoring scoring = {
        .trades = tracker->trades.items,
        .settings = settings,
        .periods = periods,
        .risk_free = settings->risk_free_percent / 100 / periods,
        .returns = calloc(room, sizeof *scoring.returns),
        .market_returns = calloc(market_room, sizeof *scoring.market_returns),
        .spans = calloc(market_room, sizeof *scoring.spans),
    };
    struct trade_order order;
    bool made = trade_order_make(&order, tracker) && scoring.returns && scoring.market_returns &&
                scoring.spans && market_make(&scoring.market, tracker, &order) &&
                score_all(score, &scoring, tracker, &order);
    market_free(&scoring.market);
    trade_order_free(&order);
    free(scoring.returns);
    free(scoring.market_returns);
    free(scoring.spans);
    return made;
}

void trade_score_free(struct trade_score *score)
{
    for (size_t i = 0; i < score->strategies.count; i++)
        free(score->strategies.items[i].curve.items);
    free(score->strategies.items);
    free(score->overall.curve.items);
    *score = (struct trade_score){0};
}
