/* One ETW event, in the same form from a live session and from an .etl file. */
#pragma once

#include "base/common.h"

struct guid {
    uint32_t data1;
    uint16_t data2, data3;
    uint8_t data4[8];
};

#define GUID_TEXT_BYTES 37

bool guid_equal(const struct guid *a, const struct guid *b);
/* In lower case, with no braces. */
void guid_format(char out[GUID_TEXT_BYTES], const struct guid *guid);
/* Takes either case, with or without braces. */
bool guid_parse(const char *text, struct guid *guid);

/* All that it points to is valid only during the call that it is passed to. */
struct etw_event {
    struct guid provider; /* for a classic kernel event, the GUID of its group */
    int64_t time_ns;      /* on the timeline's clock */
    int32_t pid, tid;     /* -1 where the header has none */
    uint16_t id, cpu;
    uint8_t opcode, version, level;
    uint8_t pointer_size; /* 4 or 8 */
    uint64_t keywords;
    const uint8_t *payload;
    size_t payload_size;
    /* The extended data items of a TraceLogging event, each from its 16-bit size on; or NULL. */
    const uint8_t *schema, *provider_traits;
    size_t schema_size, provider_traits_size;
};
