#include "formats/ort_profile_event.h"

#include <string.h>

#include "base/ascii.h"

#define MAX_DIGITS 15
#define REPLACEMENT_CHARACTER 0xFFFD
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define IS(text, word)                                                                             \
    ((text).size == sizeof(word) - 1 && !memcmp((text).at, word, sizeof(word) - 1))

/* Each function below takes a position and returns the next, or NULL if the text is malformed. */

const char *ort_event_skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* The first quote, backslash or control character, found eight bytes at a time. */
static inline const char *find_special(const char *at)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        uint64_t found = ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                         ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '));
        found &= ~word & EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8; /* every target is little-endian */
    }
}

/* -1 unless four hexadecimal digits are there. */
static int32_t read_hex(const char *at)
{
    int32_t value = 0;
    for (int i = 0; i < 4; i++) {
        int letter = at[i] | 0x20;
        if (!ascii_is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return -1;
        value = value * 16 + (ascii_is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return value;
}

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

/* `at` is just after the opening quote. */
static inline const char *skip_string(const char *at)
{
    for (;; at += 2) {
        at = find_special(at);
        if (*at == '"')
            return at + 1;
        if (*at != '\\' || !at[1] ||
            !(at[1] == 'u' ? read_hex(at + 2) >= 0 : strchr(escape_letters, at[1]) != NULL))
            return NULL;
    }
}

static inline const char *read_string(const char *at, struct ort_event_text *text)
{
    const char *end = *at == '"' ? skip_string(at + 1) : NULL;
    if (end)
        *text = (struct ort_event_text){at + 1, (size_t)(end - at - 2)};
    return end;
}

/* Older releases do not escape a name, so only what they write after it shows where it ends. */
static const char *read_name(const char *at, const char *limit, struct ort_event *event)
{
    static const char after[] = "\",\"args\" : {", next_event[] = "\n{\"cat\" : ";
    const char *end = read_string(at, &event->name);
    if (*at != '"' || (end && strncmp(end - 1, after, strlen(after)) == 0))
        return end;
    /* In any other layout, the file has been through a JSON library. */
    if (strncmp(at - 2, " :", 2) != 0)
        return end;
    for (const char *close = at + 1; close < limit && *close; close++) {
        if (*close == '\n' && strncmp(close, next_event, strlen(next_event)) == 0)
            break;
        if (*close == '"' && strncmp(close, after, strlen(after)) == 0) {
            event->name = (struct ort_event_text){at + 1, (size_t)(close - at - 1)};
            event->has_raw_name = true;
            return close + 1;
        }
    }
    return end;
}

/* A number that is not negative, times `scale`. A fraction counts as far as the scale allows. */
static const char *read_number(const char *at, int64_t scale, int64_t *value)
{
    const char *start = at;
    for (*value = 0; ascii_is_digit(*at) && at - start < MAX_DIGITS; at++)
        *value = *value * 10 + (*at - '0');
    if (at == start || ascii_is_digit(*at))
        return NULL;
    *value *= scale;
    if (*at == '.')
        for (at++; ascii_is_digit(*at); at++)
            *value += (*at - '0') * (scale /= 10);
    return at;
}

/* Brackets are only counted, so that nesting costs no memory. */
static const char *skip_nested(const char *at, const char *limit, struct ort_event *event)
{
    for (size_t depth = 0; at && at < limit;) {
        char c = *at++;
        if (c == '"') {
            at = skip_string(at);
        } else if ((c | 0x20) == '{') { /* or its square twin */
            depth++;
        } else if ((c | 0x20) == '}') {
            if (!--depth)
                return at;
        } else if (c == ',') {
            event->has_stray_comma |= (*at | 0x20) == '}' || *at == ',' || at[-2] == '[';
        } else if (!c || (c == '\n' && *at == '{')) {
            break;
        }
    }
    return NULL;
}

static const char *skip_value(const char *at, const char *limit, struct ort_event *event)
{
    if (*at == '"')
        return skip_string(at + 1);
    if (*at == '{' || *at == '[')
        return skip_nested(at, limit, event);
    /* A value that is left out is put up with: it is not one that is needed. */
    return at + strspn(at, "0123456789+-.EINaefilnrstuy");
}

/* Moves to the next member's value. At the object's end, moves past it and leaves `key` NULL. */
static inline const char *next_member(const char *at, bool is_first, struct ort_event_text *key,
                                      struct ort_event *event)
{
    key->at = NULL;
    size_t commas = 0;
    for (at = ort_event_skip_space(at); *at == ','; commas++)
        at = ort_event_skip_space(at + 1);
    event->has_stray_comma |= commas > (is_first || *at == '}' ? 0 : 1);
    if (*at == '}')
        return at + 1;
    if ((!is_first && !commas) || !(at = read_string(at, key)))
        return NULL;
    at = ort_event_skip_space(at);
    return *at == ':' ? ort_event_skip_space(at + 1) : NULL;
}

static const char *read_arguments(const char *at, const char *limit, struct ort_event *event)
{
    struct ort_event_text key;
    for (bool is_first = true; at && at < limit; is_first = false) {
        at = next_member(at, is_first, &key, event);
        if (!at || !key.at)
            return at;
        if (IS(key, "op_name"))
            at = read_string(at, &event->type);
        else if (IS(key, "provider"))
            at = read_string(at, &event->provider);
        else
            at = skip_value(at, limit, event);
    }
    return NULL;
}

static const char *read_member(const char *at, const char *limit, struct ort_event_text key,
                               struct ort_event *event)
{
    if (IS(key, "cat"))
        return read_string(at, &event->category);
    if (IS(key, "name"))
        return read_name(at, limit, event);
    if (IS(key, "args") && *at == '{')
        return read_arguments(at + 1, limit, event);
    /* A device's events have -1 for their process and thread. */
    if (!ascii_is_digit(*at))
        return skip_value(at, limit, event);
    if (IS(key, "pid"))
        return read_number(at, 1, &event->pid);
    if (IS(key, "tid"))
        return read_number(at, 1, &event->tid);
    if (IS(key, "ts"))
        return read_number(at, NS_PER_US, &event->start_ns);
    if (IS(key, "dur"))
        return read_number(at, NS_PER_US, &event->duration_ns);
    return skip_value(at, limit, event);
}

const char *ort_event_scan(const char *at, const char *limit, struct ort_event *event)
{
    const struct ort_event_text none = {"", 0};
    *event = (struct ort_event){none,    none,    none,    none,  UNKNOWN,
                                UNKNOWN, UNKNOWN, UNKNOWN, false, false};
    if (*at++ != '{')
        return NULL;
    struct ort_event_text key;
    for (bool is_first = true; at && at < limit; is_first = false) {
        at = next_member(at, is_first, &key, event);
        if (!at || !key.at)
            return at && at <= limit ? at : NULL;
        at = read_member(at, limit, key, event);
    }
    return NULL;
}

static char *put_utf8(char *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(leads[more] | character >> (6 * more));
    while (more--)
        *out++ = (char)(0x80 | ((character >> (6 * more)) & 0x3F));
    return out;
}

size_t ort_event_unescape(char *out, struct ort_event_text text)
{
    const char *start = out, *at = text.at, *end = at + text.size;
    while (at < end) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] != 'u') {
            *out++ = escaped_bytes[strchr(escape_letters, at[1]) - escape_letters];
            at += 2;
        } else {
            int32_t character = read_hex(at + 2);
            at += 6;
            int32_t low = at < end && at[0] == '\\' && at[1] == 'u' ? read_hex(at + 2) : 0;
            if ((character & 0xFC00) == 0xD800 && (low & 0xFC00) == 0xDC00) {
                character = 0x10000 + ((character & 0x3FF) << 10) + (low & 0x3FF);
                at += 6;
            } else if (!character || (character & 0xF800) == 0xD800) {
                character = REPLACEMENT_CHARACTER;
            }
            out = put_utf8(out, (uint32_t)character);
        }
    }
    return (size_t)(out - start);
}
