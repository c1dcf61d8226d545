/* Windows's text. A lone surrogate is kept, as the three bytes that its number would take in UTF-8,
 * so that any file's name survives the round trip; text_copy() makes such text valid. */
#pragma once

#include "base/common.h"

/* Always room enough for that many units as terminated text. */
#define UTF16_TEXT_BYTES(units) (3 * (size_t)(units) + 1)

/* Converts up to `units` little-endian units, which need not be aligned, or up to the first NUL.
 * What does not fit is cut between characters. Always terminates; returns the length. */
size_t utf16_to_text(char *out, size_t capacity, const void *bytes, size_t units);

/* The reverse: one unit for each byte is room enough. Invalid bytes become U+FFFD. */
size_t utf16_from_text(uint16_t *out, size_t capacity, const char *text);
