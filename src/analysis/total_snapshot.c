/* Copies the totals out, for one reader. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/total_rows.h"
#include "base/intern.h"
#include "base/text.h"

#define ANYBODY TOTALS_MAX_READERS

struct totals_storage {
    ARRAY(struct total) items;
    struct total_histogram *histograms;
    size_t histogram_count;
    struct intern_table labels;
};

/* True if it was known. Otherwise it takes the place of whoever has been away longest. */
static bool find_reader(struct total_rows *rows, const char *name, size_t *place)
{
    uint64_t hash = text_hash(0, name);
    bool is_known = false;
    *place = 0;
    for (size_t i = 0; i < TOTALS_MAX_READERS && !is_known; i++) {
        is_known = rows->readers[i].reading && rows->readers[i].name_hash == hash;
        if (is_known || rows->readers[i].reading < rows->readers[*place].reading)
            *place = i;
    }
    rows->readers[*place] = (struct total_reader){hash, ++rows->readings};
    return is_known;
}

static bool add_item(struct totals_storage *storage, const struct total_row *row,
                     enum total_kind kind, double value)
{
    struct total item = {.kind = kind, .since_wall_ns = row->since_wall_ns, .value = value};
    for (size_t i = 0; i < TOTAL_LABELS; i++) {
        if (!row->labels[i])
            continue;
        uint32_t number = intern_add(&storage->labels, row->labels[i], strlen(row->labels[i]));
        if (number == INTERN_NONE)
            return false;
        item.labels[i] = intern_value(&storage->labels, number);
    }
    if (kind == TOTAL_INFERENCE_DURATION) {
        storage->histograms[storage->histogram_count] = row->histogram;
        item.histogram = &storage->histograms[storage->histogram_count++];
    }
    return ARRAY_PUSH(storage->items, item);
}

bool total_rows_take(struct total_rows *rows, const char *reader, struct totals_snapshot *snapshot)
{
    struct totals_storage *storage = snapshot->storage = calloc(1, sizeof *storage);
    if (!storage || !(storage->histograms =
                          calloc(rows->counts[TABLE_MODELS] + 1, sizeof *storage->histograms)))
        return false;
    size_t place;
    bool is_known = find_reader(rows, reader, &place), is_whole = true;
    for (enum total_kind kind = 0; kind < TOTAL_KINDS; kind++) {
        for (size_t i = 0; i < rows->list.count; i++) {
            struct total_row *row = rows->list.items[i];
            if (kind < row->first || kind > row->last)
                continue;
            struct total_cell *cell = &row->cells[kind - row->first];
            double value = cell->value;
            if (total_is_peak(kind)) {
                value = cell->peaks[is_known ? place : ANYBODY];
                cell->peaks[place] = cell->peaks[ANYBODY] = cell->value;
            }
            is_whole = is_whole && (isnan(value) || add_item(storage, row, kind, value));
        }
    }
    snapshot->items = storage->items.items;
    snapshot->count = storage->items.count;
    return is_whole;
}

void totals_snapshot_free(struct totals_snapshot *snapshot)
{
    struct totals_storage *storage = snapshot->storage;
    if (storage) {
        free(storage->items.items);
        free(storage->histograms);
        intern_free(&storage->labels);
        free(storage);
    }
    *snapshot = (struct totals_snapshot){0};
}
