/* The calls that read the machine. Those for devices can block. */
#pragma once

#include "base/error.h"
#include "sources/system/devices.h"

/* A processor group has at most this many CPUs. */
#define CPUS_A_GROUP 64

size_t counters_cpu_groups(void);
/* Each CPU's busy time, or UNKNOWN. Returns how many the group has, or 0 on failure. */
size_t counters_read_cpus(size_t group, int64_t busy_ns[CPUS_A_GROUP]);

bool counters_read_memory(int64_t *used_bytes, int64_t *total_bytes);

/* False, with the cause in `error`, if there is no device that counts. */
bool counters_read_disks(struct devices *disks, struct error *error);
bool counters_read_network(struct devices *interfaces, struct error *error);
