/* The table that `attach` and `next` show while they record. */
#pragma once

#include "analysis/live.h"
#include "base/buffer.h"
#include "export/report_text.h"

/* Adds lines that are narrower than the terminal, and shares out `rows` among the sections. */
void live_table_write(struct buffer *lines, const char *title, const struct live_view *view,
                      const struct text_style *style, int rows);
