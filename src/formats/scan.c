#include "formats/scan.h"

#include <string.h>

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static const char *after_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

int64_t scan_number(const char **text)
{
    const char *start = after_blanks(*text);
    const char *at = start;
    int64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        int digit = *at - '0';
        value = value == UNKNOWN || value > (INT64_MAX - digit) / 10 ? UNKNOWN : value * 10 + digit;
    }
    *text = at;
    return at == start ? UNKNOWN : value;
}

void scan_skip_words(const char **text, int count)
{
    const char *at = *text;
    for (int i = 0; i < count; i++)
        for (at = after_blanks(at); *at && *at != '\n' && !is_blank(*at);)
            at++;
    *text = at;
}

const char *scan_next_line(const char *text)
{
    const char *end = strchr(text, '\n');
    return end && end[1] ? end + 1 : NULL;
}

int64_t scan_keyed_number(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = scan_next_line(line)) {
        if (strncmp(line, key, length) == 0 && is_blank(line[length])) {
            line += length;
            return scan_number(&line);
        }
    }
    return UNKNOWN;
}

int64_t scan_scale(int64_t value, int64_t factor)
{
    return value < 0 || value > INT64_MAX / factor ? UNKNOWN : value * factor;
}
