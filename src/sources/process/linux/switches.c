/* Exact thread times from perf's context-switch records, which need no privilege. */
#include "sources/process/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "formats/scan.h"
#include "sources/linux/kernel_file.h"
#include "sources/process/linux/switch_ring.h"

/* By default a user may lock 516 KiB a CPU, so this leaves room for a second profiler. */
#define RING_BYTES ((size_t)256 * 1024)
#define SMALLEST_RING_BYTES ((size_t)16 * 1024)

static const char what[] = "context switches";

struct switches {
    struct source_context *context;
    ARRAY(struct switch_ring) rings;
    bool tried;
};

static void close_rings(struct switches *switches)
{
    while (switches->rings.count)
        switch_ring_close(&switches->rings.items[--switches->rings.count]);
}

/* 0, or errno. */
static int open_rings_of_size(struct switches *switches, int32_t pid, size_t pages)
{
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    if (!ARRAY_RESERVE(switches->rings, (size_t)cpus))
        return ENOMEM;
    for (int cpu = 0; cpu < cpus; cpu++) {
        if (switch_ring_open(&switches->rings.items[switches->rings.count], pid, cpu, pages)) {
            switches->rings.count++;
        } else if (errno != ENODEV) { /* an offline CPU */
            int cause = errno;
            close_rings(switches);
            return cause;
        }
    }
    return switches->rings.count ? 0 : ENODEV;
}

static int open_rings(struct switches *switches, int32_t pid)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    int cause = ENOMEM;
    for (size_t bytes = RING_BYTES;
         cause == ENOMEM && bytes >= SMALLEST_RING_BYTES && bytes >= page_bytes; bytes /= 2)
        cause = open_rings_of_size(switches, pid, bytes / page_bytes);
    return cause;
}

/* Says why the rings could not be had, and returns the fix. */
static const char *explain(int cause, struct error *why)
{
    char text[32];
    const char *level = text;
    kernel_file_read_once(text, sizeof text, "/proc/sys/kernel/perf_event_paranoid");
    int64_t paranoia = scan_number(&level);
    bool denied = cause == EACCES || cause == EPERM;
    if (denied && paranoia > 2) {
        error_set(why, "perf is denied: kernel.perf_event_paranoid is %d", (int)paranoia);
        return "sudo sysctl kernel.perf_event_paranoid=2";
    }
    error_set(why, "perf is %s: %s", denied ? "denied" : "not available", strerror(cause));
    if (cause == ENOMEM)
        return "raise kernel.perf_event_mlock_kb or the limit on locked memory (ulimit -l)";
    if (cause == EMFILE)
        return "raise the limit of open files (ulimit -n)";
    return "allow perf_event_open; in a container, add the capability PERFMON";
}

static void probe(const struct probe_sink *sink)
{
    struct switches switches = {0};
    struct error why = {"exact CPU and waiting time of each thread, from perf"};
    int cause = open_rings(&switches, getpid());
    const char *fix = cause ? explain(cause, &why) : NULL;
    close_rings(&switches);
    free(switches.rings.items);
    sink->report(sink->context, &(struct probe_result){what, !cause, why.text, fix});
}

static void *open_switches(struct source_context *context, struct error *error)
{
    struct switches *switches = calloc(1, sizeof *switches);
    if (switches)
        switches->context = context;
    else
        error_no_memory(error);
    return switches;
}

static void watch(void *state, int32_t pid, int64_t since_ns)
{
    (void)since_ns;
    struct switches *switches = state;
    struct source_context *context = switches->context;
    if (switches->tried)
        return; /* descendants inherit the target's events */
    switches->tried = true;
    int cause = open_rings(switches, pid);
    if (cause) {
        struct error why;
        const char *fix = explain(cause, &why);
        recorder_unavailable(context->recorder, what, why.text, fix);
        return;
    }
    context->has_switches = true;
    context->thread_source = "perf context switches";
}

static void sample(void *state, const struct tick *tick)
{
    struct switches *switches = state;
    bool due = tick->drain;
    for (size_t i = 0; i < switches->rings.count && !due; i++)
        due = switch_ring_is_filling(&switches->rings.items[i]);
    for (size_t i = 0; i < switches->rings.count && due; i++)
        switch_ring_drain(&switches->rings.items[i], switches->context);
}

static bool stood_still(void *state)
{
    struct switches *switches = state;
    bool still = switches->rings.count > 0;
    for (size_t i = 0; i < switches->rings.count; i++)
        still &= switch_ring_stood_still(&switches->rings.items[i]);
    return still;
}

static void close_switches(void *state)
{
    struct switches *switches = state;
    close_rings(switches);
    free(switches->rings.items);
    free(switches);
}

const struct source switches_source = {
    .name = what,
    .probe = probe,
    .open = open_switches,
    .watch = watch,
    .sample = sample,
    .stood_still = stood_still,
    .close = close_switches,
};
