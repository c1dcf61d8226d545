/* Makes the profit net: works out which costs the file's profit already has, and applies the rest.
 */
#include <math.h>
#include <stdio.h>

#include "base/ascii.h"
#include "trades/trade_reading.h"

enum profit_kind {
    PROFIT_GROSS,
    PROFIT_NET,
    PROFIT_NET_OF_FEES,
    PROFIT_KINDS
};

struct costing {
    const struct trade_reading *reading;
    /* What makes a column's number a cost: 1, -1, or 0 for a column that does not count. */
    double signs[TRADE_COSTS_MAX];
    bool is_swap[TRADE_COSTS_MAX];
};

/* The costs that a profit of this kind does not have yet. */
static double cost_left(const struct costing *costing, size_t row, enum profit_kind kind)
{
    double sum = 0;
    for (int i = 0; i < costing->reading->layout.cost_count; i++)
        if (kind == PROFIT_GROSS || (kind == PROFIT_NET_OF_FEES && costing->is_swap[i]))
            sum += costing->signs[i] * costing->reading->details.items[row].costs[i];
    return sum;
}

static bool sums_other_fees(const struct costing *costing, int column)
{
    const struct trade_reading *reading = costing->reading;
    int others = 0;
    for (int i = 0; i < reading->layout.cost_count; i++)
        others += i != column && !costing->is_swap[i] && costing->signs[i] != 0;
    if (others < (reading->sheet->columns[reading->layout.costs[column]].says_total ? 1 : 2))
        return false;
    for (size_t row = 0; row < reading->details.count; row++) {
        const double *costs = reading->details.items[row].costs;
        double rest = 0, own = costing->signs[column] * costs[column];
        for (int i = 0; i < reading->layout.cost_count; i++)
            rest += i != column && !costing->is_swap[i] ? costing->signs[i] * costs[i] : 0;
        if (fabs(rest - own) > fmin(0.0151, 0.1 * fabs(own)))
            return false;
    }
    return true;
}

/* A fee is a cost whichever sign its column mostly has, and a rebate with the other. A swap is paid
 * or earned, so it is added as it stands. */
static bool find_signs(struct costing *costing)
{
    const struct trade_reading *reading = costing->reading;
    bool any = false;
    for (int i = 0; i < reading->layout.cost_count; i++) {
        double sum = 0, size = 0;
        for (size_t row = 0; row < reading->details.count; row++) {
            sum += reading->details.items[row].costs[i];
            size += fabs(reading->details.items[row].costs[i]);
        }
        costing->is_swap[i] =
            reading->sheet->columns[reading->layout.costs[i]].meaning == COLUMN_SWAP;
        costing->signs[i] = size == 0 ? 0 : costing->is_swap[i] || sum < 0 ? -1 : 1;
        any |= size > 0;
    }
    for (int i = 0; i < reading->layout.cost_count; i++)
        if (!costing->is_swap[i] && costing->signs[i] != 0 && sums_other_fees(costing, i))
            costing->signs[i] = 0;
    return any;
}

/* Whether `gross` is the move times a round contract size, such as 1, 50 or 100000. */
static bool fits_move(double gross, double move, double slack)
{
    static const double ROUND[] = {1, 1.25, 2, 2.5, 5, 10};
    if (move == 0 || gross == 0)
        return fabs(gross) <= slack && move <= slack;
    double scale = pow(10, floor(log10(fabs(gross) / move)));
    for (size_t i = 0; i < COUNT_OF(ROUND); i++)
        if (scale * ROUND[i] >= 0.1 && fabs(fabs(gross) - move * scale * ROUND[i]) <= slack)
            return true;
    return false;
}

static bool fits_kind(const struct costing *costing, size_t row, enum profit_kind kind,
                      bool by_prices)
{
    const struct trade_detail *detail = &costing->reading->details.items[row];
    double all = cost_left(costing, row, PROFIT_GROSS);
    double net = costing->reading->out->trades.items[row].pnl - cost_left(costing, row, kind);
    double slack = fmin(0.0151 + 0.02 * fabs(all), 0.4 * fabs(all));
    if (!by_prices)
        return row > 0 && fabs(detail->balance - detail[-1].balance - net) <= slack;
    double move =
        fabs(detail->exit_price - detail->entry_price) * (isnan(detail->size) ? 1 : detail->size);
    return !isnan(move) && fits_move(net + all, move, slack);
}

/* PROFIT_KINDS if the rows do not tell. */
static enum profit_kind kind_shown(const struct costing *costing, bool by_prices)
{
    size_t fits[PROFIT_KINDS] = {0}, tried = 0;
    for (size_t row = 0; row < costing->reading->details.count && tried < 10000; row++) {
        if (cost_left(costing, row, PROFIT_GROSS) == 0)
            continue;
        tried++;
        for (int kind = 0; kind < PROFIT_KINDS; kind++)
            fits[kind] += fits_kind(costing, row, (enum profit_kind)kind, by_prices);
    }
    enum profit_kind best = fits[PROFIT_NET] > fits[PROFIT_GROSS] ? PROFIT_NET : PROFIT_GROSS;
    size_t other = fits[best == PROFIT_NET ? PROFIT_GROSS : PROFIT_NET];
    if (fits[PROFIT_NET_OF_FEES] > fits[best] && 4 * fits[PROFIT_NET_OF_FEES] > 3 * tried)
        return PROFIT_NET_OF_FEES;
    return 4 * fits[best] >= tried && fits[best] > 2 * other ? best : PROFIT_KINDS;
}

static enum profit_kind decide(const struct costing *costing, const char **why)
{
    const struct sheet *sheet = costing->reading->sheet;
    const struct sheet_column *profit = &sheet->columns[costing->reading->layout.pnl];
    *why = "as --profit says";
    if (sheet->options->profit)
        return ascii_lower(*sheet->options->profit) == 'n' ? PROFIT_NET : PROFIT_GROSS;
    *why = "as its name says";
    if (profit->says_net != profit->says_gross)
        return profit->says_net ? PROFIT_NET : PROFIT_GROSS;
    *why = "as prices and size show";
    enum profit_kind kind = kind_shown(costing, true);
    if (kind != PROFIT_KINDS)
        return kind;
    *why = "as the balance shows";
    if ((kind = kind_shown(costing, false)) != PROFIT_KINDS)
        return kind;
    *why = "by assumption, since nothing in the file tells";
    return PROFIT_GROSS;
}

void trade_costs_apply(struct trade_reading *reading)
{
    struct costing costing = {.reading = reading};
    struct sheet *sheet = reading->sheet;
    if (!reading->layout.cost_count || !reading->details.count)
        return;
    if (!find_signs(&costing)) {
        sheet_note(sheet, "The columns of costs are all zero, so the profit is net as it stands.");
        return;
    }
    const char *why;
    enum profit_kind kind = decide(&costing, &why);
    char names[TRADE_COSTS_MAX * 80] = "";
    size_t size = 0;
    for (int i = 0; i < reading->layout.cost_count; i++)
        if (costing.signs[i] != 0 && (kind != PROFIT_NET_OF_FEES || costing.is_swap[i]))
            size += (size_t)snprintf(
                names + size, sizeof names - size, "%s\"%s\"%s", size ? ", " : "",
                sheet_cell_short(sheet->columns[reading->layout.costs[i]].name).text,
                costing.is_swap[i] && kind != PROFIT_NET ? " (by its sign)" : "");
    struct sheet_text profit = sheet_column_name(sheet, reading->layout.pnl);
    if (kind == PROFIT_NET) {
        sheet_note(sheet,
                   "\"%s\" is already net, %s: %s not applied again; --profit gross applies them.",
                   profit.text, why, names);
        return;
    }
    double total = 0;
    for (size_t row = 0; row < reading->details.count; row++) {
        double cost = cost_left(&costing, row, kind);
        reading->out->trades.items[row].pnl -= cost;
        total += cost;
    }
    sheet_note(
        sheet,
        "\"%s\" is %s, %s: %s applied, a cost of %.2f in all; --profit net leaves it as it is.%s",
        profit.text, kind == PROFIT_GROSS ? "gross" : "net of fees but not of swaps", why, names,
        total, reading->returns.count ? " The returns are the file's own." : "");
}
