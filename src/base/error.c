#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

bool error_set(struct error *error, const char *format, ...)
{
    if (!error)
        return false;
    /* Formatted apart, since an argument may be the error's own text. */
    char text[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_copy(error->text, sizeof error->text, text);
    return false;
}

bool error_no_memory(struct error *error)
{
    return error_set(error, "out of memory");
}
