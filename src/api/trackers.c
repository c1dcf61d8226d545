/* The tracker of closed trades, behind a lock. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/calls.h"
#include "os/thread.h"
#include "trades/outputs.h"

struct inferspy_tracker {
    struct os_mutex *lock;
    struct tracker tracker;
    struct trade_settings settings;
    struct trade_score score;
    bool is_scored; /* nothing has been added since */
};

static inferspy_result refuse(const struct error *error)
{
    struct error no_memory;
    error_no_memory(&no_memory);
    return strcmp(error->text, no_memory.text) == 0
               ? api_fail_for_memory()
               : api_fail(INFERSPY_ERROR_ARGUMENT, "%s", error->text);
}

/* A time that is out of range stays so, for the tracker to refuse. */
static int64_t to_ms(double seconds)
{
    return isnan(seconds) ? TRADE_NO_TIME : llround(fmax(-1e15, fmin(seconds, 1e15)) * 1000);
}

inferspy_result inferspy_tracker_create(const inferspy_tracker_options *options,
                                        inferspy_tracker **tracker)
{
    inferspy_tracker_options own = {.size = sizeof own};
    struct error error;
    if (!tracker)
        return api_fail_for_null("tracker");
    *tracker = NULL;
    if (options) {
        inferspy_result result = api_check_sized(options, "tracker_options");
        if (result != INFERSPY_OK)
            return result;
        api_copy_sized(&own, options);
    }
    const struct trade_settings settings = {
        .capital = own.capital,
        .periods_per_year = own.periods_per_year,
        .risk_free_percent = own.risk_free_percent,
    };
    if (!trade_settings_check(&settings, &error))
        return refuse(&error);
    inferspy_tracker *made = calloc(1, sizeof *made);
    if (!made || !(made->lock = os_mutex_create())) {
        free(made);
        return api_fail_for_memory();
    }
    made->settings = settings;
    *tracker = made;
    return INFERSPY_OK;
}

void inferspy_tracker_destroy(inferspy_tracker *tracker)
{
    if (!tracker)
        return;
    trade_score_free(&tracker->score);
    tracker_free(&tracker->tracker);
    os_mutex_destroy(tracker->lock);
    free(tracker);
}

inferspy_result inferspy_tracker_record_trade(inferspy_tracker *tracker,
                                              const inferspy_trade *trade)
{
    inferspy_trade own = {.size = sizeof own};
    struct error error;
    inferspy_result result =
        tracker ? api_check_sized(trade, "trade") : api_fail_for_null("tracker");
    if (!tracker || result != INFERSPY_OK)
        return result;
    api_copy_sized(&own, trade);
    const char *strategy = own.strategy ? own.strategy : "", *symbol = own.symbol ? own.symbol : "";
    struct trade added = {
        .pnl = own.pnl,
        .return_percent = own.pnl_percent,
        .entry_ms = own.entry_time != 0 ? to_ms(own.entry_time) : TRADE_NO_TIME,
        .exit_ms = own.exit_time != 0 ? to_ms(own.exit_time) : TRADE_NO_TIME,
    };
    struct tracker *book = &tracker->tracker;
    os_mutex_lock(tracker->lock);
    /* The strategy comes last, so that a refused trade leaves none behind. */
    bool is_added = trade_check(&added, &error) &&
                    tracker_symbol(book, symbol, strlen(symbol), &added.symbol, &error) &&
                    tracker_strategy(book, strategy, strlen(strategy), &added.strategy, &error) &&
                    tracker_add(book, &added, &error);
    tracker->is_scored &= !is_added;
    os_mutex_unlock(tracker->lock);
    return is_added ? INFERSPY_OK : refuse(&error);
}

inferspy_result inferspy_tracker_set_benchmark(inferspy_tracker *tracker,
                                               inferspy_benchmark_kind kind, const double *values,
                                               const double *times, size_t count)
{
    struct benchmark benchmark = {
        .kind = kind == INFERSPY_BENCHMARK_PRICES ? BENCHMARK_PRICES : BENCHMARK_RETURNS,
    };
    struct error error;
    if (!tracker || (count && !values))
        return api_fail_for_null(tracker ? "values" : "tracker");
    if (kind != INFERSPY_BENCHMARK_PRICES && kind != INFERSPY_BENCHMARK_PERCENT_RETURNS)
        return api_fail(INFERSPY_ERROR_ARGUMENT, "%d is not a kind of benchmark", (int)kind);
    if (count > TRADES_MAX)
        return api_fail(INFERSPY_ERROR_ARGUMENT, "a benchmark has at most %d values", TRADES_MAX);
    if (!ARRAY_RESERVE(benchmark.points, count))
        return api_fail_for_memory();
    for (size_t i = 0; i < count; i++)
        benchmark.points.items[benchmark.points.count++] =
            (struct benchmark_point){times ? to_ms(times[i]) : TRADE_NO_TIME, values[i]};
    os_mutex_lock(tracker->lock);
    bool is_set = tracker_set_benchmark(&tracker->tracker, &benchmark, &error);
    tracker->is_scored &= !is_set;
    os_mutex_unlock(tracker->lock);
    free(benchmark.points.items);
    return is_set ? INFERSPY_OK : refuse(&error);
}

/* Under the lock. */
static bool bring_up_to_date(inferspy_tracker *tracker)
{
    if (!tracker->is_scored) {
        trade_score_free(&tracker->score);
        tracker->is_scored =
            trade_score_make(&tracker->score, &tracker->tracker, &tracker->settings);
    }
    return tracker->is_scored;
}

static int compare_name(const void *name, const void *metrics)
{
    return strcmp(name, ((const struct trade_metrics *)metrics)->name);
}

/* Under the lock. */
static struct trade_metrics metrics_of(const struct trade_score *score, const char *strategy)
{
    const struct trade_metrics *found = strategy ? NULL : &score->overall;
    if (strategy && score->strategies.count)
        found = bsearch(*strategy ? strategy : TRADE_DEFAULT_STRATEGY, score->strategies.items,
                        score->strategies.count, sizeof *found, compare_name);
    return found ? *found : trade_metrics_of_none();
}

static inferspy_figure figure_of(const struct trade_metrics *metrics, enum trade_metric metric)
{
    return (inferspy_figure){metrics->values[metric], metrics->reasons[metric]};
}

inferspy_result inferspy_tracker_metrics(inferspy_tracker *tracker, const char *strategy,
                                         inferspy_trade_metrics *metrics)
{
    inferspy_result result =
        tracker ? api_check_sized(metrics, "trade_metrics") : api_fail_for_null("tracker");
    if (!tracker || result != INFERSPY_OK)
        return result;
    os_mutex_lock(tracker->lock);
    if (!bring_up_to_date(tracker)) {
        os_mutex_unlock(tracker->lock);
        return api_fail_for_memory();
    }
    const struct trade_metrics found = metrics_of(&tracker->score, strategy);
    os_mutex_unlock(tracker->lock);
    const inferspy_trade_metrics own = {
        .size = sizeof own,
        .trades = found.trades,
        .wins = found.wins,
        .losses = found.losses,
        .total_pnl = figure_of(&found, TRADE_TOTAL_PNL),
        .total_return_percent = figure_of(&found, TRADE_TOTAL_RETURN_PERCENT),
        .sharpe_ratio = figure_of(&found, TRADE_SHARPE_RATIO),
        .sortino_ratio = figure_of(&found, TRADE_SORTINO_RATIO),
        .max_drawdown = figure_of(&found, TRADE_MAX_DRAWDOWN),
        .max_drawdown_pnl = figure_of(&found, TRADE_MAX_DRAWDOWN_PNL),
        .win_rate = figure_of(&found, TRADE_WIN_RATE),
        .avg_win = figure_of(&found, TRADE_AVG_WIN),
        .avg_loss = figure_of(&found, TRADE_AVG_LOSS),
        .profit_factor = figure_of(&found, TRADE_PROFIT_FACTOR),
        .benchmark_return_percent = figure_of(&found, TRADE_BENCHMARK_RETURN_PERCENT),
        .excess_return_percent = figure_of(&found, TRADE_EXCESS_RETURN_PERCENT),
        .alpha = figure_of(&found, TRADE_ALPHA),
        .beta = figure_of(&found, TRADE_BETA),
    };
    api_copy_sized(metrics, &own);
    return INFERSPY_OK;
}

const char *inferspy_tracker_strategy_at(inferspy_tracker *tracker, size_t index)
{
    if (!tracker)
        return NULL;
    os_mutex_lock(tracker->lock);
    const struct intern_table *names = &tracker->tracker.strategies;
    const char *name = index < names->list.count ? intern_value(names, (uint32_t)index) : NULL;
    os_mutex_unlock(tracker->lock);
    return name;
}

inferspy_result inferspy_tracker_report(inferspy_tracker *tracker, char **json)
{
    if (!tracker || !json)
        return api_fail_for_null(tracker ? "json" : "tracker");
    *json = NULL;
    struct buffer text = {0};
    struct json *writer = json_create_in(&text, false);
    if (!writer)
        return api_fail_for_memory();
    os_mutex_lock(tracker->lock);
    bool is_scored = bring_up_to_date(tracker);
    if (is_scored) {
        json_begin_object(writer, NULL);
        trades_write_json(writer, &tracker->score, &(struct trade_origin){0});
        json_end_object(writer);
        json_end_line(writer);
    }
    os_mutex_unlock(tracker->lock);
    json_destroy(writer);
    buffer_add(&text, "", 1);
    if (!is_scored || text.failed) {
        buffer_free(&text);
        return api_fail_for_memory();
    }
    *json = (char *)text.bytes;
    return INFERSPY_OK;
}
