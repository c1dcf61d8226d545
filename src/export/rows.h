/* Writes records as rows of CSV or JSON Lines. They share nearly all columns. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "timeline/records.h"

enum row_format {
    ROWS_CSV,
    ROWS_JSONL,
};

enum column {
    COLUMN_RECORD,
    COLUMN_TIME,
    COLUMN_WALL_TIME,
    COLUMN_NAME,
    COLUMN_SCOPE,
    COLUMN_SUBJECT,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_SESSION,
    COLUMN_ID,
    COLUMN_VALUE,
    COLUMN_UNIT,
    COLUMN_KIND,
    COLUMN_DURATION,
    COLUMN_OUTCOME,
    COLUMN_CALL,
    COLUMN_ATTRIBUTION,
    COLUMN_THREAD_CPU,
    COLUMN_POOL_CPU,
    COLUMN_THREAD_WAIT,
    COLUMN_POOL_WAIT,
    COLUMN_INPUTS,
    COLUMN_TEXT,
    COLUMN_FIRST_OUTPUT, /* JSON Lines only */
    COLUMN_COUNT,
};

/* One that is all zeros is empty. A cell that is NULL or "" has no value. */
struct row {
    const char *cells[COLUMN_COUNT];
    char storage[COLUMN_COUNT][32];
    int64_t since_start_ns, wall_ns; /* as its two times were given */
};

const char *row_column_name(enum column column);
bool row_column_is_number(enum column column);

void row_set_integer(struct row *row, enum column column, int64_t value);
/* Leaves the cell empty for a negative value. */
void row_set_known(struct row *row, enum column column, int64_t value);
void row_set_times(struct row *row, int64_t since_start_ns, int64_t wall_ns);

struct rows;

/* Writes CSV's header. NULL when out of memory. Write failures show on `stream`. */
struct rows *rows_create(FILE *stream, enum row_format format);
/* JSON Lines, added to `out`. */
struct rows *rows_create_in(struct buffer *out);
/* Writes nothing, but hands each row on. */
typedef void row_taker(void *context, const struct row *row);
struct rows *rows_create_calling(row_taker *take, void *context);
void rows_destroy(struct rows *rows);
void rows_write(struct rows *rows, const struct row *row);
/* CSV has no columns for definitions, and leaves them out. */
void rows_write_definition(struct rows *rows, const struct definition *definition);
