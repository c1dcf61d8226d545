#include "formats/nt_system.h"

#define NS_PER_UNIT 100
/* Two times of this size can be added and turned into ns. */
#define LONGEST_TIME ((uint64_t)INT64_MAX / NS_PER_UNIT / 2)

enum {
    PROCESS_NEXT = 0x00,
    PROCESS_THREAD_COUNT = 0x04,
    PROCESS_CREATED = 0x20,
    PROCESS_USER_TIME = 0x28,
    PROCESS_KERNEL_TIME = 0x30,
    PROCESS_ID = 0x50,
    PROCESS_PARENT_ID = 0x58,
    THREAD_ID = 0x30,
    THREAD_SWITCHES = 0x40,
    CPU_IDLE_TIME = 0x00,
    CPU_KERNEL_TIME = 0x08, /* idle time is part of it */
    CPU_USER_TIME = 0x10,
};

static uint32_t u32_at(const uint8_t *at)
{
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static uint64_t u64_at(const uint8_t *at)
{
    return u32_at(at) | (uint64_t)u32_at(at + 4) << 32;
}

static int64_t sum_ns(uint64_t kernel, uint64_t user)
{
    return kernel > LONGEST_TIME || user > LONGEST_TIME ? UNKNOWN
                                                        : (int64_t)(kernel + user) * NS_PER_UNIT;
}

bool nt_process_next(const uint8_t *list, size_t size, size_t *offset, struct nt_process *process)
{
    if (*offset > size || size - *offset < NT_PROCESS_BYTES)
        return false;
    const uint8_t *entry = list + *offset;
    size_t room = size - *offset, next = u32_at(entry + PROCESS_NEXT);
    size_t length = next && next < room ? next : room;
    size_t threads = u32_at(entry + PROCESS_THREAD_COUNT);
    if (length < NT_PROCESS_BYTES || threads > (length - NT_PROCESS_BYTES) / NT_THREAD_BYTES)
        return false;
    *process = (struct nt_process){
        .pid = (int32_t)u32_at(entry + PROCESS_ID),
        .parent_pid = (int32_t)u32_at(entry + PROCESS_PARENT_ID),
        .created = (int64_t)u64_at(entry + PROCESS_CREATED),
        .cpu_ns = sum_ns(u64_at(entry + PROCESS_KERNEL_TIME), u64_at(entry + PROCESS_USER_TIME)),
        .thread_count = threads,
        .threads = entry + NT_PROCESS_BYTES,
    };
    *offset += length;
    return true;
}

struct nt_thread nt_process_thread(const struct nt_process *process, size_t index)
{
    const uint8_t *entry = process->threads + index * NT_THREAD_BYTES;
    return (struct nt_thread){(int32_t)u32_at(entry + THREAD_ID), u32_at(entry + THREAD_SWITCHES)};
}

int64_t nt_cpu_busy_ns(const uint8_t *entry)
{
    int64_t all_ns = sum_ns(u64_at(entry + CPU_KERNEL_TIME), u64_at(entry + CPU_USER_TIME));
    int64_t idle_ns = sum_ns(u64_at(entry + CPU_IDLE_TIME), 0);
    return all_ns <= 0 || idle_ns == UNKNOWN || idle_ns > all_ns ? UNKNOWN : all_ns - idle_ns;
}
