/* Scans one event of an ONNX Runtime profile. A JSON library would refuse the file's defects. */
#pragma once

#include "base/common.h"

/* A NUL must follow the input, and this many bytes must be readable from it on. */
#define ORT_EVENT_PADDING 16

/* What lies between a string's quotes. */
struct ort_event_text {
    const char *at;
    size_t size;
};

struct ort_event {
    struct ort_event_text category, name, type, provider;
    int64_t pid, tid, start_ns, duration_ns; /* or UNKNOWN */
    bool has_stray_comma;
    bool has_raw_name; /* its name was written without escapes */
};

/* Reads the object at `at`, which must close by `limit`. Returns its end, or NULL. */
const char *ort_event_scan(const char *at, const char *limit, struct ort_event *event);
const char *ort_event_skip_space(const char *at);
/* Undoes JSON's escapes, and returns the size. `out` has room for `text.size` bytes. */
size_t ort_event_unescape(char *out, struct ort_event_text text);
