/* What surrounds the target: the machine, and the limits that it runs under. */
#pragma once

#include "sources/source.h"

/* Busy time of the machine and of each CPU, memory, and disk and network bytes. */
extern const struct source system_source;

/* The busiest processes, while runs are being delayed. */
extern const struct source rivals_source;

/* Linux only: the limits, use and throttling of the target's control group. */
extern const struct source cgroup_source;
