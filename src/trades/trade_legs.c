/* Joins entry rows to their exits: by trade number where they share one, otherwise first in, first
 * out for each strategy and symbol. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trades/trade_reading.h"

#define NO_ROW SIZE_MAX

struct queue {
    size_t first, last;
};

struct pairing {
    struct sheet_trade *trades;
    struct trade_detail *details;
    size_t count;
    bool by_id;
    struct intern_table keys;
    ARRAY(struct queue) queues; /* of entries, by key */
    size_t *next;
    struct sheet_lines entry_profits;
};

struct pairing_key {
    uint64_t id;
    uint32_t strategy, symbol;
};

static struct pairing_key key_of(const struct pairing *pairing, size_t row)
{
    struct sheet_cell id = pairing->details[row].id;
    return (struct pairing_key){pairing->by_id ? text_hash_bytes(0, id.text, id.size) : 0,
                                pairing->trades[row].strategy,
                                pairing->by_id ? 0 : pairing->trades[row].symbol};
}

static struct queue *queue_of(const struct pairing *pairing, size_t row)
{
    struct pairing_key key = key_of(pairing, row);
    uint32_t number = intern_find(&pairing->keys, &key, sizeof key);
    return number < pairing->queues.count ? &pairing->queues.items[number] : NULL;
}

static bool queue_entries(struct pairing *pairing)
{
    intern_free(&pairing->keys);
    pairing->queues.count = 0;
    for (size_t row = 0; row < pairing->count; row++) {
        if (pairing->details[row].leg != LEG_ENTRY)
            continue;
        struct pairing_key key = key_of(pairing, row);
        struct queue *queue = queue_of(pairing, row);
        pairing->next[row] = NO_ROW;
        if (queue)
            queue->last = pairing->next[queue->last] = row;
        else if (intern_add(&pairing->keys, &key, sizeof key) == INTERN_NONE ||
                 !ARRAY_PUSH(pairing->queues, (struct queue){row, row}))
            return false;
    }
    return true;
}

static bool ids_are_shared(const struct pairing *pairing)
{
    for (size_t row = 0; row < pairing->count; row++)
        if (pairing->details[row].leg != LEG_ENTRY && pairing->details[row].id.size &&
            queue_of(pairing, row))
            return true;
    return false;
}

/* An entry's costs go with the first exit that closes any of it. */
static void absorb(struct pairing *pairing, size_t exit_row, size_t entry_row)
{
    struct sheet_trade *exit = &pairing->trades[exit_row], *entry = &pairing->trades[entry_row];
    struct trade_detail *to = &pairing->details[exit_row], *from = &pairing->details[entry_row];
    /* Some files repeat the whole trade's figures on both rows. */
    bool repeats = entry->pnl == exit->pnl && (entry->pnl != 0 || !isnan(entry->return_percent));
    if (exit->entry_ns == SHEET_NO_TIME) {
        exit->entry_ns = entry->exit_ns;
        to->entry_price = isnan(from->entry_price) ? from->exit_price : from->entry_price;
    }
    if (isnan(exit->pnl)) {
        exit->pnl = entry->pnl;
        exit->return_percent = entry->return_percent;
    } else if (!repeats && fabs(entry->pnl) > 0) {
        sheet_lines_add(&pairing->entry_profits, from->line);
    }
    for (int i = 0; i < TRADE_COSTS_MAX; i++) {
        if (!repeats || to->costs[i] != from->costs[i])
            to->costs[i] += from->costs[i];
        from->costs[i] = 0;
    }
    entry->pnl = NAN;
}

static void close_entries(struct pairing *pairing, size_t row)
{
    struct queue *queue = queue_of(pairing, row);
    int64_t exit_ns = pairing->trades[row].exit_ns;
    double left = pairing->details[row].size, dust = left * 1e-9;
    while (queue && queue->first != NO_ROW) {
        size_t first = queue->first;
        struct trade_detail *entry = &pairing->details[first];
        if (!pairing->by_id && exit_ns != SHEET_NO_TIME && pairing->trades[first].exit_ns > exit_ns)
            return; /* its entry came before the file begins */
        absorb(pairing, row, first);
        if (entry->size > left + dust) {
            entry->size -= left;
            return;
        }
        left -= entry->size;
        entry->leg = LEG_GONE;
        queue->first = pairing->next[first];
        if (isnan(left) || left <= dust)
            return;
    }
}

/* In a list of fills, the buys and sales with no profit are entries. In a list of trades they are
 * the odd one that broke even. Returns how many entries there are. */
static size_t settle_fills(struct trade_reading *reading)
{
    size_t counts[LEG_GONE] = {0}, count = reading->details.count;
    for (size_t row = 0; row < count; row++)
        counts[reading->details.items[row].leg]++;
    bool are_entries = !counts[LEG_ENTRY] && (counts[LEG_EXIT] || 3 * counts[LEG_FILL] >= count);
    for (size_t row = 0; row < count; row++)
        if (reading->details.items[row].leg == LEG_FILL)
            reading->details.items[row].leg = are_entries ? LEG_ENTRY : LEG_WHOLE;
    if (are_entries && counts[LEG_FILL])
        sheet_note(reading->sheet,
                   "Buys and sales with no profit were taken for entries, not trades: %zu.",
                   counts[LEG_FILL]);
    return counts[LEG_ENTRY] + (are_entries ? counts[LEG_FILL] : 0);
}

/* Where no word that is known tells entries from exits, all rows still come in twos, with the same
 * number and profit. The earlier of each is the entry. */
static void find_twins(struct trade_reading *reading)
{
    const struct sheet_trade *trades = reading->out->trades.items;
    struct trade_detail *details = reading->details.items;
    size_t count = reading->details.count;
    if (count % 2 || reading->layout.entry.date >= 0)
        return;
    for (size_t row = 0; row < count; row += 2) {
        struct sheet_cell id = details[row].id, other = details[row + 1].id;
        if (details[row].leg != LEG_WHOLE || !id.size || id.size != other.size ||
            memcmp(id.text, other.text, id.size) != 0 || trades[row].pnl != trades[row + 1].pnl ||
            trades[row].strategy != trades[row + 1].strategy)
            return;
    }
    for (size_t row = 0; row < count; row += 2) {
        size_t exit = row + (trades[row].exit_ns <= trades[row + 1].exit_ns);
        details[exit].leg = LEG_EXIT;
        details[exit].is_marked_open |= details[exit].signal_is_open;
        details[exit ^ 1].leg = LEG_ENTRY;
    }
}

static void keep_closed(struct trade_reading *reading)
{
    size_t kept = 0;
    for (size_t row = 0; row < reading->details.count; row++) {
        const struct trade_detail *detail = &reading->details.items[row];
        if (detail->leg == LEG_GONE)
            continue;
        if (detail->leg == LEG_ENTRY || detail->is_marked_open) {
            sheet_lines_add(&reading->open, detail->line);
        } else if (isnan(reading->out->trades.items[row].pnl)) {
            sheet_bad_row(reading->sheet, detail->line, "it has no profit");
        } else {
            reading->out->trades.items[kept] = reading->out->trades.items[row];
            reading->details.items[kept++] = *detail;
        }
    }
    reading->out->trades.count = reading->details.count = kept;
}

static bool pair_up(struct trade_reading *reading)
{
    struct pairing pairing = {.trades = reading->out->trades.items,
                              .details = reading->details.items,
                              .count = reading->details.count,
                              .by_id = true};
    pairing.next = calloc(pairing.count + 1, sizeof *pairing.next);
    bool fine = pairing.next && queue_entries(&pairing);
    if (fine && !ids_are_shared(&pairing)) {
        pairing.by_id = false;
        fine = queue_entries(&pairing);
    }
    for (size_t row = 0; fine && row < pairing.count; row++)
        if (pairing.details[row].leg == LEG_EXIT || pairing.details[row].leg == LEG_WHOLE)
            close_entries(&pairing, row);
    sheet_note(reading->sheet, "Entry and exit rows were joined %s; each exit is one trade.",
               pairing.by_id ? "by their trade's number" : "first in, first out");
    sheet_note_lines(reading->sheet, &pairing.entry_profits,
                     "Entry rows with another profit than their exit's, which alone was counted");
    intern_free(&pairing.keys);
    free(pairing.queues.items);
    free(pairing.next);
    return fine || error_no_memory(reading->sheet->error);
}

bool trade_legs_join(struct trade_reading *reading)
{
    if (!reading->has_details)
        return true;
    find_twins(reading);
    if (settle_fills(reading) && !pair_up(reading))
        return false;
    keep_closed(reading);
    return true;
}
