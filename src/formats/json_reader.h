/* Parses JSON with yajl, which by itself would crash when out of memory or on deep nesting. */
#pragma once

#include <yajl/yajl_parse.h>
#include <yajl/yajl_tree.h>

#include "base/error.h"

#define JSON_READ_MAX_DEPTH 64

enum json_reading {
    JSON_READ,
    JSON_INVALID, /* or a callback stopped it */
    JSON_TOO_DEEP,
    JSON_NO_MEMORY,
};

/* Gives one whole document to the callbacks. `error` gets the cause, and may be NULL. */
enum json_reading json_read_events(const void *bytes, size_t size, const yajl_callbacks *callbacks,
                                   void *context, struct error *error);

/* `*tree` is for yajl_tree_free(), and is NULL unless it was read. `max_depth` is at most
 * JSON_READ_MAX_DEPTH. */
enum json_reading json_read_tree(const void *bytes, size_t size, size_t max_depth, yajl_val *tree,
                                 struct error *error);
