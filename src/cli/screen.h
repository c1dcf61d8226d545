/* The whole terminal, borrowed for a table. What it showed before comes back afterwards. */
#pragma once

#include "base/buffer.h"

/* All zeros is a screen that is not shown. */
struct screen {
    bool is_shown;
};

/* How many lines fit; 0 unless standard error is a terminal. */
int screen_rows(void);
/* Each line ends in a line break. Does nothing while inferspy is a background job. */
void screen_show(struct screen *screen, const struct buffer *lines);
void screen_hide(struct screen *screen);
