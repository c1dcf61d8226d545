/* What NtQuerySystemInformation gives a 64-bit program: all processes, and each CPU's times. */
#pragma once

#include "base/common.h"

/* SYSTEM_PROCESS_INFORMATION, SYSTEM_THREAD_INFORMATION and
 * SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION. */
#define NT_PROCESS_BYTES 256
#define NT_THREAD_BYTES 80
#define NT_CPU_BYTES 48

struct nt_process {
    int32_t pid, parent_pid;
    int64_t created; /* as a FILETIME */
    int64_t cpu_ns;  /* or UNKNOWN */
    size_t thread_count;
    const uint8_t *threads; /* in the list's own bytes */
};

struct nt_thread {
    int32_t tid;
    uint32_t switches; /* it wraps */
};

/* Start with `*offset` 0. False at the end, and at an entry that does not fit in the list. */
bool nt_process_next(const uint8_t *list, size_t size, size_t *offset, struct nt_process *process);
struct nt_thread nt_process_thread(const struct nt_process *process, size_t index);

/* The time that one CPU was not idle, from its NT_CPU_BYTES. UNKNOWN if they make no sense. */
int64_t nt_cpu_busy_ns(const uint8_t *entry);
