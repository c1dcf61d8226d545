/* The target's control group. Use and throttling are those of the ancestor with the tightest
 * limit, since that is the one that they press against. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/scan.h"
#include "os/clock.h"
#include "sources/linux/kernel_file.h"
#include "sources/system/linux/hierarchy.h"
#include "sources/system/linux/whole_file.h"
#include "sources/system/meter.h"
#include "sources/system/system.h"

#define LANE_NS NS_PER_S
/* A launcher such as systemd-run moves the target just after its start, so lanes begin faster. */
#define EARLY_LANE_NS (100 * NS_PER_MS)
#define EARLY_NS NS_PER_S
/* With version 1 a launcher joins cpu and cpuacct in turn, and may be throttled in between. */
#define JOINING_NS (5 * NS_PER_S)
#define NO_LEVEL SIZE_MAX

static const char *const names[] = {
    [CONTROLLER_CPU] = "cgroup CPU", [CONTROLLER_MEMORY] = "cgroup memory"};
static const char mount_fix[] =
    "mount the cgroup file system at /sys/fs/cgroup, and run inferspy in the program's container";

struct watched {
    struct hierarchy hierarchy;
    int64_t limit;
    size_t level;    /* whose files are open */
    int usage, stat; /* descriptors, or -1 */
    uint32_t tracks[METRIC_COUNT];
};

struct cgroup {
    struct recorder *recorder;
    struct lane lane, early_lane;
    int64_t early_until_ns;
    int32_t pid;
    int membership_file; /* -1 once the target has ended */
    struct buffer membership, text;
    struct watched controllers[2];
    bool is_standing;
    /* Version 1 counts CPU time in a controller of its own. */
    bool has_accounting;
    struct cgroup_place accounting;
    int64_t uncounted_since_ns; /* 0 unless there is a quota and no CPU time */
};

static void report_lack(const struct cgroup *cgroup, const char *what, const char *why,
                        const char *fix)
{
    if (cgroup->recorder)
        recorder_unavailable(cgroup->recorder, what, why, fix);
}

static struct reading reading_of(const struct cgroup *cgroup, const struct watched *watched,
                                 int64_t now_ns)
{
    return (struct reading){
        .recorder = cgroup->recorder,
        .scope = SCOPE_CGROUP,
        .source = watched->hierarchy.place.version == 1 ? "cgroup v1" : "cgroup v2",
        .time_ns = now_ns,
        .resolution_ns = cgroup->lane.period_ns,
        .restates = cgroup->lane.was_repaced,
    };
}

/* What can no longer be read ends, or its last value would be exported for ever. */
static void add(const struct reading *reading, struct watched *watched, enum metric metric,
                int64_t value)
{
    if (value == UNKNOWN)
        meter_end(reading, &watched->tracks[metric]);
    else
        meter_add(reading, &watched->tracks[metric], metric, value);
}

static void end_tracks(const struct cgroup *cgroup, struct watched *watched, int64_t now_ns)
{
    struct reading reading = reading_of(cgroup, watched, now_ns);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        meter_end(&reading, &watched->tracks[i]);
}

/* Another group's counters do not continue this one's, so its tracks end. */
static void leave_level(const struct cgroup *cgroup, struct watched *watched, int64_t now_ns)
{
    end_tracks(cgroup, watched, now_ns);
    kernel_file_close(&watched->usage);
    kernel_file_close(&watched->stat);
    watched->level = NO_LEVEL;
}

/* -1 unless cpuacct groups the same tasks as cpu does. */
static int open_accounting(const struct cgroup *cgroup, const struct watched *cpu)
{
    const struct cgroup_place *place = &cpu->hierarchy.place, *other = &cgroup->accounting;
    if (!cgroup->has_accounting ||
        strcmp(place->folder + place->mount_length, other->folder + other->mount_length) != 0)
        return -1;
    int depth = cpu->hierarchy.levels.items[cpu->level].length - (int)place->mount_length;
    return kernel_file_open("%.*s/cpuacct.usage", (int)other->mount_length + depth, other->folder);
}

static void enter_level(const struct cgroup *cgroup, struct watched *watched, size_t level)
{
    const struct hierarchy *hierarchy = &watched->hierarchy;
    bool old = hierarchy->place.version == 1;
    watched->level = level;
    if (hierarchy->controller == CONTROLLER_CPU) {
        watched->stat = hierarchy_open_file(hierarchy, level, "cpu.stat");
        watched->usage = old ? open_accounting(cgroup, watched) : -1;
    } else {
        watched->stat = hierarchy_open_file(hierarchy, level, "memory.stat");
        watched->usage =
            hierarchy_open_file(hierarchy, level, old ? "memory.usage_in_bytes" : "memory.current");
    }
}

static const char *read_stat(struct cgroup *cgroup, const struct watched *watched)
{
    const char *text = watched->stat >= 0 ? whole_file_read(watched->stat, &cgroup->text) : NULL;
    return text ? text : "";
}

static void read_cpu(struct cgroup *cgroup, struct watched *cpu, const struct reading *reading)
{
    bool limited = cpu->limit != CGROUP_NO_LIMIT, old = cpu->hierarchy.place.version == 1;
    struct cgroup_cpu_stat stat =
        cgroup_parse_cpu_stat(limited || !old ? read_stat(cgroup, cpu) : "");
    int64_t cpu_ns = old ? hierarchy_read_number(cpu->usage) : stat.cpu_ns;
    add(reading, cpu, METRIC_CPU_TIME, cpu_ns);
    if (!limited || cpu_ns != UNKNOWN)
        cgroup->uncounted_since_ns = 0;
    else if (!cgroup->uncounted_since_ns)
        cgroup->uncounted_since_ns = reading->time_ns;
    if (!limited) {
        for (size_t metric = METRIC_CPU_LIMIT; metric <= METRIC_THROTTLED_TIME; metric++)
            meter_end(reading, &cpu->tracks[metric]);
        return;
    }
    add(reading, cpu, METRIC_CPU_LIMIT, cpu->limit);
    add(reading, cpu, METRIC_CPU_PERIODS, stat.periods);
    add(reading, cpu, METRIC_THROTTLED_PERIODS, stat.throttled_periods);
    add(reading, cpu, METRIC_THROTTLED_TIME, stat.throttled_ns);
    if (stat.throttled_periods == UNKNOWN)
        report_lack(cgroup, "cgroup throttling", "the group's cpu.stat does not give it",
                    mount_fix);
}

static void read_memory(struct cgroup *cgroup, struct watched *memory,
                        const struct reading *reading)
{
    const char *stat = read_stat(cgroup, memory);
    int64_t usage = hierarchy_read_number(memory->usage);
    add(reading, memory, METRIC_MEMORY_USED, cgroup_memory_used(usage, stat));
    /* Version 1 also tells of limits on ancestors that the mount does not show. */
    int64_t inherited = scan_keyed_number(stat, "hierarchical_memory_limit");
    if (inherited != UNKNOWN && inherited < CGROUP_HUGE_LIMIT)
        memory->limit = min_i64(memory->limit, inherited);
    if (memory->limit == CGROUP_NO_LIMIT)
        meter_end(reading, &memory->tracks[METRIC_MEMORY_TOTAL]);
    else
        add(reading, memory, METRIC_MEMORY_TOTAL, memory->limit);
    /* The root group has no such file in version 2: its use is the machine's. */
    if (usage == UNKNOWN &&
        (memory->hierarchy.levels.count > 1 || memory->limit != CGROUP_NO_LIMIT))
        report_lack(cgroup, names[CONTROLLER_MEMORY], "the group does not count its memory",
                    "add memory to the parent group's cgroup.subtree_control");
}

/* False, with the cause in `error`, if the limit cannot be found. */
static bool read_controller(struct cgroup *cgroup, struct watched *watched, int64_t now_ns,
                            struct error *error)
{
    if (!watched->hierarchy.levels.count)
        return error_set(error, "no mounted cgroup file system shows the program's group");
    size_t level;
    watched->limit = hierarchy_tightest_limit(&watched->hierarchy, &level);
    if (watched->limit == UNKNOWN)
        return error_set(error, "cannot read the limits of %s", watched->hierarchy.place.folder);
    if (level != watched->level) {
        leave_level(cgroup, watched, now_ns);
        enter_level(cgroup, watched, level);
    }
    struct reading reading = reading_of(cgroup, watched, now_ns);
    if (watched->hierarchy.controller == CONTROLLER_CPU)
        read_cpu(cgroup, watched, &reading);
    else
        read_memory(cgroup, watched, &reading);
    return true;
}

/* Opens the groups that `membership` names. Those that stay the same keep their tracks. */
static void find_groups(struct cgroup *cgroup, int64_t now_ns)
{
    const char *membership = (const char *)cgroup->membership.bytes;
    int descriptor = kernel_file_open("/proc/self/mountinfo");
    const char *mounts = descriptor >= 0 ? whole_file_read(descriptor, &cgroup->text) : NULL;
    kernel_file_close(&descriptor);
    mounts = mounts ? mounts : "";
    cgroup->has_accounting = cgroup_locate(membership, mounts, "cpuacct", &cgroup->accounting) &&
                             cgroup->accounting.version == 1;
    for (size_t i = 0; i < COUNT_OF(cgroup->controllers); i++) {
        struct watched *watched = &cgroup->controllers[i];
        struct hierarchy found = {0};
        bool same = hierarchy_open(&found, (enum controller)i, membership, mounts) &&
                    strcmp(found.place.folder, watched->hierarchy.place.folder) == 0;
        /* A launcher may join cpuacct after cpu. */
        if (!same || (found.place.version == 1 && watched->usage < 0))
            leave_level(cgroup, watched, now_ns);
        hierarchy_close(&watched->hierarchy);
        watched->hierarchy = found;
    }
}

static bool target_is_leaving(const struct cgroup *cgroup)
{
    char stat[512];
    kernel_file_read_once(stat, sizeof stat, "/proc/%d/stat", cgroup->pid);
    return cgroup_task_is_leaving(stat);
}

/* True if the target is in other groups than before, or is seen for the first time. */
static bool follow_target(struct cgroup *cgroup, int64_t now_ns)
{
    const char *text = cgroup->membership_file >= 0
                           ? whole_file_read(cgroup->membership_file, &cgroup->text)
                           : NULL;
    const char *before = (const char *)cgroup->membership.bytes;
    if (!text || (before && (strcmp(text, before) == 0 || target_is_leaving(cgroup))))
        return false;
    struct buffer spare = cgroup->membership;
    cgroup->membership = cgroup->text;
    cgroup->text = spare;
    find_groups(cgroup, now_ns);
    return true;
}

static bool find_target(struct cgroup *cgroup, int32_t pid, int64_t now_ns, struct error *error)
{
    cgroup->pid = pid;
    cgroup->membership_file = kernel_file_open("/proc/%d/cgroup", pid);
    return follow_target(cgroup, now_ns) || cgroup->membership.bytes ||
           error_set(error, "cannot read /proc/%d/cgroup: %s", pid, strerror(errno));
}

static struct cgroup *cgroup_create(struct error *error)
{
    struct cgroup *cgroup = calloc(1, sizeof *cgroup);
    if (!cgroup) {
        error_no_memory(error);
        return NULL;
    }
    cgroup->membership_file = -1;
    for (size_t i = 0; i < COUNT_OF(cgroup->controllers); i++) {
        cgroup->controllers[i].level = NO_LEVEL;
        cgroup->controllers[i].usage = cgroup->controllers[i].stat = -1;
    }
    return cgroup;
}

static void *cgroup_open(struct source_context *context, struct error *error)
{
    struct cgroup *cgroup = cgroup_create(error);
    if (cgroup) {
        cgroup->recorder = context->recorder;
        cgroup->is_standing = context->options.is_standing;
        cgroup->lane = lane_every(context, LANE_NS);
        cgroup->early_lane = lane_every(context, EARLY_LANE_NS);
    }
    return cgroup;
}

static void cgroup_watch(void *state, int32_t pid, int64_t since_ns)
{
    struct cgroup *cgroup = state;
    struct error error;
    int64_t now_ns = since_ns == UNKNOWN ? os_clock_ns() : since_ns;
    /* A lasting recording's next process takes the place of one that has ended. */
    bool is_vacant = !cgroup->pid || (cgroup->is_standing && cgroup->membership_file < 0);
    if (is_vacant && !find_target(cgroup, pid, now_ns, &error))
        report_lack(cgroup, "cgroup", error.text,
                    "mount /proc, on a kernel that has control groups");
}

static void cgroup_unwatch(void *state, int32_t pid)
{
    struct cgroup *cgroup = state;
    if (pid == cgroup->pid)
        kernel_file_close(&cgroup->membership_file);
}

static void cgroup_sample(void *state, const struct tick *tick)
{
    struct cgroup *cgroup = state;
    if (!cgroup->membership.bytes)
        return;
    if (!cgroup->early_until_ns)
        cgroup->early_until_ns = tick->now_ns + EARLY_NS;
    bool early = tick->now_ns < cgroup->early_until_ns && lane_is_due(&cgroup->early_lane, tick);
    if (!lane_is_due(&cgroup->lane, tick) && !early)
        return;
    follow_target(cgroup, tick->now_ns);
    for (size_t i = 0; i < COUNT_OF(cgroup->controllers); i++) {
        struct watched *watched = &cgroup->controllers[i];
        struct error error;
        if (read_controller(cgroup, watched, tick->now_ns, &error))
            continue;
        end_tracks(cgroup, watched, tick->now_ns);
        /* A group is often removed as soon as its program has ended, which is no fault. */
        if (watched->level == NO_LEVEL || !target_is_leaving(cgroup))
            report_lack(cgroup, names[i], error.text, mount_fix);
    }
    if (cgroup->uncounted_since_ns &&
        (tick->last || tick->now_ns - cgroup->uncounted_since_ns >= JOINING_NS))
        report_lack(cgroup, "cgroup CPU time",
                    "the group that has the quota does not count its CPU time",
                    "with cgroup v1, put the program in a cpuacct group of the same name");
}

static void cgroup_close(void *state)
{
    struct cgroup *cgroup = state;
    if (!cgroup)
        return;
    for (size_t i = 0; i < COUNT_OF(cgroup->controllers); i++) {
        kernel_file_close(&cgroup->controllers[i].usage);
        kernel_file_close(&cgroup->controllers[i].stat);
        hierarchy_close(&cgroup->controllers[i].hierarchy);
    }
    kernel_file_close(&cgroup->membership_file);
    buffer_free(&cgroup->membership);
    buffer_free(&cgroup->text);
    free(cgroup);
}

static void describe_limit(const struct watched *watched, char *out, size_t capacity)
{
    int version = watched->hierarchy.place.version;
    if (watched->limit == CGROUP_NO_LIMIT)
        snprintf(out, capacity, "cgroup v%d, no limit", version);
    else if (watched->hierarchy.controller == CONTROLLER_CPU)
        snprintf(out, capacity, "cgroup v%d, limited to %g cores", version,
                 (double)watched->limit / 1000);
    else
        snprintf(out, capacity, "cgroup v%d, limited to %" PRId64 " MiB", version,
                 watched->limit >> 20);
}

static void cgroup_probe(const struct probe_sink *sink)
{
    struct error detail;
    struct cgroup *cgroup = cgroup_create(&detail);
    bool found = cgroup && find_target(cgroup, getpid(), 0, &detail);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool works = found && read_controller(cgroup, &cgroup->controllers[i], 0, &detail);
        if (works)
            describe_limit(&cgroup->controllers[i], detail.text, sizeof detail.text);
        sink->report(sink->context, &(struct probe_result){names[i], works, detail.text,
                                                           works ? NULL : mount_fix});
    }
    cgroup_close(cgroup);
}

const struct source cgroup_source = {
    .name = "cgroup",
    .probe = cgroup_probe,
    .open = cgroup_open,
    .watch = cgroup_watch,
    .unwatch = cgroup_unwatch,
    .sample = cgroup_sample,
    .close = cgroup_close,
};
