#include "base/command_line.h"

#include <string.h>

#define BLANKS " \t"

/* The program's own name knows no escapes. */
static const char *after_program(const char *line)
{
    bool quoted = *line == '"';
    line += quoted;
    line += strcspn(line, quoted ? "\"" : BLANKS);
    line += *line == '"';
    return line + strspn(line, BLANKS);
}

static const char *after_argument(const char *at)
{
    /* Quotes count in threes: one opens, two close, and three close and stand for a quote. */
    int quotes = 0;
    bool escaped = false;
    for (; *at && (quotes || !strchr(BLANKS, *at)); at++) {
        if (*at == '"') {
            quotes += !escaped;
            for (; at[1] == '"'; at++)
                quotes = (quotes + 1) % 3;
            quotes = quotes == 2 ? 0 : quotes;
        }
        escaped = *at == '\\' && !escaped;
    }
    return at + strspn(at, BLANKS);
}

const char *command_line_tail(const char *line, size_t count)
{
    const char *first = after_program(line);
    size_t total = 0;
    for (const char *at = first; *at; at = after_argument(at))
        total++;
    for (; total > count; total--)
        first = after_argument(first);
    return first;
}
