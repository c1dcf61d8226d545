/* The report for scripts. docs/report.md describes each key. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"

/* False when out of memory. Write failures show on `stream`. */
bool report_json_write(FILE *stream, const struct summary *summary);
