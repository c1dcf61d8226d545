#include "formats/captured_events.h"

#include "support/unit.h"

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

#define HEAD_BYTES 64

const struct captured_events *captured_events_of(const char *release)
{
    static struct captured_events captured;
    char path[1024];
    snprintf(path, sizeof path, "%s/tracelogging/ort-%s.events", FIXTURES, release);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(captured.bytes, 1, sizeof captured.bytes, file);
    fclose(file);
    assert_in_range(size, 1, sizeof captured.bytes - 1);
    captured.list.count = 0;
    for (const uint8_t *at = captured.bytes; at < captured.bytes + size;
         at += little_endian_load(at, 4)) {
        struct etw_event event = {.pid = (int32_t)little_endian_load(at + 4, 4),
                                  .tid = (int32_t)little_endian_load(at + 8, 4),
                                  .provider_traits_size = little_endian_load(at + 12, 2),
                                  .schema_size = little_endian_load(at + 14, 2),
                                  .payload_size = little_endian_load(at + 16, 2),
                                  .cpu = (uint16_t)little_endian_load(at + 18, 2),
                                  .time_ns = (int64_t)little_endian_load(at + 24, 8) * 100,
                                  .version = at[50],
                                  .opcode = at[53],
                                  .pointer_size = 8};
        memcpy(&event.provider, at + 32, sizeof event.provider);
        event.payload = at + HEAD_BYTES + event.provider_traits_size + event.schema_size;
        if (event.schema_size) {
            event.provider_traits = at + HEAD_BYTES;
            event.schema = event.payload - event.schema_size;
        }
        assert_true(ARRAY_PUSH(captured.list, event));
    }
    return &captured;
}

struct etw_event made_event(const char *name, const char *fields, size_t fields_size,
                            const char *payload, size_t payload_size)
{
    static uint8_t schema[1024];
    size_t name_size = strlen(name) + 1, size = 3 + name_size + fields_size;
    assert_true(size <= sizeof schema);
    little_endian_store(schema, size, 3); /* and no tags */
    memcpy(schema + 3, name, name_size);
    memcpy(schema + 3 + name_size, fields, fields_size);
    return (struct etw_event){.pointer_size = 8,
                              .schema = schema,
                              .schema_size = size,
                              .payload = (const uint8_t *)payload,
                              .payload_size = payload_size};
}
