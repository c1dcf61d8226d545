/* Text from outside, as a terminal may show it. */
#pragma once

#include "base/common.h"

/* Copies `text` as valid UTF-8, with control and direction characters spelt out as escapes. */
void display_text(char *out, size_t capacity, const char *text);

/* True for a character that a terminal obeys, or that reorders the text around it. */
bool display_is_hazard(uint32_t character);

/* Reads one character of text that is not empty, and moves past it. Bad bytes give U+FFFD. */
uint32_t display_next(const char **text, size_t size);

/* The terminal columns that harmless text takes. */
int display_width(const char *text);
/* The length in bytes of the longest start of `text` that fits in `columns`. */
size_t display_fit(const char *text, int columns);
