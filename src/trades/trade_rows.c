/* Tells the rows that are trades from those that are not, and reads them. Each row that is left
 * out is accounted for by its line. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trades/trade_reading.h"

static const char TOTALS[] =
    "total|totals|grand total|subtotal|sub-total|sum|summe|gesamt|gesamtsumme|totale|totaal|suma|"
    "somme|итого|合计|合計|average|avg|mean|closed p/l|net total|net profit|total net profit|"
    "total p&l|total pnl|total profit|all trades";
static const char NO_TRADE[] =
    "balance|credit|deposit*|withdraw*|transfer*|dividend*|interest|bonus|correction|adjustment|"
    "modify|delete|cancel*|expired order|rejected|pending";
static const char ENTRIES[] =
    "entry*|enter*|in|o|open|opening|open *|buy to open|sell to open|bto|sto";
static const char EXITS[] = "exit*|out|out by|in/out|c|c;*|close|closing|close *|buy to close|"
                            "sell to close|btc|stc|t/p|s/l";

enum section {
    SECTION_CLOSED,
    SECTION_OPEN,
    SECTION_OTHER
};

static const char *const SECTION_TITLES[] = {
    [SECTION_CLOSED] = "closed trades|closed positions|closed transactions",
    [SECTION_OPEN] = "open trades|open positions",
    [SECTION_OTHER] =
        "working orders|pending orders|orders|deals|summary|details|results|statistics",
};

struct walk {
    struct trade_reading *reading;
    struct sheet *sheet;
    const struct trade_layout *layout;
    enum section section;
    double sum;
    size_t with_exit_time, with_identity, last_total_like;
    uint32_t currency;
    struct sheet_lines text, totals, other, not_trades, other_currency, backwards;
    struct intern_table spellings; /* of names, as the file has them */
    ARRAY(uint32_t) names;         /* by spelling */
    bool failed;
};

static struct sheet_cell cell_in(const struct walk *walk, int column)
{
    return sheet_cell_at(&walk->sheet->row, column);
}

static bool any_cell_is(const struct sheet_row *row, const char *list)
{
    for (size_t i = 0; i < row->count; i++)
        if (sheet_cell_is(row->cells[i], list))
            return true;
    return false;
}

static bool is_title(const struct sheet_row *row, const char *list)
{
    for (size_t i = 0; i < row->count; i++) {
        struct sheet_cell cell = row->cells[i];
        if (sheet_cell_is(cell, list) && (row->filled == 1 || cell.text[cell.size - 1] == ':'))
            return true;
    }
    return false;
}

static bool kind_is(const struct walk *walk, const char *list)
{
    for (int i = 0; i < walk->layout->kind_count; i++)
        if (sheet_cell_is(cell_in(walk, walk->layout->kinds[i]), list))
            return true;
    return false;
}

static bool has_digits(const struct sheet_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (sheet_cell_has_digit(row->cells[i]))
            return true;
    return false;
}

static bool is_header_again(const struct walk *walk)
{
    const struct sheet *sheet = walk->sheet;
    for (size_t i = 0; i < sheet->width; i++) {
        struct sheet_cell cell = cell_in(walk, (int)i), name = sheet->columns[i].name;
        /* Files that were joined keep their byte order marks. */
        if (cell.size < name.size ||
            memcmp(cell.text + cell.size - name.size, name.text, name.size) != 0)
            return false;
    }
    return true;
}

/* A title, a remark, units or the header again. True if the row was one. */
static bool take_text_row(struct walk *walk)
{
    const struct sheet_row *row = &walk->sheet->row;
    struct sheet_cell first = row->cells[0], profit = cell_in(walk, walk->layout->pnl);
    bool is_remark = first.size && (first.text[0] == '#' || first.text[0] == '`') &&
                     !sheet_cell_is(first, "#value*|#ref*|#div*|#n/a|#name*|#num*|##*");
    for (size_t i = 0; i < COUNT_OF(SECTION_TITLES); i++)
        if (is_title(row, SECTION_TITLES[i])) {
            walk->section = (enum section)i;
            return true;
        }
    if (walk->section != SECTION_CLOSED)
        return false;
    if (is_header_again(walk))
        return true;
    /* In a table of one column, any word is a bad profit. */
    bool is_wide = walk->sheet->width > 1;
    bool is_word = !profit.size || (first.size && !sheet_cell_has_digit(first));
    bool is_units = is_wide && row->line == walk->sheet->header_line + 1 && !has_digits(row);
    bool is_text = is_units || (row->filled == 1 && (is_remark || (is_wide && is_word)));
    if (is_text)
        sheet_lines_add(&walk->text, row->line);
    return is_text;
}

static void take_other_section(struct walk *walk)
{
    const struct trade_layout *layout = walk->layout;
    struct sheet_number number;
    bool is_trade = walk->section == SECTION_OPEN &&
                    sheet_read_number(walk->sheet, layout->pnl, &number) &&
                    (cell_in(walk, layout->symbol).size || cell_in(walk, layout->strategy).size ||
                     cell_in(walk, layout->entry.date).size) &&
                    !any_cell_is(&walk->sheet->row, TOTALS);
    sheet_lines_add(is_trade ? &walk->reading->open : &walk->other, walk->sheet->row.line);
}

static bool has_identity(const struct walk *walk)
{
    const struct trade_layout *layout = walk->layout;
    const int columns[] = {layout->exit.date, layout->entry.date,
                           layout->strategy,  layout->symbol,
                           layout->id,        layout->kind_count ? layout->kinds[0] : -1};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (cell_in(walk, columns[i]).size)
            return true;
    return false;
}

static bool is_the_sum(const struct walk *walk, double pnl)
{
    size_t count = walk->reading->out->trades.count;
    double off = (pnl - walk->sum) / 0.0051; /* each row may be rounded by half a cent */
    return off * off <= (double)count && fabs(pnl) > 0.1;
}

/* A strategy may be called Total, so a row with a date of its own must also add up. */
static bool is_totals(struct walk *walk, double pnl, bool has_time)
{
    const struct sheet_row *row = &walk->sheet->row;
    size_t count = walk->reading->out->trades.count;
    bool adds_up = is_the_sum(walk, pnl);
    if (has_time && !adds_up)
        return false;
    if (any_cell_is(row, TOTALS))
        return true;
    bool lacks_time = !has_time && count && 2 * walk->with_exit_time > count;
    for (size_t i = 0; i < row->count && (adds_up || lacks_time); i++) {
        struct sheet_cell cell = row->cells[i];
        struct sheet_cell ending = {cell.text + cell.size - (cell.size < 6 ? 0 : 6),
                                    cell.size < 6 ? 0 : 6};
        if (sheet_cell_is(cell, "total *|totals *|sum *") || sheet_cell_is(ending, " total") ||
            (!has_time && cell.size && cell.text[cell.size - 1] == ':'))
            return true;
    }
    if (count + walk->reading->open.count && walk->with_identity == count && !has_identity(walk) &&
        (adds_up || walk->layout->entry.date >= 0 || walk->layout->id >= 0))
        return true;
    if (adds_up && count > 1 && !has_time)
        walk->last_total_like = row->line;
    return false;
}

static bool is_marked_open(const struct walk *walk)
{
    const struct trade_layout *layout = walk->layout;
    return (layout->status >= 0 &&
            sheet_cell_is(cell_in(walk, layout->status), "open|opened|active|running|offen")) ||
           (layout->is_open >= 0 && sheet_cell_is(cell_in(walk, layout->is_open), "true|1|yes|y"));
}

static uint32_t name_in(struct walk *walk, int column)
{
    struct sheet_cell cell = cell_in(walk, column);
    if (!cell.size)
        return INTERN_NONE;
    uint32_t spelling = intern_add(&walk->spellings, cell.text, cell.size);
    if (spelling < walk->names.count)
        return walk->names.items[spelling];
    struct sheet_text text = sheet_cell_text(cell);
    uint32_t name = intern_add(&walk->reading->out->names, text.text, strlen(text.text));
    walk->failed |=
        spelling == INTERN_NONE || name == INTERN_NONE || !ARRAY_PUSH(walk->names, name);
    return name;
}

static double number_or_nan(const struct walk *walk, int column)
{
    struct sheet_number number;
    return sheet_read_number(walk->sheet, column, &number) ? number.value : NAN;
}

/* False after naming the row as bad. A blank cell leaves `number` NAN. */
static bool read_optional(struct walk *walk, int column, struct sheet_number *number)
{
    if (sheet_read_number(walk->sheet, column, number))
        return true;
    *number = (struct sheet_number){.value = NAN};
    if (sheet_cell_is_blank(cell_in(walk, column)))
        return true;
    sheet_bad_number(walk->sheet, column);
    return false;
}

static bool read_detail(struct walk *walk, struct trade_detail *detail)
{
    const struct trade_layout *layout = walk->layout;
    detail->entry_price = number_or_nan(walk, layout->entry_price);
    detail->exit_price = number_or_nan(walk, layout->exit_price);
    detail->size = fabs(number_or_nan(walk, layout->size));
    detail->balance = number_or_nan(walk, layout->balance);
    detail->id = cell_in(walk, layout->id);
    detail->line = walk->sheet->row.line;
    for (int i = 0; i < TRADE_COSTS_MAX; i++) {
        struct sheet_number cost = {0};
        if (i < layout->cost_count && !read_optional(walk, layout->costs[i], &cost))
            return false;
        detail->costs[i] = isnan(cost.value) ? 0 : cost.value;
    }
    return true;
}

static void check_currency(struct walk *walk, uint32_t currency)
{
    struct sheet_cell named = cell_in(walk, walk->layout->currency);
    if (named.size)
        currency = (uint32_t)text_hash_bytes(0, named.text, named.size) | 1;
    if (!walk->currency)
        walk->currency = currency;
    if (currency && currency != walk->currency)
        sheet_lines_add(&walk->other_currency, walk->sheet->row.line);
}

static enum trade_leg leg_of(const struct walk *walk, double pnl)
{
    const struct trade_layout *layout = walk->layout;
    if (!layout->kind_count || layout->entry.date >= 0)
        return LEG_WHOLE;
    if (kind_is(walk, EXITS))
        return LEG_EXIT;
    if (kind_is(walk, ENTRIES))
        return LEG_ENTRY;
    bool may_be_fill =
        layout->entry_price < 0 && (isnan(pnl) || (pnl == 0 && layout->exit_price >= 0));
    return may_be_fill && kind_is(walk, "buy*|sell*|bot|sld|b|s") ? LEG_FILL : LEG_WHOLE;
}

/* By its exit time, which is missing or reads "Open". */
static bool lacks_exit(const struct walk *walk, double pnl)
{
    const struct trade_layout *layout = walk->layout;
    struct sheet_cell time = cell_in(walk, layout->exit.date);
    if (layout->exit.date < 0)
        return isnan(pnl) && layout->exit_price >= 0 &&
               sheet_cell_is_blank(cell_in(walk, layout->exit_price));
    if (sheet_cell_is(time, "open|still open|open trade"))
        return true;
    return sheet_cell_is_blank(time) && !sheet_cell_is(cell_in(walk, layout->status), "close*") &&
           (isnan(pnl) || !sheet_cell_is_blank(cell_in(walk, layout->entry.date)));
}

static void add_trade(struct walk *walk, struct sheet_trade trade, struct trade_detail *detail)
{
    struct trade_reading *reading = walk->reading;
    if (walk->layout->times_unnamed && trade.entry_ns > trade.exit_ns &&
        trade.exit_ns != SHEET_NO_TIME) {
        int64_t later = trade.entry_ns;
        trade.entry_ns = trade.exit_ns;
        trade.exit_ns = later;
    }
    trade.strategy = name_in(walk, walk->layout->strategy);
    trade.symbol = name_in(walk, walk->layout->symbol);
    if (detail->leg != LEG_ENTRY && !detail->is_marked_open && !isnan(trade.pnl))
        walk->sum += trade.pnl;
    walk->with_exit_time += trade.exit_ns != SHEET_NO_TIME;
    walk->with_identity += trade.exit_ns != SHEET_NO_TIME || has_identity(walk);
    walk->failed |= !ARRAY_PUSH(reading->out->trades, trade) ||
                    (reading->has_details && !ARRAY_PUSH(reading->details, *detail));
}

/* The rest of a row that is a trade, or one end of it. */
static void take_trade(struct walk *walk, struct sheet_trade trade, bool exit_has_clock,
                       struct trade_detail *detail)
{
    const struct trade_layout *layout = walk->layout;
    struct sheet_date entry = {.ns = SHEET_NO_TIME};
    struct sheet_number returns = {.value = NAN};
    if (layout->entry.date >= 0 && !sheet_read_moment(walk->sheet, layout->entry, &entry)) {
        sheet_bad_date(walk->sheet, layout->entry);
        return;
    }
    if (!layout->times_unnamed && trade.exit_ns != SHEET_NO_TIME && entry.ns > trade.exit_ns) {
        /* Less than a day comes of an exit with no time of day, or of clocks going back. */
        if (entry.ns / NS_PER_S - trade.exit_ns / NS_PER_S >= 86400 && !detail->is_marked_open) {
            sheet_bad_row(walk->sheet, walk->sheet->row.line, "the exit is before the entry");
            return;
        }
        if (exit_has_clock && !detail->is_marked_open)
            sheet_lines_add(&walk->backwards, walk->sheet->row.line);
        entry.ns = trade.exit_ns;
    }
    if ((layout->returns >= 0 && !read_optional(walk, layout->returns, &returns)) ||
        (walk->reading->has_details && !read_detail(walk, detail)))
        return;
    if (!isnan(returns.value))
        returns.value =
            sheet_see_return(&walk->reading->returns, returns, walk->sheet->options->returns);
    trade.entry_ns = entry.ns;
    trade.return_percent = returns.value;
    add_trade(walk, trade, detail);
}

static void take_row(struct walk *walk)
{
    struct sheet *sheet = walk->sheet;
    const struct trade_layout *layout = walk->layout;
    size_t line = sheet->row.line;
    struct sheet_number profit;
    bool has_profit = sheet_read_number(sheet, layout->pnl, &profit) && !profit.is_percent;
    if (!has_profit && !sheet->row.fault && take_text_row(walk))
        return;
    if (walk->section != SECTION_CLOSED) {
        take_other_section(walk);
        return;
    }
    if (!sheet_row_is_sound(sheet, layout->pnl))
        return;
    struct sheet_date exit;
    bool time_is_fine = sheet_read_moment(sheet, layout->exit, &exit);
    bool has_time = exit.ns != SHEET_NO_TIME;
    double pnl = has_profit ? profit.value : NAN;
    if (is_totals(walk, pnl, has_time)) {
        sheet_lines_add(&walk->totals, line);
        return;
    }
    if (kind_is(walk, NO_TRADE) ||
        (layout->status >= 0 && sheet_cell_is(cell_in(walk, layout->status), NO_TRADE)) ||
        (!has_profit && any_cell_is(&sheet->row, "cancelled|canceled"))) {
        sheet_lines_add(&walk->not_trades, line);
        return;
    }
    struct trade_detail detail;
    detail.leg = leg_of(walk, pnl);
    detail.signal_is_open =
        layout->signal >= 0 && sheet_cell_is(cell_in(walk, layout->signal), "open");
    detail.is_marked_open = is_marked_open(walk) || (!has_time && lacks_exit(walk, pnl)) ||
                            (detail.leg == LEG_EXIT && detail.signal_is_open);
    bool is_blank = !has_profit && sheet_cell_is_blank(cell_in(walk, layout->pnl));
    bool may_be_blank = detail.leg != LEG_WHOLE;
    if (detail.is_marked_open && (detail.leg == LEG_WHOLE || detail.leg == LEG_FILL)) {
        sheet_lines_add(&walk->reading->open, line);
    } else if (!has_profit && !detail.is_marked_open && !(is_blank && may_be_blank)) {
        sheet_bad_number(sheet, layout->pnl);
    } else if (!time_is_fine && !detail.is_marked_open) {
        sheet_bad_date(sheet, layout->exit);
    } else {
        check_currency(walk, has_profit ? profit.currency : 0);
        take_trade(walk, (struct sheet_trade){.pnl = pnl, .exit_ns = exit.ns}, exit.has_clock,
                   &detail);
    }
}

bool trade_rows_read(struct trade_reading *reading)
{
    struct sheet *sheet = reading->sheet;
    const struct trade_layout *layout = &reading->layout;
    struct walk walk = {.reading = reading, .sheet = sheet, .layout = layout};
    reading->has_details =
        layout->cost_count || layout->kind_count || layout->exit_price >= 0 || layout->id >= 0;
    size_t last_line = 0;
    while (!walk.failed && sheet_next_row(&sheet->rows, &sheet->row)) {
        take_row(&walk);
        last_line = sheet->row.line;
    }
    sheet_note_lines(sheet, &walk.text, "Rows of text alone, left out");
    sheet_note_lines(sheet, &walk.totals, "Rows of totals, left out");
    sheet_note_lines(sheet, &walk.not_trades,
                     "Rows that are no trades, such as deposits and cancelled orders, left out");
    sheet_note_lines(sheet, &walk.other, "Rows in sections other than the closed trades, left out");
    sheet_note_lines(sheet, &walk.other_currency,
                     "Profits in another currency than the first, added up without conversion");
    sheet_note_lines(sheet, &walk.backwards,
                     "Trades whose exit is before their entry, taken to begin at their exit");
    if (last_line && walk.last_total_like == last_line)
        sheet_note(sheet,
                   "Line %zu equals the sum of the rows above it, and was counted as a trade; "
                   "if it is a total, write Total in it.",
                   last_line);
    intern_free(&walk.spellings);
    free(walk.names.items);
    return !walk.failed || error_no_memory(sheet->error);
}
