/* A comparison and its verdicts, in each form. Write failures show on `stream`. */
#pragma once

#include "analysis/gate.h"
#include "export/report_text.h"

void comparison_write_text(FILE *stream, const struct comparison *comparison,
                           const struct gate *gate, const struct text_style *style);
void comparison_write_markdown(FILE *stream, const struct comparison *comparison,
                               const struct gate *gate);
/* False when out of memory. */
bool comparison_write_json(FILE *stream, const struct comparison *comparison,
                           const struct gate *gate);
