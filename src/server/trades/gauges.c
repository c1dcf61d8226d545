#include "server/trades/gauges.h"

#include <math.h>
#include <string.h>

#include "server/trades/book.h"
#include "server/trades/spelling.h"

/* Figures that are not among the metrics. */
enum {
    TRADES = TRADE_METRICS,
    WINS,
    LOSSES
};

static const struct gauge {
    int figure;
    const char *name, *help;
} gauges[] = {
    {TRADES, "closed_total", "Closed trades"},
    {WINS, "wins_total", "Trades with a profit"},
    {LOSSES, "losses_total", "Trades with a loss"},
    {TRADE_TOTAL_PNL, "pnl", "Total profit"},
    {TRADE_TOTAL_RETURN_PERCENT, "return_ratio", "Total return, as a fraction"},
    {TRADE_SHARPE_RATIO, "sharpe_ratio", "Sharpe ratio"},
    {TRADE_SORTINO_RATIO, "sortino_ratio", "Sortino ratio"},
    {TRADE_MAX_DRAWDOWN, "max_drawdown_ratio", "Deepest fall from a peak, as a fraction"},
    {TRADE_MAX_DRAWDOWN_PNL, "max_drawdown_pnl", "Deepest fall of the profit from a peak"},
    {TRADE_WIN_RATE, "win_ratio", "Share of trades with a profit"},
    {TRADE_AVG_WIN, "average_win", "Mean profit of a win"},
    {TRADE_AVG_LOSS, "average_loss", "Mean profit of a loss"},
    {TRADE_PROFIT_FACTOR, "profit_factor", "Gross profit over gross loss"},
};

static double value_of(const struct trade_metrics *metrics, int figure)
{
    if (figure < TRADE_METRICS)
        return metrics->values[figure] / (figure == TRADE_TOTAL_RETURN_PERCENT ? 100 : 1);
    return (double)(figure == TRADES ? metrics->trades
                    : figure == WINS ? metrics->wins
                                     : metrics->losses);
}

static void add_heading(struct buffer *out, const char *name, const char *help, const char *more)
{
    char heading[512];
    snprintf(heading, sizeof heading, "# HELP %s %s%s.\n# TYPE %s %s\n", name, help, more, name,
             strstr(name, "_total") ? "counter" : "gauge");
    buffer_add_text(out, heading);
}

/* A strategy's name has no line break. */
static void add_sample(struct buffer *out, const char *name, const char *strategy, double value)
{
    buffer_add_text(out, name);
    if (strategy) {
        buffer_add_text(out, "{strategy=\"");
        for (; *strategy; strategy++) {
            if (*strategy == '"' || *strategy == '\\')
                buffer_add_text(out, "\\");
            buffer_add(out, strategy, 1);
        }
        buffer_add_text(out, "\"}");
    }
    buffer_add_text(out, " ");
    buffer_add_text(out, spelling_of_number(value).text);
    buffer_add_text(out, "\n");
}

/* An undefined figure has no sample. */
static void add_families(struct buffer *out, const char *prefix,
                         const struct trade_metrics *const *rows, size_t count, bool is_yearly)
{
    for (const struct gauge *gauge = gauges; gauge < gauges + COUNT_OF(gauges); gauge++) {
        char name[64];
        snprintf(name, sizeof name, "inferspy_%s_%s", prefix, gauge->name);
        bool is_ratio = gauge->figure == TRADE_SHARPE_RATIO || gauge->figure == TRADE_SORTINO_RATIO;
        const char *basis = is_yearly ? ", annualised" : ", per trade";
        for (size_t i = 0, written = 0; i < count; i++) {
            double value = value_of(rows[i], gauge->figure);
            if (!isfinite(value))
                continue;
            if (!written++)
                add_heading(out, name, gauge->help, is_ratio ? basis : "");
            add_sample(out, name, rows[i]->name, value);
        }
    }
}

static void add_all(struct buffer *out, const struct book_view *view)
{
    const struct trade_score *score = view->score;
    const struct trade_metrics *rows[TRADE_GAUGES_MAX_STRATEGIES] = {&score->overall};
    bool is_yearly = score->settings.periods_per_year > 0;
    add_families(out, "trades", rows, 1, is_yearly);
    size_t count = 0;
    for (size_t i = 0; i < score->strategies.count; i++) {
        const char *name = score->strategies.items[i].name;
        if (intern_find(&view->tracker->strategies, name, strlen(name)) < COUNT_OF(rows))
            rows[count++] = &score->strategies.items[i];
    }
    add_families(out, "strategy", rows, count, is_yearly);
    const char *name = "inferspy_trades_unlabelled_strategies";
    add_heading(out, name, "Strategies that count only in the overall figures", "");
    add_sample(out, name, NULL, (double)(score->strategies.count - count));
}

void trade_gauges_write(void *book, struct buffer *out)
{
    struct book_view view;
    book_begin_view(book, true, &view);
    if (view.score && view.score->overall.trades)
        add_all(out, &view);
    book_end_view(book);
}
