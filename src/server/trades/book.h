/* The trades that `serve` has acknowledged, on disk and in memory. Any thread may call. */
#pragma once

#include "server/trades/posting.h"
#include "trades/metrics.h"

#define BOOK_MAX_TRADES 5000000
#define BOOK_MAX_STRATEGIES 1000
#define BOOK_MAX_NOTES 8

struct book;

enum book_outcome {
    BOOK_DONE,
    BOOK_TAKEN,    /* another server has the file */
    BOOK_CONFLICT, /* an id is another trade's */
    BOOK_FULL,
    BOOK_FAILED,
};

/* A `path` of NULL is the default. It touches no file yet. NULL when out of memory. */
struct book *book_create(const char *path, const struct trade_settings *settings);
/* Takes NULL. */
void book_destroy(struct book *book);

/* Takes the file and reads it, if there is one and that has not been done. It creates none. */
enum book_outcome book_open(struct book *book, struct error *error);
/* Marks the duplicates, and adds all of the rest or none. BOOK_DONE means they are on the disk. */
enum book_outcome book_post(struct book *book, struct posting *posting, struct error *error);

struct book_view {
    const char *path;
    const struct tracker *tracker;   /* in the order of arrival */
    const struct trade_score *score; /* with curves; NULL if not asked for, or out of memory */
    const char *notes[BOOK_MAX_NOTES + 1]; /* what was wrong with the file */
    size_t note_count;
};

/* The view lasts until book_end_view(), and holds new trades up meanwhile. It never waits for a
 * write to the disk. */
void book_begin_view(struct book *book, bool with_score, struct book_view *view);
void book_end_view(struct book *book);
