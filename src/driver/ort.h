/* ONNX Runtime, loaded into a worker. */
#pragma once

#include "driver/job.h"
#include "driver/ort_calls.h"

struct ort {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define X(name, index, result, ...) result (*name)(__VA_ARGS__);
    ORT_CALLS(X)
#undef X
    const char *version;
    void *environment, *allocator;
};

/* `path` is "" for the system's library. With `is_quiet`, the runtime prints no errors itself. */
bool ort_load(struct ort *ort, const char *path, bool is_quiet, struct error *error);
/* Takes a status, and puts its message in `error` after `what`. */
bool ort_check(const struct ort *ort, void *status, const char *what, struct error *error);

/* A path as the runtime takes it: UTF-16 on Windows. */
struct ort_path {
    uint16_t wide[JOB_PATH_BYTES];
};
const void *ort_path_of(struct ort_path *out, const char *path);
