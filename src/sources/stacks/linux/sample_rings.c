#include "sources/stacks/linux/sample_rings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "sources/linux/kernel_file.h"
#include "sources/linux/perf_ring.h"

/* A record cannot pass 64 KiB. The kernel copies only as much of this as the stack has. */
#define STACK_BYTES ((size_t)63 << 10)
#define LARGEST_RING_BYTES ((size_t)4 << 20)
#define SMALLEST_RING_BYTES ((size_t)128 << 10)
#define ALL_RINGS_BYTES ((size_t)128 << 20)
#define SAMPLES_IN_A_RING 8 /* at least */
/* The period is longer by this part, so as not to keep step with work that has a round one. */
#define PERIOD_SKEW 137

/* The layouts of perf_event_open(2). A sample begins with an origin, and other records end so. */
struct origin {
    int32_t pid, tid;
    int64_t time_ns;
    uint64_t id;
};

struct mapping_record {
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
};

struct task_record {
    int32_t pid, parent_pid, tid, parent_tid;
};

/* It belongs to an idle event on this program, so that it outlives any thread of the target. */
struct ring {
    int cpu, descriptor;
    struct perf_event_mmap_page *control;
};

struct sample_rings {
    struct perf_event_attr attributes;
    size_t mapping_bytes;
    ARRAY(struct ring) rings;
    ARRAY(int) followers;
    uint8_t bytes[UINT16_MAX + 1];
};

static int open_event(const struct perf_event_attr *attributes, int32_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_rings(struct sample_rings *rings)
{
    while (rings->rings.count) {
        struct ring *ring = &rings->rings.items[--rings->rings.count];
        munmap(ring->control, rings->mapping_bytes);
        close(ring->descriptor);
    }
}

/* Returns 0, or an errno. */
static int open_rings(struct sample_rings *rings, int cpus, size_t ring_bytes)
{
    rings->mapping_bytes = (size_t)sysconf(_SC_PAGESIZE) + ring_bytes;
    rings->attributes.wakeup_watermark = (uint32_t)ring_bytes;
    rings->attributes.sample_stack_user =
        (uint32_t)min_i64(STACK_BYTES, (int64_t)(ring_bytes / SAMPLES_IN_A_RING));
    struct perf_event_attr idle = rings->attributes;
    idle.disabled = 1;
    idle.inherit = 0;
    for (int cpu = 0; cpu < cpus; cpu++) {
        struct ring ring = {.cpu = cpu, .descriptor = open_event(&idle, 0, cpu)};
        if (ring.descriptor < 0 && errno == ENODEV)
            continue; /* it is offline */
        if (ring.descriptor < 0)
            return errno;
        ring.control = mmap(NULL, rings->mapping_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                            ring.descriptor, 0);
        if (ring.control == MAP_FAILED) {
            close(ring.descriptor);
            return ENOMEM;
        }
        rings->rings.items[rings->rings.count++] = ring;
    }
    return rings->rings.count ? 0 : ENODEV;
}

/* Settles for less until the kernel agrees. */
static int open_best_rings(struct sample_rings *rings, size_t *ring_bytes)
{
    int cpus = (int)max_i64(sysconf(_SC_NPROCESSORS_CONF), 1);
    if (!ARRAY_RESERVE(rings->rings, (size_t)cpus))
        return ENOMEM;
    *ring_bytes = LARGEST_RING_BYTES;
    while (*ring_bytes * (size_t)cpus > ALL_RINGS_BYTES && *ring_bytes > SMALLEST_RING_BYTES)
        *ring_bytes /= 2;
    for (;;) {
        int cause = open_rings(rings, cpus, *ring_bytes);
        if (!cause)
            return 0;
        close_rings(rings);
        if (cause == ENOMEM && *ring_bytes > SMALLEST_RING_BYTES)
            *ring_bytes /= 2;
        else if ((cause == EACCES || cause == EPERM) && !rings->attributes.exclude_kernel)
            rings->attributes.exclude_kernel = 1;
        else
            return cause;
    }
}

struct sample_rings *sample_rings_open(int hz, struct ring_facts *facts)
{
    struct sample_rings *rings = calloc(1, sizeof *rings);
    if (!rings)
        return NULL;
    int64_t period_ns = NS_PER_S / hz + NS_PER_S / hz / PERIOD_SKEW;
    rings->attributes = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof rings->attributes,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTERS_MASK,
        .sample_id_all = 1,
        .inherit = 1,
        .mmap = 1,
        .mmap2 = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1, /* nothing waits on the rings, so the target should not pay for wake-ups */
    };
    size_t ring_bytes;
    int cause = open_best_rings(rings, &ring_bytes);
    if (cause) {
        sample_rings_close(rings);
        errno = cause;
        return NULL;
    }
    *facts = (struct ring_facts){
        .count = (uint32_t)rings->rings.count,
        .sees_kernel = !rings->attributes.exclude_kernel,
        .period_ns = period_ns,
        .fills_in_ns = (int64_t)(ring_bytes / rings->attributes.sample_stack_user) * period_ns,
    };
    return rings;
}

void sample_rings_close(struct sample_rings *rings)
{
    for (size_t i = 0; i < rings->followers.count; i++)
        close(rings->followers.items[i]);
    close_rings(rings);
    free(rings->followers.items);
    free(rings->rings.items);
    free(rings);
}

int sample_rings_follow(struct sample_rings *rings, int32_t tid)
{
    /* Context switches may take half of the descriptors, and the other sources need some. */
    struct rlimit files;
    size_t wanted = rings->followers.count + rings->rings.count;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && wanted > files.rlim_cur / 4)
        return EMFILE;
    if (!ARRAY_RESERVE(rings->followers, wanted))
        return ENOMEM;
    for (const struct ring *ring = rings->rings.items;
         ring < rings->rings.items + rings->rings.count; ring++) {
        int descriptor = open_event(&rings->attributes, tid, ring->cpu);
        if (descriptor >= 0 && ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0)
            kernel_file_close(&descriptor);
        if (descriptor < 0)
            return errno;
        rings->followers.items[rings->followers.count++] = descriptor;
    }
    return 0;
}

/* The next record of a ring. */
struct record {
    struct perf_event_mmap_page *control;
    struct perf_event_header header;
    struct origin origin;
    uint64_t body;
};

static bool peek(const struct ring *ring, struct record *record)
{
    struct perf_event_mmap_page *control = record->control = ring->control;
    uint64_t tail = control->data_tail, head = perf_ring_head(control);
    if (tail == head)
        return false;
    perf_ring_copy(control, tail, &record->header, sizeof record->header);
    if (record->header.size < sizeof record->header + sizeof record->origin) {
        perf_ring_release(control, head);
        return false;
    }
    record->body = tail + sizeof record->header;
    perf_ring_copy(control,
                   record->header.type == PERF_RECORD_SAMPLE
                       ? record->body
                       : tail + record->header.size - sizeof record->origin,
                   &record->origin, sizeof record->origin);
    return true;
}

static uint64_t word_at(const struct record *record, uint64_t position)
{
    uint64_t word;
    perf_ring_copy(record->control, position, &word, sizeof word);
    return word;
}

static void read_sample(struct sample_rings *rings, const struct record *record,
                        struct ring_event *event)
{
    event->kind = RING_SAMPLE;
    event->is_in_kernel =
        (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    uint64_t at = record->body + sizeof record->origin;
    event->has_capture = word_at(record, at) == PERF_SAMPLE_REGS_ABI_64;
    if (!event->has_capture)
        return;
    struct thread_capture *capture = &event->capture;
    at += sizeof(uint64_t);
    perf_ring_copy(record->control, at, capture->registers, sizeof capture->registers);
    at += sizeof capture->registers;
    uint64_t room = word_at(record, at);
    at += sizeof(uint64_t);
    uint64_t used = room ? word_at(record, at + room) : 0;
    capture->stack = rings->bytes;
    capture->stack_size = used < sizeof rings->bytes ? (size_t)used : 0;
    perf_ring_copy(record->control, at, rings->bytes, capture->stack_size);
}

static void read_mapping(struct sample_rings *rings, const struct record *record,
                         struct ring_event *event)
{
    struct mapping_record mapping;
    size_t size = record->header.size - sizeof record->header;
    perf_ring_copy(record->control, record->body, rings->bytes, size);
    rings->bytes[size] = '\0';
    memcpy(&mapping, rings->bytes, sizeof mapping);
    event->kind = RING_MAPPING;
    event->region = (struct code_region){.start = mapping.start,
                                         .end = mapping.start + mapping.size,
                                         .offset = mapping.offset,
                                         .device = makedev(mapping.major, mapping.minor),
                                         .inode = mapping.inode,
                                         .path = (const char *)rings->bytes + sizeof mapping};
}

/* False for a record that is of no interest. */
static bool translate(struct sample_rings *rings, const struct record *record,
                      struct ring_event *event)
{
    struct task_record task;
    switch (record->header.type) {
    case PERF_RECORD_SAMPLE:
        read_sample(rings, record, event);
        return true;
    case PERF_RECORD_MMAP2:
        read_mapping(rings, record, event);
        return true;
    case PERF_RECORD_COMM:
        event->kind = RING_EXEC;
        return record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        perf_ring_copy(record->control, record->body, &task, sizeof task);
        event->kind = record->header.type == PERF_RECORD_FORK ? RING_TASK_START : RING_TASK_END;
        event->pid = task.pid;
        event->tid = task.tid;
        event->parent_pid = task.parent_pid;
        return true;
    case PERF_RECORD_LOST:
        event->kind = RING_LOSS;
        event->lost = (int64_t)word_at(record, record->body + sizeof(uint64_t));
        return true;
    default:
        return false;
    }
}

bool sample_rings_next(struct sample_rings *rings, int64_t until_ns, struct ring_event *event)
{
    for (;;) {
        struct record earliest = {.origin.time_ns = until_ns}, record;
        uint32_t chosen = 0;
        for (uint32_t i = 0; i < rings->rings.count; i++) {
            if (peek(&rings->rings.items[i], &record) &&
                record.origin.time_ns <= earliest.origin.time_ns) {
                earliest = record;
                chosen = i;
            }
        }
        if (!earliest.control)
            return false;
        *event = (struct ring_event){.time_ns = earliest.origin.time_ns,
                                     .pid = earliest.origin.pid,
                                     .tid = earliest.origin.tid,
                                     .ring = chosen,
                                     .origin = earliest.origin.id};
        bool is_wanted = translate(rings, &earliest, event);
        perf_ring_release(earliest.control, earliest.control->data_tail + earliest.header.size);
        if (is_wanted)
            return true;
    }
}
