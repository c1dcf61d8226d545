/* What a live session is asked to trace, read from the list that --etw takes. */
#pragma once

#include "base/error.h"
#include "formats/etw_event.h"

#define ETW_MAX_PROVIDERS 32
#define ETW_NAME_BYTES 256

struct etw_provider {
    char name[ETW_NAME_BYTES]; /* "" for one that was given by a GUID that is not well known */
    struct guid guid;
    bool guid_is_derived; /* from its name; a provider registered under that name comes first */
    uint64_t keywords;
    uint8_t level;
};

struct etw_request {
    struct etw_provider providers[ETW_MAX_PROVIDERS];
    size_t provider_count;
    bool switches, cpu_samples, rundown;
};

bool etw_request_parse(const char *list, struct etw_request *request, struct error *error);

bool etw_request_has(const struct etw_request *request, const struct guid *provider);
