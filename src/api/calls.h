/* What the public functions share: failures, and structs whose size is the caller's. */
#pragma once

#include <inferspy.h>

#include "base/error.h"

/* Sets what inferspy_last_error() gives, and returns `result`. */
inferspy_result api_fail(inferspy_result result, const char *format, ...) PRINTF_LIKE(2, 3);
inferspy_result api_fail_for_memory(void);
inferspy_result api_fail_for_null(const char *what);

/* `theirs` begins with its size. */
inferspy_result api_check_sized(const void *theirs, const char *what);
/* Copies as much as both structs have, and leaves the size alone. */
void api_copy_sized(void *to, const void *from);
