/* Streams JSON through yajl. A NULL key writes an element of an array, or a whole document. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

struct json;

/* NULL when out of memory. Write failures show on `stream`. */
struct json *json_create(FILE *stream, bool indented);
/* The same, adding to `out`, where each document is whole after json_end_line(). */
struct json *json_create_in(struct buffer *out, bool indented);
void json_destroy(struct json *json);

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);
/* After a whole document: ends the line, ready for the next. */
void json_end_line(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_integer(struct json *json, const char *key, int64_t value);
/* null for a negative value. */
void json_known(struct json *json, const char *key, int64_t value);
/* null for NAN. */
void json_number(struct json *json, const char *key, double value);
/* A number that is already in JSON's form. */
void json_digits(struct json *json, const char *key, const char *digits);
/* null for NULL. Bad UTF-8 becomes U+FFFD, and what a terminal would obey is escaped. */
void json_text(struct json *json, const char *key, const char *text);
void json_text_bytes(struct json *json, const char *key, const char *text, size_t size);
