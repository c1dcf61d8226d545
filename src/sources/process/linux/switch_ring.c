#include "sources/process/linux/switch_ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/clock.h"
#include "sources/linux/kernel_file.h"
#include "sources/linux/perf_ring.h"

/* Every record ends with this, as PERF_SAMPLE_TID and PERF_SAMPLE_TIME ask. */
struct record_origin {
    int32_t pid, tid;
    int64_t time_ns;
};

/* The records that we ask for, as perf_event_open(2) lays them out. */
struct ring_record {
    struct perf_event_header header;
    union {
        struct {
            int32_t pid, parent_pid, tid, parent_tid;
        } task;
        struct {
            int32_t pid, tid;
            char name[16];
        } comm;
        struct {
            uint64_t id, count;
        } lost;
        char room[56];
    };
};

static int open_event(const struct switch_ring *ring, int32_t tid)
{
    bool follows = tid != SWITCH_RING_NOBODY;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .context_switch = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .inherit = follows,
        .disabled = !follows,
        .exclude_kernel = 1, /* so that it needs no privilege */
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* Nothing waits on the ring, so the target should not pay for wake-ups. */
        .watermark = 1,
        .wakeup_watermark = (uint32_t)ring->mapping_bytes,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, follows ? tid : getpid(), ring->cpu, -1,
                        PERF_FLAG_FD_CLOEXEC);
}

int switch_ring_follow(const struct switch_ring *ring, int32_t tid)
{
    int descriptor = open_event(ring, tid);
    if (descriptor >= 0 && ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0)
        kernel_file_close(&descriptor);
    return descriptor;
}

bool switch_ring_open(struct switch_ring *ring, int32_t tid, int cpu, size_t data_pages)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    *ring = (struct switch_ring){
        .cpu = cpu, .mapping_bytes = (1 + data_pages) * page_bytes, .was_off_cpu = true};
    ring->descriptor = open_event(ring, tid);
    if (ring->descriptor < 0)
        return false;
    ring->mapping =
        mmap(NULL, ring->mapping_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
    if (ring->mapping != MAP_FAILED)
        return true;
    /* EPERM here is the limit on locked memory, not a refusal of perf itself. */
    int cause = errno == EPERM ? ENOMEM : errno;
    close(ring->descriptor);
    errno = cause;
    return false;
}

void switch_ring_close(struct switch_ring *ring)
{
    munmap(ring->mapping, ring->mapping_bytes);
    close(ring->descriptor);
}

bool switch_ring_is_filling(const struct switch_ring *ring)
{
    const struct perf_event_mmap_page *control = ring->mapping;
    return perf_ring_head(control) - control->data_tail > control->data_size / 32;
}

bool switch_ring_stood_still(struct switch_ring *ring)
{
    const struct perf_event_mmap_page *control = ring->mapping;
    uint64_t head = perf_ring_head(control);
    if (head == ring->seen_head)
        return ring->was_off_cpu;
    ring->seen_head = head;
    struct perf_event_header last;
    const size_t switch_bytes = sizeof last + sizeof(struct record_origin);
    perf_ring_copy(control, head - switch_bytes, &last, sizeof last);
    ring->was_off_cpu = last.type == PERF_RECORD_SWITCH && last.size == switch_bytes &&
                        (last.misc & PERF_RECORD_MISC_SWITCH_OUT);
    return false;
}

static void translate(struct ring_record *record, const struct record_origin *origin,
                      const struct source_context *context)
{
    struct activity activity = {.pid = origin->pid, .tid = origin->tid, .time_ns = origin->time_ns};
    uint16_t flags = record->header.misc;
    switch (record->header.type) {
    case PERF_RECORD_SWITCH:
        activity.kind = !(flags & PERF_RECORD_MISC_SWITCH_OUT)        ? ACTIVITY_ON_CPU
                        : flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? ACTIVITY_PREEMPTED
                                                                      : ACTIVITY_OFF_CPU;
        break;
    case PERF_RECORD_FORK:
        activity.pid = record->task.pid;
        activity.tid = record->task.tid;
        activity.kind =
            activity.pid == activity.tid ? ACTIVITY_PROCESS_START : ACTIVITY_THREAD_START;
        activity.start.parent_pid = record->task.parent_pid;
        activity.start.creator_tid = record->task.parent_tid;
        break;
    case PERF_RECORD_EXIT:
        activity.kind = ACTIVITY_THREAD_END;
        activity.pid = record->task.pid;
        activity.tid = record->task.tid;
        break;
    case PERF_RECORD_COMM:
        activity.kind = flags & PERF_RECORD_MISC_COMM_EXEC ? ACTIVITY_EXEC : ACTIVITY_THREAD_NAME;
        activity.pid = record->comm.pid;
        activity.tid = record->comm.tid;
        record->comm.name[sizeof record->comm.name - 1] = '\0';
        activity.text = record->comm.name;
        break;
    case PERF_RECORD_LOST:
        recorder_note(context->recorder, &(struct note){.kind = NOTE_DROPPED,
                                                        .time_ns = origin->time_ns,
                                                        .value = (int64_t)record->lost.count,
                                                        .text = "context switches"});
        return;
    default:
        return;
    }
    context->activity.emit(context->activity.context, &activity);
}

void switch_ring_drain(struct switch_ring *ring, struct source_context *context)
{
    struct perf_event_mmap_page *control = ring->mapping;
    uint64_t start = control->data_tail;
    uint64_t head = perf_ring_head(control);
    struct ring_record record = {0};
    for (uint64_t at = start; at < head; at += record.header.size) {
        struct record_origin origin;
        perf_ring_copy(control, at, &record.header, sizeof record.header);
        if (record.header.size < sizeof record.header + sizeof origin)
            break;
        if (record.header.size > sizeof record)
            continue;
        perf_ring_copy(control, at, &record, record.header.size);
        memcpy(&origin, (char *)&record + record.header.size - sizeof origin, sizeof origin);
        ring->latest_ns = origin.time_ns;
        translate(&record, &origin, context);
    }
    perf_ring_release(control, head);

    /* The kernel owns up to a loss only with its next record, which may be too late to act on. */
    if (perf_ring_head(control) - start + 2 * sizeof record < control->data_size)
        return;
    context->threads_need_reading = true;
    context->activity.emit(context->activity.context,
                           &(struct activity){.kind = ACTIVITY_SWITCHES_LOST,
                                              .time_ns = ring->latest_ns,
                                              .until_ns = os_clock_ns()});
}
