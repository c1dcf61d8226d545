#include "analysis/total_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool total_is_peak(enum total_kind kind)
{
    return kind == TOTAL_INFERENCE_DURATION_PEAK || kind == TOTAL_PROCESS_CPU_PEAK ||
           kind == TOTAL_PROCESS_RSS_PEAK || kind == TOTAL_DEVICE_UTILIZATION_PEAK ||
           kind == TOTAL_DEVICE_MEMORY_PEAK || kind == TOTAL_DEVICE_POWER_PEAK;
}

static bool total_has_peak(enum total_kind kind)
{
    return total_is_peak(kind + 1);
}

void total_add(struct total_row *row, enum total_kind kind, double amount)
{
    if (!row)
        return;
    double *value = &row->cells[kind - row->first].value;
    *value = isnan(*value) ? amount : *value + amount;
}

void total_raise(struct total_row *row, enum total_kind peak, double value)
{
    if (!row)
        return;
    double *peaks = row->cells[peak - row->first].peaks;
    /* Every reader's peak covers the last one's stretch, so none is below it. */
    if (value <= peaks[TOTALS_MAX_READERS])
        return;
    for (size_t i = 0; i <= TOTALS_MAX_READERS; i++)
        peaks[i] = fmax(peaks[i], value);
}

void total_set(struct total_row *row, enum total_kind kind, double value)
{
    if (!row)
        return;
    row->cells[kind - row->first].value = value;
    if (total_has_peak(kind)) {
        row->cells[kind + 1 - row->first].value = value;
        total_raise(row, kind + 1, value);
    }
}

struct wanted_row {
    enum total_table table;
    enum total_kind first, last;
    const char *const *labels;
};

static void free_row(struct total_row *row)
{
    for (size_t i = 0; i < TOTAL_LABELS; i++)
        free(row->labels[i]);
    free(row);
}

static void remove_row(struct total_rows *rows, size_t index)
{
    struct total_row *row = rows->list.items[index];
    map_remove(&rows->by_key, row->key);
    rows->counts[row->table]--;
    for (rows->list.count--; index < rows->list.count; index++)
        rows->list.items[index] = rows->list.items[index + 1];
    free_row(row);
}

static bool has_lingered(const struct total_rows *rows, const struct total_row *row)
{
    return !row->users && rows->now_ns - row->used_ns >= TOTALS_LINGER_NS;
}

static bool make_room(struct total_rows *rows, enum total_table table)
{
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct total_row *row = rows->list.items[i];
        /* Our own health has no users, and yet lasts. */
        if (row->table == table && row->first < TOTAL_BUILD_INFO && has_lingered(rows, row)) {
            remove_row(rows, i);
            return true;
        }
    }
    return false;
}

void total_rows_expire(struct total_rows *rows)
{
    for (size_t i = rows->list.count; i-- > 0;) {
        const struct total_row *row = rows->list.items[i];
        if ((row->labels[LABEL_CONTAINER] || row->labels[LABEL_POD_UID]) && has_lingered(rows, row))
            remove_row(rows, i);
    }
}

static struct total_row *add_row(struct total_rows *rows, const struct wanted_row *wanted,
                                 uint64_t key, char labels[TOTAL_LABELS][TOTALS_LABEL_BYTES])
{
    size_t count = (size_t)(wanted->last - wanted->first) + 1;
    struct total_row *row = calloc(1, sizeof *row + count * sizeof *row->cells);
    if (!row)
        return NULL;
    row->table = wanted->table;
    row->first = wanted->first;
    row->last = wanted->last;
    row->key = key;
    row->since_wall_ns = rows->wall_ns;
    for (size_t i = 0; i < count; i++) {
        row->cells[i].value = NAN;
        for (size_t reader = 0; reader <= TOTALS_MAX_READERS; reader++)
            row->cells[i].peaks[reader] = NAN;
    }
    bool is_whole = ARRAY_RESERVE(rows->list, rows->list.count + 1);
    for (size_t i = 0; i < TOTAL_LABELS; i++)
        if (*labels[i] && !(row->labels[i] = text_duplicate(labels[i])))
            is_whole = false;
    if (!is_whole || !map_put(&rows->by_key, key, row)) {
        free_row(row);
        return NULL;
    }
    rows->list.items[rows->list.count++] = row;
    rows->counts[row->table]++;
    return row;
}

/* NULL if it would be one more than `limit` in its table. */
static struct total_row *find_row(struct total_rows *rows, const struct wanted_row *wanted,
                                  size_t limit)
{
    /* Labels are cut first, so that no two rows come out alike. Two sets with one 64-bit hash
     * would share a row. */
    char labels[TOTAL_LABELS][TOTALS_LABEL_BYTES];
    uint64_t key = (uint64_t)wanted->first << 32;
    for (size_t i = 0; i < TOTAL_LABELS; i++) {
        const char *label = wanted->labels[i] ? wanted->labels[i] : "";
        key = text_hash_bytes(key, labels[i], text_copy(labels[i], sizeof labels[i], label) + 1);
    }
    struct total_row *row = map_get(&rows->by_key, key);
    if (!row && (rows->counts[wanted->table] < limit || make_room(rows, wanted->table)))
        row = add_row(rows, wanted, key, labels);
    if (!row || row->first != wanted->first)
        return NULL;
    row->used_ns = rows->now_ns;
    return row;
}

/* A counter that began at 1 would hide its first step from a rate. */
static void start_at_zero(struct total_row *row, const enum total_kind *kinds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        total_add(row, kinds[i], 0);
}

struct total_row *total_rows_target(struct total_rows *rows, const char *const *labels)
{
    static const enum total_kind known[] = {TOTAL_PROCESSES, TOTAL_PROCESSES_SEEN,
                                            TOTAL_TARGET_EXITS};
    static const char *const overflow[TOTAL_LABELS] = {[LABEL_TARGET] = TOTALS_OVERFLOW};
    struct wanted_row wanted = {TABLE_TARGETS, TOTAL_PROCESSES, TOTAL_PROCESS_DISK_WRITE, labels};
    struct total_row *row = find_row(rows, &wanted, TOTALS_MAX_TARGETS);
    if (!row) {
        rows->overflows++;
        wanted.labels = overflow;
        row = find_row(rows, &wanted, SIZE_MAX);
    }
    start_at_zero(row, known, COUNT_OF(known));
    return row;
}

struct total_row *total_rows_model(struct total_rows *rows, const struct total_row *target,
                                   const char *model, const char *provider)
{
    static const enum total_kind known[] = {TOTAL_INFERENCE_DURATION, TOTAL_INFERENCES,
                                            TOTAL_INFERENCE_FAILURES, TOTAL_INFERENCES_UNFINISHED,
                                            TOTAL_SESSIONS,           TOTAL_SESSIONS_CREATED,
                                            TOTAL_SESSION_FAILURES,   TOTAL_SESSION_CREATION_TIME};
    const char *labels[TOTAL_LABELS];
    for (size_t i = 0; i < TOTAL_LABELS; i++)
        labels[i] = target->labels[i];
    labels[LABEL_MODEL] = model;
    labels[LABEL_PROVIDER] = provider;
    const struct wanted_row wanted = {TABLE_MODELS, TOTAL_INFERENCE_DURATION,
                                      TOTAL_SESSION_CREATION_TIME, labels};
    struct total_row *row = find_row(rows, &wanted, TOTALS_MAX_MODELS);
    if (!row) {
        rows->overflows++;
        labels[LABEL_MODEL] = labels[LABEL_PROVIDER] = TOTALS_OVERFLOW;
        row = find_row(rows, &wanted, TOTALS_MAX_MODELS + TOTALS_MAX_TARGETS);
    }
    if (!row) {
        for (size_t i = LABEL_TARGET; i < LABEL_MODEL; i++)
            labels[i] = i == LABEL_TARGET ? TOTALS_OVERFLOW : NULL;
        row = find_row(rows, &wanted, SIZE_MAX);
    }
    start_at_zero(row, known, COUNT_OF(known));
    return row;
}

struct total_row *total_rows_other(struct total_rows *rows, enum total_kind kind,
                                   const char *const *labels)
{
    static const char *const none[TOTAL_LABELS];
    const struct wanted_row wanted = {TABLE_OTHERS, kind, total_has_peak(kind) ? kind + 1 : kind,
                                      labels ? labels : none};
    /* There is only one of each without labels. */
    struct total_row *row = find_row(rows, &wanted, labels ? TOTALS_MAX_OTHERS : SIZE_MAX);
    rows->overflows += !row;
    return row;
}

void total_rows_hold(struct total_rows *rows, struct total_row **held, struct total_row *row)
{
    if (row)
        row->users++;
    if (*held) {
        (*held)->users--;
        (*held)->used_ns = rows->now_ns;
    }
    *held = row;
}

void total_rows_free(struct total_rows *rows)
{
    for (size_t i = 0; i < rows->list.count; i++)
        free_row(rows->list.items[i]);
    free((void *)rows->list.items);
    map_free(&rows->by_key);
}
