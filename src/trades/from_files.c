#include "trades/from_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* What a name in the sheet is in the tracker. */
struct renumbering {
    uint32_t strategy, symbol;
    bool has_strategy, has_symbol;
};

static int64_t to_ms(int64_t time_ns)
{
    return time_ns == SHEET_NO_TIME ? TRADE_NO_TIME : time_ns / NS_PER_MS;
}

static bool copy_notes(struct sheet_notes *to, const struct sheet_notes *from, struct error *error)
{
    for (size_t i = 0; i < from->lines.count; i++) {
        char *line = text_duplicate(from->lines.items[i]);
        if (!line || !ARRAY_PUSH(to->lines, line)) {
            free(line);
            return error_no_memory(error);
        }
    }
    return true;
}

/* `known` has one more place than there are names, for no name. */
static bool add_trade(struct tracker *tracker, const struct intern_table *names,
                      struct renumbering *known, const struct sheet_trade *row, struct error *error)
{
    bool is_named = row->strategy != INTERN_NONE, has_symbol = row->symbol != INTERN_NONE;
    struct renumbering *strategy = &known[is_named ? row->strategy : names->list.count];
    struct renumbering *symbol = &known[has_symbol ? row->symbol : names->list.count];
    if (!strategy->has_strategy) {
        const char *name = is_named ? intern_value(names, row->strategy) : "";
        if (!tracker_strategy(tracker, name, strlen(name), &strategy->strategy, error))
            return false;
        strategy->has_strategy = true;
    }
    if (!symbol->has_symbol) {
        const char *name = has_symbol ? intern_value(names, row->symbol) : "";
        if (!tracker_symbol(tracker, name, strlen(name), &symbol->symbol, error))
            return false;
        symbol->has_symbol = true;
    }
    const struct trade trade = {
        .pnl = row->pnl,
        .return_percent = row->return_percent,
        .entry_ms = to_ms(row->entry_ns),
        .exit_ms = to_ms(row->exit_ns),
        .strategy = strategy->strategy,
        .symbol = symbol->symbol,
    };
    return tracker_add(tracker, &trade, error);
}

bool tracker_import_trades(struct tracker *tracker, const char *path,
                           const struct sheet_options *options, struct sheet_notes *notes,
                           struct error *error)
{
    struct trade_sheet sheet;
    struct error cause;
    if (!trade_sheet_read(path, options, &sheet, error))
        return false;
    struct renumbering *known = calloc(sheet.names.list.count + 1, sizeof *known);
    bool is_done =
        known && ARRAY_RESERVE(tracker->trades, tracker->trades.count + sheet.trades.count);
    if (!is_done)
        error_no_memory(error);
    for (size_t i = 0; is_done && i < sheet.trades.count; i++)
        is_done = add_trade(tracker, &sheet.names, known, &sheet.trades.items[i], &cause) ||
                  error_set(error, "%s: trade %zu: %s", path, i + 1, cause.text);
    is_done = is_done && copy_notes(notes, &sheet.notes, error);
    free(known);
    trade_sheet_free(&sheet);
    return is_done;
}

bool tracker_import_benchmark(struct tracker *tracker, const char *path,
                              const struct sheet_options *options, struct sheet_notes *notes,
                              struct error *error)
{
    struct benchmark_sheet sheet;
    struct error cause;
    if (!benchmark_sheet_read(path, options, &sheet, error))
        return false;
    struct benchmark benchmark = {.kind = sheet.is_prices ? BENCHMARK_PRICES : BENCHMARK_RETURNS};
    bool is_done = sheet.points.count ? ARRAY_RESERVE(benchmark.points, sheet.points.count) ||
                                            error_no_memory(error)
                                      : error_set(error, "%s has no prices or returns", path);
    for (size_t i = 0; is_done && i < sheet.points.count; i++)
        benchmark.points.items[benchmark.points.count++] = (struct benchmark_point){
            to_ms(sheet.points.items[i].time_ns), sheet.points.items[i].value};
    is_done = is_done && copy_notes(notes, &sheet.notes, error) &&
              (tracker_set_benchmark(tracker, &benchmark, &cause) ||
               error_set(error, "%s: %s", path, cause.text));
    free(benchmark.points.items);
    benchmark_sheet_free(&sheet);
    return is_done;
}
