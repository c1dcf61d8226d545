/* One TraceLogging event, with every field converted in every way. */
#include "formats/tracelogging.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "fuzz.h"

static void convert(const struct tracelogging_field *field)
{
    char text[24];
    tracelogging_as_integer(field, &(int64_t){0});
    if (tracelogging_as_text(field, text, sizeof text))
        REQUIRE(strlen(text) < sizeof text);
}

static bool visit(void *context, const struct tracelogging_field *field)
{
    const struct etw_event *event = context;
    REQUIRE(!field->size || (field->bytes >= event->payload &&
                             field->bytes + field->size <= event->payload + event->payload_size));
    convert(field);
    return true;
}

/* A part that begins with its own size. */
static uint8_t *take_part(const uint8_t **bytes, size_t *left, size_t *size)
{
    *size = *left < 2 ? 0 : little_endian_load(*bytes, 2);
    if (*size > *left)
        *size = *left;
    uint8_t *part = fuzz_copy(*bytes, *size, false);
    *bytes += *size;
    *left -= *size;
    return part;
}

bool fuzz_tracelogging(const uint8_t *bytes, size_t size)
{
    struct etw_event event = {.pointer_size = size % 2 ? 4 : 8};
    event.provider_traits = take_part(&bytes, &size, &event.provider_traits_size);
    event.schema = take_part(&bytes, &size, &event.schema_size);
    event.payload = fuzz_copy(bytes, size, false);
    event.payload_size = size;

    char text[64];
    const char *name = tracelogging_event_name(&event);
    const char *provider = tracelogging_provider_name(&event);
    REQUIRE(!name || strlen(name) < event.schema_size);
    if (provider)
        tracelogging_guid_of_name(provider, &(struct guid){0});
    tracelogging_integer(&event, "sessionId", 0);
    tracelogging_text(&event, "modelFileName", text, sizeof text);
    bool is_sound = tracelogging_walk(&event, visit, &event) == TRACELOGGING_OK;
    free((void *)event.provider_traits);
    free((void *)event.schema);
    free((void *)event.payload);
    return is_sound;
}
