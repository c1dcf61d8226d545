#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <yajl/yajl_gen.h>

#include "base/display.h"

/* yajl prints a few bytes at a time, which would be slow through stdio. */
#define BUFFER_BYTES 8192
/* A generator takes about 600 bytes, all of them when it is made. */
#define GENERATOR_BYTES 2048

struct json {
    yajl_gen generator;
    FILE *stream;
    struct buffer *out; /* in place of a stream */
    bool indented;
    size_t used;
    char buffer[BUFFER_BYTES];
    size_t generator_used;
    max_align_t generator_memory[GENERATOR_BYTES / sizeof(max_align_t)];
};

/* yajl does not check all that it allocates, so it gets memory that is already there. */
static void *generator_allocate(void *context, size_t size)
{
    struct json *json = context;
    size_t first = json->generator_used, count = size / sizeof(max_align_t) + 1;
    if (count > COUNT_OF(json->generator_memory) - first)
        return NULL;
    json->generator_used += count;
    return &json->generator_memory[first];
}

/* Never called, as the text goes to print(). */
static void *generator_resize(void *context, void *block, size_t size)
{
    (void)context, (void)block, (void)size;
    return NULL;
}

static void generator_release(void *context, void *block)
{
    (void)context, (void)block;
}

static void flush(struct json *json)
{
    if (json->out)
        buffer_add(json->out, json->buffer, json->used);
    else
        fwrite(json->buffer, 1, json->used, json->stream);
    json->used = 0;
}

/* yajl escapes only the ASCII control characters, and never splits a character between calls. */
static void print(void *context, const char *text, size_t size)
{
    enum {
        ESCAPE_BYTES = sizeof "\\u0000"
    };
    struct json *json = context;
    for (const char *end = text + size; text < end;) {
        if (BUFFER_BYTES - json->used < ESCAPE_BYTES)
            flush(json);
        char *out = json->buffer + json->used;
        if ((uint8_t)*text < 0x7F) {
            *out = *text++;
            json->used++;
            continue;
        }
        const char *start = text;
        uint32_t character = display_next(&text, (size_t)(end - text));
        if (character == 0xFFFD || display_is_hazard(character)) {
            snprintf(out, ESCAPE_BYTES, "\\u%04x", (unsigned)(character & 0xFFFF));
            json->used += ESCAPE_BYTES - 1;
        } else {
            memcpy(out, start, (size_t)(text - start));
            json->used += (size_t)(text - start);
        }
    }
}

struct json *json_create(FILE *stream, bool indented)
{
    struct json *json = calloc(1, sizeof *json);
    yajl_alloc_funcs memory = {generator_allocate, generator_resize, generator_release, json};
    if (json)
        json->generator = yajl_gen_alloc(&memory);
    if (!json || !json->generator) {
        free(json);
        return NULL;
    }
    json->stream = stream;
    json->indented = indented;
    yajl_gen_config(json->generator, yajl_gen_print_callback, print, json);
    yajl_gen_config(json->generator, yajl_gen_beautify, (int)indented);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
    return json;
}

struct json *json_create_in(struct buffer *out, bool indented)
{
    struct json *json = json_create(NULL, indented);
    if (json)
        json->out = out;
    return json;
}

void json_destroy(struct json *json)
{
    free(json);
}

static yajl_gen after_key(struct json *json, const char *key)
{
    if (key)
        yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key));
    return json->generator;
}

void json_begin_object(struct json *json, const char *key)
{
    yajl_gen_map_open(after_key(json, key));
}

void json_end_object(struct json *json)
{
    yajl_gen_map_close(json->generator);
}

void json_begin_array(struct json *json, const char *key)
{
    yajl_gen_array_open(after_key(json, key));
}

void json_end_array(struct json *json)
{
    yajl_gen_array_close(json->generator);
}

void json_end_line(struct json *json)
{
    /* An indented document already ends in a newline. */
    yajl_gen_reset(json->generator, json->indented ? NULL : "\n");
    flush(json);
}

void json_null(struct json *json, const char *key)
{
    yajl_gen_null(after_key(json, key));
}

void json_bool(struct json *json, const char *key, bool value)
{
    yajl_gen_bool(after_key(json, key), value);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    yajl_gen_integer(after_key(json, key), value);
}

void json_known(struct json *json, const char *key, int64_t value)
{
    if (value < 0)
        json_null(json, key);
    else
        json_integer(json, key, value);
}

void json_digits(struct json *json, const char *key, const char *digits)
{
    yajl_gen_number(after_key(json, key), digits, strlen(digits));
}

void json_number(struct json *json, const char *key, double value)
{
    char digits[32];
    if (!isfinite(value)) {
        json_null(json, key);
    } else if (value == floor(value) && fabs(value) < 0x1p63) {
        json_integer(json, key, (int64_t)value);
    } else {
        snprintf(digits, sizeof digits, "%.12g", value);
        /* The library's host may have set a locale with another decimal point. */
        char *point = digits + strspn(digits, "-0123456789");
        if (*point && *point != 'e') {
            const char *rest = point + strcspn(point, "0123456789");
            *point = '.';
            memmove(point + 1, rest, strlen(rest) + 1);
        }
        json_digits(json, key, digits);
    }
}

void json_text_bytes(struct json *json, const char *key, const char *text, size_t size)
{
    yajl_gen_string(after_key(json, key), (const unsigned char *)text, size);
}

void json_text(struct json *json, const char *key, const char *text)
{
    if (text)
        json_text_bytes(json, key, text, strlen(text));
    else
        json_null(json, key);
}
