#include "trades/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascii.h"
#include "trades/trade_reading.h"

#define NAMES_COMPARED 200

static double id_of(const struct trade_reading *reading, size_t row)
{
    struct sheet_number number;
    return reading->has_details && sheet_parse_number(reading->details.items[row].id, '.', &number)
               ? number.value
               : NAN;
}

/* By the times, or else by the trades' numbers. */
static bool is_newest_first(const struct trade_reading *reading)
{
    const struct sheet_trade *trades = reading->out->trades.items;
    size_t count = reading->out->trades.count;
    int64_t rises = 0, id_rises = 0;
    /* The two rows of a trade may run against the trades, so only exits are compared. */
    for (size_t row = 0, last = count; row < count; row++) {
        if (reading->has_details && reading->details.items[row].leg == LEG_ENTRY)
            continue;
        if (last < count) {
            int64_t before = trades[last].exit_ns, now = trades[row].exit_ns;
            if (before != SHEET_NO_TIME && now != SHEET_NO_TIME)
                rises += (now > before) - (now < before);
            if (rises == 0) {
                double step = id_of(reading, row) - id_of(reading, last);
                id_rises += (step > 0) - (step < 0);
            }
        }
        last = row;
    }
    return (rises ? rises : id_rises) < 0;
}

static void turn_round(struct trade_reading *reading)
{
    struct sheet_trade *trades = reading->out->trades.items;
    for (size_t low = 0, high = reading->out->trades.count; low + 1 < high; low++) {
        struct sheet_trade trade = trades[--high];
        trades[high] = trades[low];
        trades[low] = trade;
        if (reading->has_details) {
            struct trade_detail *details = reading->details.items, detail = details[high];
            details[high] = details[low];
            details[low] = detail;
        }
    }
    sheet_note(reading->sheet, "The rows are newest first, and were turned round.");
}

/* Costs blur the likeness, but not a hundredfold. */
static void compare_returns_with_prices(struct trade_reading *reading)
{
    struct return_signs *signs = &reading->returns;
    for (size_t row = 0; row < reading->details.count; row++) {
        const struct trade_detail *detail = &reading->details.items[row];
        double move = detail->exit_price / detail->entry_price - 1;
        double ratio = fabs(reading->out->trades.items[row].return_percent / move);
        if (!isfinite(ratio))
            continue;
        signs->compared++;
        signs->like_fraction += ratio > 0.6 && ratio < 1.5;
        signs->like_percent += ratio > 60 && ratio < 150;
    }
}

static void settle_returns(struct trade_reading *reading)
{
    struct sheet *sheet = reading->sheet;
    if (!reading->returns.count)
        return;
    compare_returns_with_prices(reading);
    double factor = sheet_settle_returns(sheet, reading->layout.returns, &reading->returns,
                                         "--returns", sheet->options->returns);
    for (size_t row = 0; row < reading->out->trades.count && factor != 1; row++)
        reading->out->trades.items[row].return_percent *= factor;
}

/* Without case, width, spaces, Latin accents or a final point. It is valid UTF-8. */
static struct sheet_text name_folded(const char *name)
{
    static const char UNACCENTED[] = "aaaaaaaceeeeiiiidnoooooxouuuuyps";
    struct sheet_text out = {{0}};
    size_t size = 0;
    for (const uint8_t *at = (const uint8_t *)name; *at && size + 1 < sizeof out.text; at++) {
        if (*at == 0xC3) {
            out.text[size++] = UNACCENTED[*++at & 0x1F];
        } else if (*at == 0xCC) { /* an accent as a character of its own */
            at++;
        } else if (*at == 0xEF && (at[1] == 0xBC || at[1] == 0xBD)) { /* full width */
            out.text[size++] = ascii_lower((char)(' ' + (at[1] & 1) * 64 + (at[2] & 0x3F)));
            at += 2;
        } else if (*at != ' ' && (*at != '.' || at[1])) {
            out.text[size++] = ascii_lower((char)*at);
        }
    }
    return out;
}

/* A slip in a strategy's name splits its trades in two. */
static void note_twin_names(struct trade_reading *reading)
{
    const struct trade_sheet *out = reading->out;
    bool seen[NAMES_COMPARED] = {0};
    for (size_t row = 0; row < out->trades.count; row++)
        if (out->trades.items[row].strategy < NAMES_COMPARED)
            seen[out->trades.items[row].strategy] = true;
    for (uint32_t a = 0; a < NAMES_COMPARED; a++)
        for (uint32_t b = 0; b < a && seen[a]; b++) {
            const char *one = intern_value(&out->names, b), *other = intern_value(&out->names, a);
            if (seen[b] && strcmp(name_folded(one).text, name_folded(other).text) == 0) {
                sheet_note(reading->sheet, "\"%s\" and \"%s\" were counted as two strategies.", one,
                           other);
                return;
            }
        }
}

static bool read_trades(struct trade_reading *reading)
{
    struct sheet *sheet = reading->sheet;
    struct trade_layout *layout = &reading->layout;
    if (!sheet_find_header(sheet, false) || !trade_layout_find(sheet, layout) ||
        !sheet_settle_decimal(sheet, layout->pnl))
        return false;
    sheet_settle_dates(sheet, layout->exit.date, layout->entry.date);
    if (!trade_rows_read(reading))
        return false;
    if (is_newest_first(reading))
        turn_round(reading);
    if (!trade_legs_join(reading))
        return false;
    trade_costs_apply(reading);
    settle_returns(reading);
    note_twin_names(reading);
    sheet_note_lines(sheet, &reading->open, "Open trades, left out");
    reading->out->open_trades = reading->open.count;
    reading->out->bad_rows = sheet->bad_rows;
    return sheet_finish(sheet);
}

bool trade_sheet_parse(const char *bytes, size_t size, const struct sheet_options *options,
                       struct trade_sheet *sheet, struct error *error)
{
    *sheet = (struct trade_sheet){0};
    struct trade_reading reading = {.sheet = sheet_open(bytes, size, options, &sheet->notes, error),
                                    .out = sheet};
    bool fine = reading.sheet && read_trades(&reading);
    sheet_close(reading.sheet);
    free(reading.details.items);
    if (!fine)
        trade_sheet_free(sheet);
    return fine;
}

void trade_sheet_free(struct trade_sheet *sheet)
{
    free(sheet->trades.items);
    intern_free(&sheet->names);
    sheet_notes_free(&sheet->notes);
    *sheet = (struct trade_sheet){0};
}
