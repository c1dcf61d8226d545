/* Where the lifetime totals are kept: a bounded number of rows, each the series of neighbouring
 * kinds that share their labels. */
#pragma once

#include "analysis/totals.h"
#include "base/array.h"
#include "base/map.h"

enum total_table {
    TABLE_MODELS,
    TABLE_TARGETS,
    TABLE_OTHERS,
    TOTAL_TABLES
};

/* NAN stands for what is not known. */
struct total_cell {
    double value;
    /* Of a peak, for each reader; the last is since anybody read it. */
    double peaks[TOTALS_MAX_READERS + 1];
};

/* What it takes to find the peaks of a sum of processes. */
struct target_sums {
    double rss_bytes;
    int64_t window_start_ns, window_ns; /* both 0 until there is CPU time */
    double window_cpu_ns;
};

struct total_row {
    enum total_table table;
    enum total_kind first, last;
    char *labels[TOTAL_LABELS];
    uint64_t key;
    int64_t since_wall_ns;
    size_t users;
    int64_t used_ns;    /* when it was last asked for or let go */
    const void *feeder; /* the one track that counts, where several tell of the same thing */
    struct target_sums sums;
    struct total_histogram histogram;
    struct total_cell cells[];
};

struct total_rows {
    ARRAY(struct total_row *) list; /* oldest first */
    struct map by_key;
    size_t counts[TOTAL_TABLES];
    int64_t now_ns, wall_ns; /* of the newest chunk */
    int64_t overflows;
    uint64_t readings;
    struct total_reader {
        uint64_t name_hash, reading; /* its latest; 0 for a free place */
    } readers[TOTALS_MAX_READERS];
};

/* Each finds or adds a row. A label that is NULL or "" is absent. Past the limit the first two give
 * an overflow row. NULL when out of memory, or when the third has no room. */
struct total_row *total_rows_target(struct total_rows *rows, const char *const *labels);
struct total_row *total_rows_model(struct total_rows *rows, const struct total_row *target,
                                   const char *model, const char *provider);
/* It has the kind, and that kind's peak if there is one. */
struct total_row *total_rows_other(struct total_rows *rows, enum total_kind kind,
                                   const char *const *labels);

/* Moves a user from the row in `*held` to `row`. Either may be NULL. A row with users stays. */
void total_rows_hold(struct total_rows *rows, struct total_row **held, struct total_row *row);
/* Drops the rows of containers that ended long enough ago. */
void total_rows_expire(struct total_rows *rows);
void total_rows_free(struct total_rows *rows);

/* These take NULL for the row. Setting a gauge also raises its peak; NAN makes it unknown. */
void total_add(struct total_row *row, enum total_kind kind, double amount);
void total_set(struct total_row *row, enum total_kind kind, double value);
void total_raise(struct total_row *row, enum total_kind peak, double value);
bool total_is_peak(enum total_kind kind);

/* As totals_take(). */
bool total_rows_take(struct total_rows *rows, const char *reader, struct totals_snapshot *snapshot);
