/* Reading numbers out of terminated text, such as the kernel's. No locale applies. */
#pragma once

#include "base/common.h"

/* Skips blanks, reads an unsigned decimal number and moves `*text` past it. UNKNOWN if there is
 * none, or if it does not fit. */
int64_t scan_number(const char **text);

/* Skips `count` words of the current line, and the blanks before each. */
void scan_skip_words(const char **text, int count);

/* The start of the next line, or NULL after the last. */
const char *scan_next_line(const char *text);

/* The number on the line that begins with `key` and a blank, such as "MemTotal:". Or UNKNOWN. */
int64_t scan_keyed_number(const char *text, const char *key);

/* `value` times `factor`; UNKNOWN if the value is, or if the product does not fit. */
int64_t scan_scale(int64_t value, int64_t factor);
