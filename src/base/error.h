/* The reason for a failure, in words for the user. */
#pragma once

#include "base/common.h"

struct error {
    char text[1024];
};

/* Both return false, so that a failing path is `return error_set(...)`. `error` may be NULL. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_no_memory(struct error *error);
