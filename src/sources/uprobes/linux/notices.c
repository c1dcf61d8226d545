#include "sources/uprobes/linux/notices.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "sources/linux/perf_ring.h"
#include "sources/uprobes/linux/runtime_files.h"

#define RING_BYTES ((size_t)128 * 1024)

/* As perf_event_open(2) lays them out. Each ends with its time. */
struct ring_record {
    struct perf_event_header header;
    union {
        struct {
            int32_t pid, parent_pid, tid, parent_tid;
        } task;
        struct {
            int32_t pid, tid;
            uint64_t address, size, offset;
            char path[PATH_MAX + 16];
        } mapping; /* a new name starts with the same two ids */
    };
};

static size_t mapping_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE) + RING_BYTES;
}

static bool open_ring(struct notices *notices, int cpu, int epoll)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .mmap = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    if (!ARRAY_RESERVE(notices->rings, notices->rings.count + 1))
        return false;
    int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return errno == ENODEV; /* an offline CPU */
    void *mapping = mmap(NULL, mapping_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    notices->rings.items[notices->rings.count++] = (struct notice_ring){event, mapping};
    return mapping != MAP_FAILED &&
           !epoll_ctl(epoll, EPOLL_CTL_ADD, event, &(struct epoll_event){.events = EPOLLIN});
}

bool notices_open(struct notices *notices, int epoll, struct error *error)
{
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = 0; cpu < cpus; cpu++) {
        if (!open_ring(notices, cpu, epoll)) {
            int cause = errno;
            error_set(error, "inference events need perf for the whole system: %s",
                      strerror(cause));
            errno = cause;
            return false;
        }
    }
    return true;
}

void notices_close(struct notices *notices)
{
    for (size_t i = 0; i < notices->rings.count; i++) {
        if (notices->rings.items[i].mapping != MAP_FAILED)
            munmap(notices->rings.items[i].mapping, mapping_bytes());
        close(notices->rings.items[i].descriptor);
    }
    free(notices->rings.items);
    free(notices->pending.items);
    *notices = (struct notices){0};
}

/* False for a record that is of no use. */
static bool understand(const struct ring_record *record, struct notice *notice)
{
    switch (record->header.type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        notice->kind = record->header.type == PERF_RECORD_FORK ? NOTICE_START : NOTICE_END;
        notice->pid = record->task.pid;
        notice->tid = record->task.tid;
        notice->parent_pid = record->task.parent_pid;
        notice->parent_tid = record->task.parent_tid;
        return notice->pid > 0;
    case PERF_RECORD_COMM:
        notice->kind = NOTICE_EXEC;
        notice->pid = record->mapping.pid;
        return notice->pid > 0 && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC);
    case PERF_RECORD_MMAP:
        notice->kind = NOTICE_RUNTIME;
        notice->pid = record->mapping.pid;
        return notice->pid > 0 && is_runtime_path(record->mapping.path);
    default:
        notice->kind = NOTICE_LOST;
        return record->header.type == PERF_RECORD_LOST;
    }
}

static void insert(struct notices *notices, const struct notice *notice)
{
    if (!ARRAY_RESERVE(notices->pending, notices->pending.count + 1))
        return;
    struct notice *items = notices->pending.items;
    size_t at = notices->pending.count++;
    for (; at > 0 && items[at - 1].time_ns > notice->time_ns; at--)
        items[at] = items[at - 1];
    items[at] = *notice;
}

void notices_read(struct notices *notices)
{
    for (size_t i = 0; i < notices->rings.count; i++) {
        struct perf_event_mmap_page *control = notices->rings.items[i].mapping;
        uint64_t head = perf_ring_head(control);
        struct ring_record record;
        for (uint64_t at = control->data_tail; at < head; at += record.header.size) {
            struct notice notice = {0};
            perf_ring_copy(control, at, &record.header, sizeof record.header);
            if (record.header.size > sizeof record)
                continue;
            perf_ring_copy(control, at, &record, record.header.size);
            perf_ring_copy(control, at + record.header.size - 8, &notice.time_ns, 8);
            if (understand(&record, &notice))
                insert(notices, &notice);
        }
        perf_ring_release(control, head);
    }
}

void notices_forget(struct notices *notices, size_t count)
{
    notices->pending.count -= count;
    if (count)
        memmove(notices->pending.items, notices->pending.items + count,
                notices->pending.count * sizeof *notices->pending.items);
}
