/* Which column holds what, where several could. */
#include <math.h>
#include <stdio.h>

#include "trades/trade_reading.h"

static bool is_filled(struct sheet_cell cell)
{
    return !sheet_cell_is_blank(cell);
}

static bool is_percentage(struct sheet_cell cell)
{
    struct sheet_number number;
    return (sheet_parse_number(cell, '.', &number) || sheet_parse_number(cell, ',', &number)) &&
           number.is_percent;
}

static bool is_amount(struct sheet_cell cell)
{
    return sheet_is_number(cell) && !is_percentage(cell);
}

static bool is_money(struct sheet_cell cell)
{
    struct sheet_number number;
    return (sheet_parse_number(cell, '.', &number) || sheet_parse_number(cell, ',', &number)) &&
           number.currency && !number.is_percent;
}

static bool is_a_cent_or_more(struct sheet_cell cell)
{
    struct sheet_number number;
    return sheet_parse_number(cell, '.', &number) ? fabs(number.value) >= 0.01 : is_filled(cell);
}

static bool is_outcome_word(struct sheet_cell cell)
{
    return sheet_cell_is(cell, "win|loss|won|lost|w|l");
}

/* Where a name is vague, the cells tell. */
static void check_against_cells(struct sheet *sheet, int i)
{
    struct sheet_column *column = &sheet->columns[i];
    switch (column->meaning) {
    case COLUMN_PNL:
        if (sheet_column_has(sheet, i, is_amount))
            break;
        column->rank -= 20;
        if (sheet_column_has(sheet, i, is_percentage))
            column->meaning = COLUMN_RETURN;
        else if (sheet_column_has(sheet, i, is_outcome_word))
            column->meaning = COLUMN_OTHER;
        break;
    case COLUMN_RETURN:
        if (sheet_column_has(sheet, i, is_money)) {
            column->meaning = COLUMN_PNL;
            column->rank -= 10;
        }
        break;
    case COLUMN_FEE:
    case COLUMN_SWAP: /* such as the coin that a fee was paid in */
        if (!sheet_column_has(sheet, i, is_amount) && sheet_column_has(sheet, i, is_filled)) {
            column->meaning = COLUMN_OTHER;
            sheet_note(sheet, "\"%s\" holds no amounts, and was not taken for a cost.",
                       sheet_column_name(sheet, i).text);
        }
        /* Freqtrade's are rates. */
        if (sheet_cell_is(column->name, "fee_open|fee_close") &&
            !sheet_column_has(sheet, i, is_a_cent_or_more))
            column->meaning = COLUMN_OTHER;
        break;
    case COLUMN_ENTRY_TIME:
    case COLUMN_EXIT_TIME:
        if (column->rank > 10 || sheet_column_has(sheet, i, sheet_holds_date))
            break;
        if (!sheet_column_has(sheet, i, sheet_is_number))
            column->meaning = COLUMN_KIND;
        else
            column->meaning =
                column->meaning == COLUMN_ENTRY_TIME ? COLUMN_ENTRY_PRICE : COLUMN_EXIT_PRICE;
        break;
    case COLUMN_STRATEGY:
        column->rank -= sheet_column_has(sheet, i, is_filled) ? 0 : 15;
        break;
    default:
        break;
    }
}

static bool find_profit(struct sheet *sheet, struct trade_layout *layout)
{
    layout->pnl = sheet_best_column(sheet, COLUMN_PNL, -1);
    if (layout->pnl < 0)
        return error_set(sheet->error,
                         "line %zu: no column of profit, such as pnl or Profit, is in the header; "
                         "name it with --columns pnl=HEADER",
                         sheet->header_line);
    int rival = sheet_best_column(sheet, COLUMN_PNL, layout->pnl);
    if (rival >= 0 && sheet->columns[rival].rank == sheet->columns[layout->pnl].rank)
        return error_set(sheet->error,
                         "line %zu: both \"%s\" and \"%s\" could be the profit; choose with "
                         "--columns pnl=HEADER",
                         sheet->header_line, sheet_column_name(sheet, layout->pnl).text,
                         sheet_column_name(sheet, rival).text);
    return true;
}

static void find_times(struct sheet *sheet, struct trade_layout *layout)
{
    layout->entry = sheet_find_moment(sheet, COLUMN_ENTRY_TIME);
    layout->exit = sheet_find_moment(sheet, COLUMN_EXIT_TIME);
    struct sheet_moment plain = sheet_find_moment(sheet, COLUMN_TIME);
    if (layout->exit.date >= 0) {
        if (layout->exit.clock < 0 && layout->entry.date < 0)
            layout->exit.clock = plain.clock;
        return;
    }
    if (layout->exit.clock >= 0) { /* one date for the day, and two times */
        layout->exit.date = plain.date >= 0 ? plain.date : layout->entry.date;
        layout->entry.date =
            layout->entry.date < 0 && layout->entry.clock >= 0 ? plain.date : layout->entry.date;
        return;
    }
    layout->exit = plain;
    int second = plain.date < 0 ? -1 : sheet_best_column(sheet, COLUMN_TIME, plain.date);
    if (layout->entry.date < 0 && plain.clock < 0 && second >= 0 &&
        sheet->columns[second].rank == sheet->columns[plain.date].rank) {
        layout->entry = plain;
        layout->exit.date = second;
        layout->times_unnamed = true;
    }
}

static void find_prices(const struct sheet *sheet, struct trade_layout *layout)
{
    int first = sheet_best_column(sheet, COLUMN_PRICE, -1);
    int second = sheet_best_column(sheet, COLUMN_PRICE, first);
    layout->entry_price = sheet_best_column(sheet, COLUMN_ENTRY_PRICE, -1);
    layout->exit_price = sheet_best_column(sheet, COLUMN_EXIT_PRICE, -1);
    if (layout->entry_price < 0 && layout->exit_price < 0 && second >= 0) {
        bool backwards = layout->exit.date < layout->entry.date;
        layout->entry_price = backwards ? second : first;
        layout->exit_price = backwards ? first : second;
    } else if (layout->exit_price < 0) {
        layout->exit_price = first;
    } else if (layout->entry_price < 0) {
        layout->entry_price = first;
    }
}

static void say_columns(struct sheet *sheet, const struct trade_layout *layout)
{
    const struct {
        const char *role;
        int column;
    } roles[] = {{"Profit is", layout->pnl},
                 {", return", layout->returns},
                 {", strategy", layout->strategy},
                 {", exit time", layout->exit.date}};
    char text[900];
    size_t size = 0;
    bool plain = true;
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (roles[i].column >= 0) {
            plain &= sheet_cell_is(sheet->columns[roles[i].column].name,
                                   "pnl|pnl_percent|strategy|exit_time");
            size += (size_t)snprintf(text + size, sizeof text - size, "%s \"%.200s\"",
                                     roles[i].role, sheet_column_name(sheet, roles[i].column).text);
        }
    if (!plain)
        sheet_note(sheet, "%s; --columns chooses others.", text);
}

bool trade_layout_find(struct sheet *sheet, struct trade_layout *layout)
{
    *layout = (struct trade_layout){0};
    for (int i = 0; i < (int)sheet->width; i++) {
        if (sheet->columns[i].rank != COLUMN_NAMED)
            check_against_cells(sheet, i);
        enum column_meaning meaning = sheet->columns[i].meaning;
        if (meaning == COLUMN_KIND && layout->kind_count < TRADE_KINDS_MAX)
            layout->kinds[layout->kind_count++] = i;
        if (meaning != COLUMN_FEE && meaning != COLUMN_SWAP)
            continue;
        if (layout->cost_count == TRADE_COSTS_MAX)
            return error_set(sheet->error,
                             "line %zu: it has more than %d columns of costs; leave "
                             "some out with --columns ignore=HEADER",
                             sheet->header_line, TRADE_COSTS_MAX);
        layout->costs[layout->cost_count++] = i;
    }
    if (!find_profit(sheet, layout))
        return false;
    layout->returns = sheet_best_column(sheet, COLUMN_RETURN, -1);
    layout->strategy = sheet_best_column(sheet, COLUMN_STRATEGY, -1);
    layout->symbol = sheet_best_column(sheet, COLUMN_SYMBOL, -1);
    layout->id = sheet_best_column(sheet, COLUMN_ID, -1);
    layout->status = sheet_best_column(sheet, COLUMN_STATUS, -1);
    layout->is_open = sheet_best_column(sheet, COLUMN_IS_OPEN, -1);
    layout->signal = sheet_best_column(sheet, COLUMN_SIGNAL, -1);
    layout->size = sheet_best_column(sheet, COLUMN_SIZE, -1);
    layout->balance = sheet_best_column(sheet, COLUMN_BALANCE, -1);
    layout->currency = sheet_best_column(sheet, COLUMN_CURRENCY, -1);
    find_times(sheet, layout);
    find_prices(sheet, layout);
    say_columns(sheet, layout);
    return true;
}
