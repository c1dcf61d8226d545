/* Reads the files of tests/fixtures/tracelogging, and makes events that they do not hold. */
#pragma once

#include "base/array.h"
#include "formats/etw_event.h"

struct captured_events {
    ARRAY(struct etw_event) list;
    uint8_t bytes[65536];
};

/* `release` is such as "1.20.1". The result lasts until the next call. */
const struct captured_events *captured_events_of(const char *release);

/* `fields` is the schema after the event's name. The result lasts until the next call. */
struct etw_event made_event(const char *name, const char *fields, size_t fields_size,
                            const char *payload, size_t payload_size);
/* The same, from two string literals. */
#define MADE_EVENT(name, fields, payload)                                                          \
    made_event(name, fields, sizeof(fields) - 1, payload, sizeof(payload) - 1)
