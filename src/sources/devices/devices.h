/* GPUs, NPUs and energy meters, each through the best backend that has it. */
#pragma once

#include "sources/devices/backend.h"
#include "sources/source.h"

#define DEVICES_DEFAULT_HZ 10
#define DEVICES_MAX_HZ 30

extern const struct source devices_source;

/* Checks a value of --gpu other than "auto". The error lists the right ones. */
bool devices_check_choice(const char *gpu, struct error *error);

/* The source's `open` and `probe`, over any list of backends. */
void *devices_open(struct source_context *context, const struct device_backend *const *backends,
                   size_t count, struct error *error);
void devices_probe(const struct probe_sink *sink, const struct device_backend *const *backends,
                   size_t count, int64_t limit_ns);
