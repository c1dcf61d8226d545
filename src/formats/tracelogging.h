/*
 * Decodes TraceLogging events, which carry their own name and field list. The layout is the one
 * that TraceLoggingProvider.h of the Windows SDK documents. Nothing is allocated or copied: all
 * that these calls give points into the event.
 */
#pragma once

#include "formats/etw_event.h"

#define TRACELOGGING_MAX_DEPTH 8 /* structs within structs */
/* In one event, counting each item of an array of structs. */
#define TRACELOGGING_MAX_FIELDS 131072

enum tracelogging_type {
    TRACELOGGING_NULL,
    TRACELOGGING_UTF16_TERMINATED,
    TRACELOGGING_TEXT_TERMINATED,
    TRACELOGGING_INT8,
    TRACELOGGING_UINT8,
    TRACELOGGING_INT16,
    TRACELOGGING_UINT16,
    TRACELOGGING_INT32,
    TRACELOGGING_UINT32,
    TRACELOGGING_INT64,
    TRACELOGGING_UINT64,
    TRACELOGGING_FLOAT,
    TRACELOGGING_DOUBLE,
    TRACELOGGING_BOOL32,
    TRACELOGGING_BINARY,
    TRACELOGGING_GUID,
    TRACELOGGING_POINTER, /* the SDK's macros write a hexadecimal integer instead */
    TRACELOGGING_FILETIME,
    TRACELOGGING_SYSTEMTIME,
    TRACELOGGING_SID,
    TRACELOGGING_HEX32,
    TRACELOGGING_HEX64,
    TRACELOGGING_UTF16_COUNTED,
    TRACELOGGING_TEXT_COUNTED,
    TRACELOGGING_STRUCT,
    TRACELOGGING_BINARY_COUNTED,
    TRACELOGGING_TYPES,
};

struct tracelogging_field {
    const char *name;
    enum tracelogging_type type;
    uint8_t out_type; /* a hint for display, or 0; for a struct, its number of members */
    uint8_t depth;    /* 0 outside any struct */
    bool is_array;
    bool is_custom; /* bytes in the provider's own encoding; `type` is then its protocol's number */
    uint32_t tags;  /* 28 bits */
    size_t count;   /* 1 unless it is an array */
    /* Its items as stored, with their own sizes or terminators. Empty for a struct. */
    const uint8_t *bytes;
    size_t size;
};

enum tracelogging_status {
    TRACELOGGING_OK,
    TRACELOGGING_BAD_SCHEMA, /* none, cut short, or with a type that is not known */
    TRACELOGGING_SHORT_PAYLOAD,
    TRACELOGGING_TOO_DEEP,
    TRACELOGGING_TOO_MANY_FIELDS,
};

/* Each is terminated, but may be invalid UTF-8. NULL where the event has none, or it is damaged. */
const char *tracelogging_event_name(const struct etw_event *event);
const char *tracelogging_provider_name(const struct etw_event *event);

/* Returning false ends the walk, with TRACELOGGING_OK. */
typedef bool tracelogging_visitor(void *context, const struct tracelogging_field *field);

/* Visits the fields in order, up to the first damage. A struct comes before its members, which
 * come once for each of its items. `visit` may be NULL, to check the event. */
enum tracelogging_status tracelogging_walk(const struct etw_event *event,
                                           tracelogging_visitor *visit, void *context);

/* The first field of this name, at any depth. */
bool tracelogging_find(const struct etw_event *event, const char *name,
                       struct tracelogging_field *field);

/* These are false, and change nothing, for an array or a field of another sort. An integer is also
 * a bool, a pointer or a FILETIME; an unsigned one of 64 bits keeps its bits. */
bool tracelogging_as_integer(const struct tracelogging_field *field, int64_t *value);
/* Any of the four sorts of text, as valid UTF-8 that is cut to fit. */
bool tracelogging_as_text(const struct tracelogging_field *field, char *out, size_t capacity);

/* Find and convert in one call. Where there is no such field, they give `fallback` and "". */
int64_t tracelogging_integer(const struct etw_event *event, const char *name, int64_t fallback);
const char *tracelogging_text(const struct etw_event *event, const char *name, char *out,
                              size_t capacity);

/* The GUID that TraceLogging and EventSource derive from a provider's name, in either case. False
 * for a name that is not ASCII, is empty or is longer than 255 bytes. */
bool tracelogging_guid_of_name(const char *name, struct guid *guid);
