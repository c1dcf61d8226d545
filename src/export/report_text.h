/* The report as people read it. */
#pragma once

#include "analysis/analysis.h"

#include <stdio.h>

struct text_style {
    int columns;
    bool colour;
};

/* Colour only on a terminal, and not when NO_COLOR is set. */
struct text_style text_style_of(FILE *stream);

void report_text_write(FILE *stream, const struct summary *summary, const struct text_style *style);
/* Only its part on stack samples. */
void report_text_write_functions(FILE *stream, const struct summary *summary,
                                 const struct text_style *style);

/* One line of plain ASCII, most important first, for the caller to cut to its width. */
void status_line_format(char *out, size_t capacity, const struct analysis_status *status);
