/* Text from outside, as a terminal may show it. */
#pragma once

#include "base/common.h"

/* Copies `text` as valid UTF-8, with control and direction characters spelt out as escapes. */
void display_text(char *out, size_t capacity, const char *text);
