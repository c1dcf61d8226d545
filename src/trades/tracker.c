#include "trades/tracker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool number_name(struct intern_table *table, const char *what, size_t most, const char *name,
                        size_t size, uint32_t *number, struct error *error)
{
    *number = intern_find(table, name, size);
    if (*number != INTERN_NONE)
        return true;
    if (size > TRADE_NAME_BYTES_MAX)
        return error_set(error, "the %s's name is longer than %d bytes", what,
                         TRADE_NAME_BYTES_MAX);
    if (memchr(name, 0, size))
        return error_set(error, "the %s's name has a NUL in it", what);
    /* U+FFFD takes three bytes. */
    char mended[3 * TRADE_NAME_BYTES_MAX + 1];
    size = text_copy_bytes(mended, sizeof mended, name, size);
    if (table->list.count >= most && intern_find(table, mended, size) == INTERN_NONE)
        return error_set(error, "the %s is one too many: the limit is %zu", what, most);
    *number = intern_add(table, mended, size);
    return *number != INTERN_NONE || error_no_memory(error);
}

bool tracker_strategy(struct tracker *tracker, const char *name, size_t size, uint32_t *number,
                      struct error *error)
{
    if (!size) {
        name = TRADE_DEFAULT_STRATEGY;
        size = strlen(name);
    }
    return number_name(&tracker->strategies, "strategy", TRADE_STRATEGIES_MAX, name, size, number,
                       error);
}

bool tracker_symbol(struct tracker *tracker, const char *name, size_t size, uint32_t *number,
                    struct error *error)
{
    *number = INTERN_NONE;
    return !size || number_name(&tracker->symbols, "symbol", TRADES_MAX, name, size, number, error);
}

static bool is_in_range(double number)
{
    return fabs(number) <= TRADE_NUMBER_MAX;
}

static bool is_time_or_none(int64_t time_ms)
{
    return time_ms == TRADE_NO_TIME || (time_ms >= TRADE_EARLIEST_MS && time_ms <= TRADE_LATEST_MS);
}

bool trade_check(const struct trade *trade, struct error *error)
{
    if (!is_in_range(trade->pnl))
        return error_set(error, "the profit must be a number within %g of zero", TRADE_NUMBER_MAX);
    if (!isnan(trade->return_percent) && !is_in_range(trade->return_percent))
        return error_set(error, "the return must be a number within %g of zero", TRADE_NUMBER_MAX);
    if (!is_time_or_none(trade->entry_ms) || !is_time_or_none(trade->exit_ms))
        return error_set(error, "a time must be in the years 1 to 9999");
    if (trade->exit_ms != TRADE_NO_TIME && trade->entry_ms > trade->exit_ms)
        return error_set(error, "the exit is before the entry");
    return true;
}

bool tracker_add(struct tracker *tracker, const struct trade *trade, struct error *error)
{
    if (!trade_check(trade, error))
        return false;
    if (tracker->trades.count >= TRADES_MAX)
        return error_set(error, "there are more than %d trades", TRADES_MAX);
    return ARRAY_PUSH(tracker->trades, *trade) || error_no_memory(error);
}

static int compare_points(const void *a, const void *b)
{
    const struct benchmark_point *first = a, *second = b;
    return (first->time_ms > second->time_ms) - (first->time_ms < second->time_ms);
}

static const char *fault_of_point(enum benchmark_kind kind, const struct benchmark_point *point)
{
    if (!is_in_range(point->value))
        return "is not a number, or is too large";
    if (kind == BENCHMARK_PRICES && point->value <= 0)
        return "is a price of zero or less";
    if (kind == BENCHMARK_RETURNS && point->value <= -100)
        return "is a return of -100% or less";
    return is_time_or_none(point->time_ms) ? NULL : "has a time outside the years 1 to 9999";
}

/* Checks the points, and puts them in order of time. */
static bool benchmark_check(struct benchmark *benchmark, struct error *error)
{
    struct benchmark_point *points = benchmark->points.items;
    size_t count = benchmark->points.count;
    bool has_times = count && points[0].time_ms != TRADE_NO_TIME;
    for (size_t i = 0; i < count; i++) {
        const char *fault = fault_of_point(benchmark->kind, &points[i]);
        if (fault)
            return error_set(error, "value %zu of the benchmark %s", i + 1, fault);
        if ((points[i].time_ms != TRADE_NO_TIME) != has_times)
            return error_set(error, "value %zu of the benchmark has no time, though others do",
                             has_times ? i + 1 : 1);
    }
    if (!has_times)
        return true;
    qsort(points, count, sizeof *points, compare_points);
    for (size_t i = 1; i < count; i++)
        if (points[i].time_ms == points[i - 1].time_ms)
            return error_set(error, "the benchmark has two values for one time: %g and %g",
                             points[i - 1].value, points[i].value);
    return true;
}

bool tracker_set_benchmark(struct tracker *tracker, struct benchmark *benchmark,
                           struct error *error)
{
    if (!benchmark_check(benchmark, error))
        return false;
    free(tracker->benchmark.points.items);
    tracker->benchmark = *benchmark;
    *benchmark = (struct benchmark){0};
    return true;
}

void tracker_free(struct tracker *tracker)
{
    free(tracker->trades.items);
    free(tracker->benchmark.points.items);
    intern_free(&tracker->strategies);
    intern_free(&tracker->symbols);
    *tracker = (struct tracker){0};
}
