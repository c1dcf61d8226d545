#include "api/calls.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"

#define LARGEST_STRUCT 4096

static _Thread_local struct error last_error;

inferspy_result api_fail(inferspy_result result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error.text, sizeof last_error.text, format, arguments);
    va_end(arguments);
    return result;
}

inferspy_result api_fail_for_memory(void)
{
    error_no_memory(&last_error);
    return INFERSPY_ERROR_RESOURCES;
}

inferspy_result api_fail_for_null(const char *what)
{
    return api_fail(INFERSPY_ERROR_ARGUMENT, "`%s` is NULL", what);
}

inferspy_result api_check_sized(const void *theirs, const char *what)
{
    if (!theirs)
        return api_fail_for_null(what);
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > LARGEST_STRUCT || size % sizeof size)
        return api_fail(INFERSPY_ERROR_ARGUMENT, "set `%s->size` to sizeof(inferspy_%s), not %zu",
                        what, what, size);
    return INFERSPY_OK;
}

void api_copy_sized(void *to, const void *from)
{
    size_t room = *(size_t *)to, size = *(const size_t *)from;
    memcpy((size_t *)to + 1, (const size_t *)from + 1, (size < room ? size : room) - sizeof size);
}

const char *inferspy_last_error(void)
{
    return last_error.text;
}

int64_t inferspy_now_ns(void)
{
    return os_clock_ns();
}

void inferspy_free(char *report)
{
    free(report);
}
