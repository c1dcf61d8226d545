/* The report for scripts. docs/report.md describes each key. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "base/buffer.h"

/* False when out of memory. Write failures show on `stream`. */
bool report_json_write(FILE *stream, const struct summary *summary);
/* The same, adding to `out`. */
bool report_json_add(struct buffer *out, const struct summary *summary);
