#include "formats/tracelogging.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/utf16.h"

/* The byte of a field's in-type. CHAIN also continues an out-type, and each byte of tags. */
#define TYPE_MASK 0x1F
#define COUNT_MASK 0x60
#define COUNT_IN_SCHEMA 0x20
#define COUNT_IN_PAYLOAD 0x40
#define CUSTOM 0x60
#define CHAIN 0x80

#define GUID_BYTES 16
#define SID_HEAD_BYTES 8

/* The size of each type that has only one. */
static const uint8_t fixed_sizes[TRACELOGGING_TYPES] = {
    [TRACELOGGING_INT8] = 1,   [TRACELOGGING_UINT8] = 1,    [TRACELOGGING_INT16] = 2,
    [TRACELOGGING_UINT16] = 2, [TRACELOGGING_INT32] = 4,    [TRACELOGGING_UINT32] = 4,
    [TRACELOGGING_INT64] = 8,  [TRACELOGGING_UINT64] = 8,   [TRACELOGGING_FLOAT] = 4,
    [TRACELOGGING_DOUBLE] = 8, [TRACELOGGING_BOOL32] = 4,   [TRACELOGGING_GUID] = GUID_BYTES,
    [TRACELOGGING_HEX32] = 4,  [TRACELOGGING_FILETIME] = 8, [TRACELOGGING_SYSTEMTIME] = 16,
    [TRACELOGGING_HEX64] = 8,
};

struct walk {
    struct cursor schema, payload;
    uint8_t pointer_size;
    size_t fields_left;
    tracelogging_visitor *visit;
    void *context;
    bool stopped;
    enum tracelogging_status status;
};

static bool skip(struct cursor *cursor, size_t size)
{
    if (size > cursor_left(cursor))
        return cursor_fail(cursor);
    cursor->at += size;
    return true;
}

static size_t read_number(struct cursor *cursor, size_t size)
{
    return skip(cursor, size) ? (size_t)little_endian_load(cursor->at - size, size) : 0;
}

static const char *read_name(struct cursor *cursor)
{
    const uint8_t *name = cursor->at, *end = memchr(name, 0, cursor_left(cursor));
    return skip(cursor, end ? (size_t)(end - name) + 1 : SIZE_MAX) ? (const char *)name : NULL;
}

/* Seven bits a byte, highest first. Bytes after the fourth have no meaning yet. */
static uint32_t read_tags(struct cursor *cursor)
{
    uint32_t tags = 0;
    for (int shift = 21, byte = CHAIN; byte & CHAIN; shift -= shift >= 0 ? 7 : 0) {
        byte = (int)read_number(cursor, 1);
        tags |= shift >= 0 ? (uint32_t)(byte & ~CHAIN) << shift : 0;
    }
    return tags;
}

static struct cursor over(const uint8_t *bytes, size_t size)
{
    static const uint8_t nothing;
    return bytes ? cursor_over(bytes, size) : cursor_over(&nothing, 0);
}

/* What follows a 16-bit size that counts itself. */
static struct cursor read_sized(struct cursor *outer)
{
    size_t size = read_number(outer, 2);
    struct cursor inner = {outer->at, outer->at, true};
    if (size < 2)
        cursor_fail(outer);
    else if (skip(outer, size - 2))
        inner = cursor_over(inner.at, size - 2);
    return inner;
}

static struct cursor sized(const uint8_t *bytes, size_t size)
{
    struct cursor whole = over(bytes, size);
    return read_sized(&whole);
}

const char *tracelogging_event_name(const struct etw_event *event)
{
    struct cursor schema = sized(event->schema, event->schema_size);
    read_tags(&schema);
    return read_name(&schema);
}

const char *tracelogging_provider_name(const struct etw_event *event)
{
    struct cursor traits = sized(event->provider_traits, event->provider_traits_size);
    return read_name(&traits);
}

static bool is_counted(enum tracelogging_type type)
{
    return type == TRACELOGGING_BINARY || type == TRACELOGGING_BINARY_COUNTED ||
           type == TRACELOGGING_UTF16_COUNTED || type == TRACELOGGING_TEXT_COUNTED;
}

/* Steps over one item of a type that has no fixed size. */
static void skip_item(struct cursor *payload, enum tracelogging_type type)
{
    if (is_counted(type)) {
        skip(payload, read_number(payload, 2));
    } else if (type == TRACELOGGING_TEXT_TERMINATED) {
        read_name(payload);
    } else if (type == TRACELOGGING_UTF16_TERMINATED) {
        while (read_number(payload, 2))
            continue;
    } else if (type == TRACELOGGING_SID && skip(payload, SID_HEAD_BYTES)) {
        size_t authorities = payload->at[1 - SID_HEAD_BYTES];
        skip(payload, 4 * authorities);
    }
}

static void skip_items(struct walk *walk, const struct tracelogging_field *field)
{
    if (field->is_custom)
        skip(&walk->payload, read_number(&walk->payload, 2));
    else if (field->type == TRACELOGGING_POINTER)
        skip(&walk->payload, field->count * walk->pointer_size);
    else if (field->type == TRACELOGGING_NULL || fixed_sizes[field->type])
        skip(&walk->payload, field->count * fixed_sizes[field->type]);
    else
        for (size_t i = 0; i < field->count && !walk->payload.failed; i++)
            skip_item(&walk->payload, field->type);
}

/* Reads one field's part of the schema, and its count where the payload has that. */
static bool describe(struct walk *walk, bool has_data, struct tracelogging_field *field)
{
    struct cursor *schema = &walk->schema;
    field->name = read_name(schema);
    size_t in_type = read_number(schema, 1);
    size_t out_type = in_type & CHAIN ? read_number(schema, 1) : 0;
    field->type = (enum tracelogging_type)(in_type & TYPE_MASK);
    field->out_type = (uint8_t)(out_type & ~(size_t)CHAIN);
    field->tags = out_type & CHAIN ? read_tags(schema) : 0;
    size_t counting = in_type & COUNT_MASK;
    field->is_custom = counting == CUSTOM;
    field->is_array = counting && !field->is_custom;
    field->count = 1;
    if (field->is_custom)
        skip(schema, read_number(schema, 2));
    else if (counting == COUNT_IN_SCHEMA)
        field->count = read_number(schema, 2);
    else if (counting == COUNT_IN_PAYLOAD && has_data)
        field->count = read_number(&walk->payload, 2);
    return !schema->failed && (field->is_custom || field->type < TRACELOGGING_TYPES);
}

static void stop(struct walk *walk, enum tracelogging_status status)
{
    walk->status = status;
    walk->stopped = true;
}

/* Without data it only steps through the schema, as for the members of an empty array. */
static void walk_field(struct walk *walk, uint8_t depth, bool has_data) // NOLINT(misc-no-recursion)
{
    struct tracelogging_field field = {.depth = depth};
    if (depth > TRACELOGGING_MAX_DEPTH)
        stop(walk, TRACELOGGING_TOO_DEEP);
    else if (!walk->fields_left--)
        stop(walk, TRACELOGGING_TOO_MANY_FIELDS);
    else if (!describe(walk, has_data, &field))
        stop(walk, TRACELOGGING_BAD_SCHEMA);
    if (walk->stopped)
        return;

    bool is_struct = field.type == TRACELOGGING_STRUCT && !field.is_custom;
    if (has_data) {
        field.bytes = walk->payload.at;
        if (!is_struct)
            skip_items(walk, &field);
        field.size = (size_t)(walk->payload.at - field.bytes);
        if (walk->payload.failed)
            stop(walk, TRACELOGGING_SHORT_PAYLOAD);
        else if (walk->visit && !walk->visit(walk->context, &field))
            stop(walk, TRACELOGGING_OK);
    }
    if (!is_struct || !field.out_type)
        return;
    const struct cursor members = walk->schema;
    size_t items = has_data ? field.count : 0;
    for (size_t item = 0; (item == 0 || item < items) && !walk->stopped; item++) {
        walk->schema = members;
        for (size_t member = 0; member < field.out_type && !walk->stopped; member++)
            walk_field(walk, depth + 1, items > 0);
    }
}

enum tracelogging_status tracelogging_walk(const struct etw_event *event,
                                           tracelogging_visitor *visit, void *context)
{
    struct walk walk = {.schema = sized(event->schema, event->schema_size),
                        .payload = over(event->payload, event->payload_size),
                        .pointer_size = event->pointer_size == 4 ? 4 : 8,
                        .fields_left = TRACELOGGING_MAX_FIELDS,
                        .visit = visit,
                        .context = context};
    read_tags(&walk.schema);
    if (!read_name(&walk.schema))
        return TRACELOGGING_BAD_SCHEMA;
    while (cursor_left(&walk.schema) && !walk.stopped)
        walk_field(&walk, 0, true);
    return walk.status;
}

struct search {
    const char *name;
    struct tracelogging_field *field;
    bool found;
};

static bool look_further(void *context, const struct tracelogging_field *field)
{
    struct search *search = context;
    search->found = strcmp(field->name, search->name) == 0;
    if (search->found)
        *search->field = *field;
    return !search->found;
}

bool tracelogging_find(const struct etw_event *event, const char *name,
                       struct tracelogging_field *field)
{
    struct search search = {name, field, false};
    tracelogging_walk(event, look_further, &search);
    return search.found;
}

/* The type of a plain value, or TRACELOGGING_NULL. */
static enum tracelogging_type scalar_type(const struct tracelogging_field *field)
{
    return field->is_array || field->is_custom ? TRACELOGGING_NULL : field->type;
}

bool tracelogging_as_integer(const struct tracelogging_field *field, int64_t *value)
{
    uint64_t sign = 0;
    switch (scalar_type(field)) {
    case TRACELOGGING_INT8:
    case TRACELOGGING_INT16:
    case TRACELOGGING_INT32:
        sign = UINT64_C(1) << (8 * field->size - 1);
        break;
    case TRACELOGGING_INT64:
    case TRACELOGGING_UINT8:
    case TRACELOGGING_UINT16:
    case TRACELOGGING_UINT32:
    case TRACELOGGING_UINT64:
    case TRACELOGGING_HEX32:
    case TRACELOGGING_HEX64:
    case TRACELOGGING_BOOL32:
    case TRACELOGGING_POINTER:
    case TRACELOGGING_FILETIME:
        break;
    default:
        return false;
    }
    *value = (int64_t)((little_endian_load(field->bytes, field->size) ^ sign) - sign);
    return true;
}

bool tracelogging_as_text(const struct tracelogging_field *field, char *out, size_t capacity)
{
    enum tracelogging_type type = scalar_type(field);
    size_t head = is_counted(type) ? 2 : 0;
    if (type == TRACELOGGING_TEXT_TERMINATED || type == TRACELOGGING_TEXT_COUNTED)
        text_copy_bytes(out, capacity, (const char *)field->bytes + head, field->size - head);
    else if (type == TRACELOGGING_UTF16_TERMINATED || type == TRACELOGGING_UTF16_COUNTED)
        utf16_to_text(out, capacity, field->bytes + head, (field->size - head) / 2);
    else
        return false;
    /* A lone surrogate takes three bytes, as does the mark that stands for it. */
    for (char *at = out; (at = strchr(at, '\xED')); at++)
        if ((uint8_t)at[1] >= 0xA0)
            at[0] = '\xEF', at[1] = '\xBF', at[2] = '\xBD';
    return true;
}

int64_t tracelogging_integer(const struct etw_event *event, const char *name, int64_t fallback)
{
    struct tracelogging_field field;
    int64_t value = fallback;
    if (tracelogging_find(event, name, &field))
        tracelogging_as_integer(&field, &value);
    return value;
}

const char *tracelogging_text(const struct etw_event *event, const char *name, char *out,
                              size_t capacity)
{
    struct tracelogging_field field;
    if (!tracelogging_find(event, name, &field) || !tracelogging_as_text(&field, out, capacity))
        *out = '\0';
    return out;
}
