/* Text from outside, made into valid UTF-8. */
#pragma once

#include "base/common.h"

/* The length of the valid UTF-8 character at `bytes`, or 0 if there is none. */
size_t text_character_length(const char *bytes, size_t size);

/* Copies up to `size` bytes or the first NUL. Each invalid sequence becomes U+FFFD, and text that
 * does not fit is cut between characters. Always terminates; returns the length. */
size_t text_copy_bytes(char *out, size_t capacity, const char *bytes, size_t size);
size_t text_copy(char *out, size_t capacity, const char *text);

/* A copy, byte for byte, that the caller frees. NULL for NULL, or when out of memory. */
char *text_duplicate(const char *text);

bool text_starts_with(const char *text, const char *prefix);

/* How many bytes must be added, removed or changed to make one the other. Only the first 255 of
 * `b` count. */
int text_distance(const char *a, const char *b);

/* What follows the last slash or backslash: a recording may come from either OS. */
const char *text_file_name(const char *path);

/* A hash of `text` that goes on from `hash`. */
uint64_t text_hash(uint64_t hash, const char *text);
uint64_t text_hash_bytes(uint64_t hash, const char *text, size_t size);
