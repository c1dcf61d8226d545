/* The spans that a program marked through the library, by name. */
#pragma once

#include "analysis/range.h"
#include "base/histogram.h"
#include "base/intern.h"

#define MARK_NAMES_KEPT 256

struct marked {
    const char *name;
    struct histogram duration_ns;
};

/* One that is all zeros is empty. */
struct marks {
    ARRAY(struct marked) kept; /* after marks_finish(), by their total time */
    int64_t omitted;           /* spans of further names */
    struct intern_table names;
};

/* False when out of memory. */
bool marks_add(struct marks *marks, const struct range *range, const struct mark *mark);
void marks_finish(struct marks *marks);
void marks_free(struct marks *marks);
