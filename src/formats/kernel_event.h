/* The Windows kernel's classic events. Microsoft documents their fields as MOF classes. */
#pragma once

#include "formats/etw_event.h"

/* In a file, a kernel event names its provider by one of these numbers. */
enum kernel_group {
    KERNEL_GROUP_NONE = -1,
    KERNEL_GROUP_TRACE = 0,
    KERNEL_GROUP_PROCESS = 3,
    KERNEL_GROUP_THREAD = 5,
    KERNEL_GROUP_CONFIGURATION = 11,
    KERNEL_GROUP_PERFINFO = 15,
    KERNEL_GROUP_IMAGE = 20,
    KERNEL_GROUP_STACK = 24,
};

/* The provider that Windows gives for a record of that group and opcode. */
struct guid kernel_provider_of(uint8_t group, uint8_t opcode);
enum kernel_group kernel_group_of(const struct guid *provider);
/* The name of a kernel provider, or of another that many traces hold; or NULL. */
const char *kernel_provider_name(const struct guid *provider);

enum kernel_event_kind {
    KERNEL_PROCESS,
    KERNEL_THREAD,
    KERNEL_THREAD_NAME,
    KERNEL_IMAGE,
    KERNEL_SWITCH,
    KERNEL_SWITCH_BATCH, /* the compact form, which is not decoded */
    KERNEL_SAMPLE,
    KERNEL_SAMPLE_INTERVAL,
    KERNEL_STACK,            /* part of an earlier event's stack */
    KERNEL_STACK_REFERENCE,  /* the same, by its key in the kernel's cache of stacks */
    KERNEL_STACK_DEFINITION, /* what a key has stood for until now */
    KERNEL_ARCHITECTURE,
};

/* Of a process, thread or image. The values are the events' opcodes. */
enum kernel_phase {
    KERNEL_BEGINS = 1,
    KERNEL_ENDS,
    KERNEL_ALIVE_AT_START,
    KERNEL_ALIVE_AT_END,
};

/* It points into the event that it was read from. */
struct kernel_event {
    enum kernel_event_kind kind;
    enum kernel_phase phase;
    int32_t pid, tid; /* -1 where it has none. A switch's thread is the one that comes on */
    struct {
        const uint8_t *bytes;
        size_t size;
        bool is_utf16;
    } name;
    union {
        struct {
            int32_t parent_pid;
            uint32_t exit_code;
        } process;
        struct {
            uint64_t base, size;
            uint32_t checksum, timestamp;
        } image;
        struct {
            int32_t old_tid;
            bool old_is_ready; /* it could have run on */
        } change;
        struct {
            uint64_t address;
            bool is_idle; /* on the idle thread, and in no interrupt or deferred call */
        } sample;
        struct {
            int64_t ticks; /* the time stamp of the event that it belongs to */
            uint64_t key;
            const uint8_t *frames;
            size_t frame_count;
            uint8_t pointer_size;
            bool ends_in_kernel; /* so a part in user mode may follow */
        } stack;
        int64_t interval_ns;
        const char *architecture;
    };
};

/* False for an event of another sort, and for one too short for its fields. */
bool kernel_event_read(const struct etw_event *event, struct kernel_event *out);
/* A process's or thread's name, or an image's path, cut to fit; "" if there is none. */
const char *kernel_event_name(const struct kernel_event *event, char *out, size_t capacity);
/* A stack's addresses come innermost first. */
uint64_t kernel_event_frame(const struct kernel_event *event, size_t index);
