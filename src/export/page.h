/* Lays out the text report. All text that passes through here is made harmless first. */
#pragma once

#include "analysis/trend.h"
#include "base/buffer.h"
#include "export/report_text.h"

/* Labels start at column 2, and what they label at this one. */
#define PAGE_LABEL_COLUMNS 21
#define PAGE_CELL_COLUMNS 10

enum tone {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_FAINT,
    TONE_HEADING,
    TONE_TREND,
    TONE_WARNING,
    TONE_BAD,
};

struct page {
    FILE *stream;
    struct buffer *buffer; /* takes the text instead, if set */
    int columns;
    bool colour;
    int64_t duration_ns; /* what each sparkline spans */
    int column;          /* where the cursor is */
    int owed_spaces;     /* written only when text follows, so that no line ends in spaces */
};

/* Words that gather before they are laid out. What does not fit is left off. */
struct phrase {
    char text[1024];
    size_t length;
};

/* Adds words, after `separator` unless they are the first. */
void phrase_add(struct phrase *phrase, const char *separator, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Text in `columns`: cut with an ellipsis if too long, and padded on the other side. */
void page_left(struct page *page, enum tone tone, int columns, const char *text);
void page_right(struct page *page, enum tone tone, int columns, const char *text);
void page_skip_to(struct page *page, int column);
void page_end_line(struct page *page);

/* Wraps text between words, each line starting where the cursor is now, and ends the line. */
void page_wrap(struct page *page, enum tone tone, const char *format, ...) PRINTF_LIKE(3, 4);
/* Starts a line with an indented label, and moves on to PAGE_LABEL_COLUMNS. */
void page_label(struct page *page, const char *label);
/* Starts a section after an empty line, and leaves its title's line open. */
void page_heading(struct page *page, const char *title);

/* One bar for each value, from 0 to `top` or the largest value if that is larger. NAN is blank. */
void page_bars(struct page *page, const double *values, size_t count, double top);
/* Fills the rest of the line with a trend, as bars. */
void page_sparkline(struct page *page, const struct trend *trend, double top);
