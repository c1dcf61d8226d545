/* The system and cgroup sources, on made-up trees of /proc and /sys that change between ticks. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sources/system/system.h"
#include "support/linux/sysroot.h"
#include "support/unit.h"
#include "timeline/metrics.h"
#include "timeline/tape.h"

#define V2_MOUNT "35 24 0:30 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
#define GROUP "sys/fs/cgroup/"
#define RUNNING "7 (app) S 1 7 7 0 -1 4194304 0"

static struct {
    struct tape *tape;
    struct source_context context;
    const struct source *source;
    void *state;
    int64_t now_ns;
    struct played played;
} rig;

static int set_up(void **state)
{
    (void)state;
    memset(&rig, 0, sizeof rig);
    rig.tape = tape_create();
    rig.context =
        (struct source_context){.recorder = rig.tape->recorder, .sample_period_ns = 10 * MS};
    return sysroot_create();
}

static int tear_down(void **state)
{
    (void)state;
    played_free(&rig.played);
    tape_destroy(rig.tape);
    return sysroot_remove("");
}

static void begin(const struct source *source)
{
    rig.source = source;
    rig.state = source->open(&rig.context, NULL);
    assert_non_null(rig.state);
    if (source->watch) {
        source->watch(rig.state, 7, 0);
        source->watch(rig.state, 8, 0);
    }
}

/* Every lane falls due. */
static void tick(void)
{
    rig.now_ns += NS_PER_S;
    rig.source->sample(rig.state, &(struct tick){.now_ns = rig.now_ns, .sample = true});
}

static void end(void)
{
    rig.source->close(rig.state);
    recorder_flush(rig.tape->recorder, rig.now_ns, 0, true);
    rig.played = tape_play(rig.tape);
}

/* The values of a metric, such as "1 2 | 5 ", where a bar begins another track. */
static const char *values_of(enum metric metric, const char *instance)
{
    static char text[256];
    int length = 0;
    for (size_t i = 0; i < rig.played.definitions.count; i++) {
        const struct definition *found = rig.played.definitions.items[i];
        if (found->kind != DEFINITION_TRACK || metric_from_name(found->track.name) != metric ||
            strcmp(found->track.instance, instance) != 0)
            continue;
        length += snprintf(text + length, sizeof text - length, "%s", length ? "| " : "");
        for (size_t j = 0; j < rig.played.samples.count; j++)
            if (rig.played.samples.items[j].track == found->id)
                length += snprintf(text + length, sizeof text - length, "%" PRId64 " ",
                                   rig.played.samples.items[j].value);
    }
    text[length] = '\0';
    return text;
}

static const char *why_unavailable(const char *what)
{
    for (size_t i = 0; i < rig.played.definitions.count; i++) {
        const struct definition *found = rig.played.definitions.items[i];
        if (found->kind == DEFINITION_UNAVAILABLE && strcmp(found->unavailable.what, what) == 0) {
            assert_true(*found->unavailable.fix);
            return found->unavailable.why;
        }
    }
    return "";
}

static void cpus_come_and_go(void **state)
{
    (void)state;
    sysroot_put("proc/stat", "cpu  3 0 0 9\ncpu0 1 0 0 9\ncpu1 2 0 0 9\nintr 1\n");
    sysroot_put("proc/meminfo", "MemTotal: 10 kB\nMemFree: 1 kB\nMemAvailable: 6 kB\n");
    begin(&system_source);
    tick();
    sysroot_put("proc/stat", "cpu  4 0 0 9\ncpu0 2 0 0 9\n");
    tick();
    sysroot_put("proc/stat", "cpu  6 0 0 9\ncpu0 2 0 0 9\ncpu1 3 0 0 9\ncpu9 1 0 0 0\n");
    tick();
    end();
    assert_string_equal(values_of(METRIC_CPU_TIME, ""), "30000000 40000000 60000000 ");
    assert_string_equal(values_of(METRIC_CPU_TIME, "1"), "20000000 | 30000000 ");
    assert_string_equal(values_of(METRIC_CPU_TIME, "9"), "10000000 ");
    assert_string_equal(values_of(METRIC_CPU_TIME, "5"), "");
    assert_string_equal(values_of(METRIC_MEMORY_USED, ""), "4096 4096 4096 ");
    assert_int_equal(rig.played.definitions.items[0]->track.resolution_ns, 200 * MS);
    assert_int_equal(rig.played.definitions.items[0]->track.step_ns, 10 * MS);
}

static void a_thousand_cpus_are_read_on_a_slower_lane(void **state)
{
    (void)state;
    static char text[64 * 1024] = "cpu  1 0 0 0\n";
    for (size_t i = 0, length = strlen(text); i < 1000; i++)
        length += snprintf(text + length, sizeof text - length,
                           "cpu%zu %zu 0 0 12345678 0 0 0 0 0 0\n", i, i);
    sysroot_put("proc/stat", text);
    begin(&system_source);
    tick();
    end();
    assert_int_equal(rig.played.samples.count, 1001);
    assert_string_equal(values_of(METRIC_CPU_TIME, "999"), "9990000000 ");
    assert_int_equal(rig.played.definitions.items[0]->track.resolution_ns, NS_PER_S);
}

#define DISK(name, sectors) "8 0 " name " 1 1 " #sectors " 1 1 1 0 1 0 0 0\n"
#define STACKED(sectors) DISK("sda1", sectors) DISK("dm-0", sectors) DISK("nvme0n1", sectors)

static void each_disk_byte_counts_once(void **state)
{
    (void)state;
    sysroot_put("sys/block/sda/device/model", "");
    sysroot_put("sys/block/sdb/device/model", "");
    sysroot_put("sys/block/dm-0/size", "");
    sysroot_put("sys/block/nvme0n1/device/iopolicy", "");
    sysroot_put("proc/diskstats", DISK("sda", 100) STACKED(100));
    begin(&system_source);
    tick();
    sysroot_put("proc/diskstats", DISK("sdb", 5000) DISK("sda", 101) STACKED(101));
    tick();
    sysroot_put("proc/diskstats", DISK("sdb", 5002) STACKED(102));
    tick();
    sysroot_put("proc/diskstats", DISK("sda", 900) DISK("sdb", 7));
    tick();
    end();
    assert_string_equal(values_of(METRIC_DISK_READ, ""), "0 512 1536 1536 ");
    assert_string_equal(values_of(METRIC_DISK_WRITE, ""), "0 0 0 0 ");
}

#define LINK(name, bytes) " " name ": " #bytes " 1 0 0 0 0 0 0 2" #bytes " 1 0 0 0 0 0 0\n"

static void virtual_interfaces_count_only_where_there_is_no_hardware(void **state)
{
    (void)state;
    sysroot_put("sys/class/net/eno1/device/vendor", "");
    sysroot_put("proc/net/dev", LINK("lo", 10) LINK("veth", 10));
    begin(&system_source);
    tick();
    sysroot_put("proc/net/dev", LINK("lo", 20) LINK("veth", 13));
    tick();
    sysroot_put("proc/net/dev", LINK("lo", 30) LINK("veth", 13) LINK("eno1", 50));
    tick();
    sysroot_put("proc/net/dev", LINK("lo", 40) LINK("veth", 18) LINK("eno1", 55));
    tick();
    end();
    assert_string_equal(values_of(METRIC_NET_RX, ""), "0 3 3 8 ");
    assert_string_equal(values_of(METRIC_NET_TX, ""), "0 3 3 8 ");
}

static void count_working(void *context, const struct probe_result *result)
{
    assert_true(*result->detail && (result->works || result->fix));
    *(int *)context += result->works;
}

static void what_cannot_be_read_is_unavailable_and_not_zero(void **state)
{
    (void)state;
    sysroot_put("proc/meminfo", "MemTotal: 10 kB\n");
    sysroot_put("proc/diskstats", DISK("loop0", 1));
    sysroot_put("proc/net/dev", LINK("lo", 1));
    begin(&system_source);
    tick();
    end();
    assert_int_equal(rig.played.samples.count, 0);
    assert_string_equal(why_unavailable("system CPU"),
                        "cannot read /proc/stat: No such file or directory");
    assert_non_null(strstr(why_unavailable("system memory"), "MemAvailable"));
    assert_non_null(strstr(why_unavailable("system disk I/O"), "no disk"));
    assert_non_null(strstr(why_unavailable("system network I/O"), "loopback"));
    int working = 0;
    sysroot_put("proc/stat", "cpu  1 1 1 1\n");
    system_source.probe(&(struct probe_sink){count_working, &working});
    cgroup_source.probe(&(struct probe_sink){count_working, &working});
    assert_int_equal(working, 1);
}

static void put_pod(void)
{
    sysroot_put("proc/self/mountinfo", V2_MOUNT);
    sysroot_put("proc/7/cgroup", "0::/pod/app\n");
    sysroot_put("proc/7/stat", RUNNING);
    sysroot_put(GROUP "pod/cpu.max", "25000 50000\n");
    sysroot_put(GROUP "pod/cpu.stat",
                "usage_usec 9\nnr_periods 8\nnr_throttled 7\nthrottled_usec 6\n");
    sysroot_put(GROUP "pod/memory.max", "max\n");
    sysroot_put(GROUP "pod/memory.current", "5000\n");
    sysroot_put(GROUP "pod/app/cpu.max", "200000 100000\n");
    sysroot_put(GROUP "pod/app/cpu.stat",
                "usage_usec 4\nnr_periods 3\nnr_throttled 2\nthrottled_usec 1\n");
    sysroot_put(GROUP "pod/app/memory.max", "1024\n");
    sysroot_put(GROUP "pod/app/memory.current", "600\n");
    sysroot_put(GROUP "pod/app/memory.stat", "anon 500\ninactive_file 88\n");
}

static void the_tightest_limit_is_followed_as_it_changes(void **state)
{
    (void)state;
    put_pod();
    begin(&cgroup_source);
    tick();
    sysroot_put(GROUP "pod/cpu.max", "max 50000\n");
    sysroot_put(GROUP "pod/memory.max", "1000\n");
    tick();
    sysroot_put(GROUP "pod/app/cpu.max", "max 100000\n");
    tick();
    end();
    assert_string_equal(values_of(METRIC_CPU_LIMIT, ""), "500 | 2000 ");
    assert_string_equal(values_of(METRIC_CPU_PERIODS, ""), "8 | 3 ");
    assert_string_equal(values_of(METRIC_THROTTLED_PERIODS, ""), "7 | 2 ");
    assert_string_equal(values_of(METRIC_THROTTLED_TIME, ""), "6000 | 1000 ");
    assert_string_equal(values_of(METRIC_CPU_TIME, ""), "9000 | 4000 4000 ");
    assert_string_equal(values_of(METRIC_MEMORY_TOTAL, ""), "1024 | 1000 1000 ");
    assert_string_equal(values_of(METRIC_MEMORY_USED, ""), "512 | 5000 5000 ");
}

static void a_target_that_moves_is_followed_but_not_one_that_ends(void **state)
{
    (void)state;
    put_pod();
    sysroot_put(GROUP "cpu.stat", "usage_usec 100\n");
    sysroot_put("proc/7/cgroup", "0::/\n");
    begin(&cgroup_source);
    tick();
    sysroot_put("proc/7/cgroup", "0::/pod/app\n");
    tick();
    sysroot_put("proc/7/cgroup", "0::/\n");
    sysroot_put("proc/7/stat", "7 (app) Z 1 7 7 0 -1 4227084 0");
    tick();
    end();
    assert_string_equal(values_of(METRIC_CPU_TIME, ""), "100000 | 9000 9000 ");
    assert_string_equal(values_of(METRIC_MEMORY_TOTAL, ""), "1024 1024 ");
    assert_string_equal(why_unavailable("cgroup memory"), "");
}

static void a_version_1_container_sees_its_own_group_at_the_mount(void **state)
{
    (void)state;
    sysroot_put("proc/7/cgroup", "3:memory:/docker/1\n2:cpuacct:/docker/1\n1:cpu:/docker/1\n");
    sysroot_put("proc/self/mountinfo",
                "1 0 0:1 /docker/1 /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n"
                "2 0 0:2 /docker/1 /sys/fs/cgroup/cpuacct ro - cgroup cgroup rw,cpuacct\n"
                "3 0 0:3 /docker/1 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    sysroot_put(GROUP "cpu/cpu.cfs_quota_us", "150000\n");
    sysroot_put(GROUP "cpu/cpu.cfs_period_us", "100000\n");
    sysroot_put(GROUP "cpu/cpu.stat", "nr_periods 3\nnr_throttled 2\nthrottled_time 11\n");
    sysroot_put(GROUP "cpuacct/cpuacct.usage", "77\n");
    sysroot_put(GROUP "memory/memory.limit_in_bytes", "9223372036854771712\n");
    sysroot_put(GROUP "memory/memory.usage_in_bytes", "600\n");
    sysroot_put(GROUP "memory/memory.stat",
                "hierarchical_memory_limit 4096\ntotal_inactive_file 100\n");
    begin(&cgroup_source);
    tick();
    end();
    assert_string_equal(values_of(METRIC_CPU_LIMIT, ""), "1500 ");
    assert_string_equal(values_of(METRIC_THROTTLED_TIME, ""), "11 ");
    assert_string_equal(values_of(METRIC_CPU_TIME, ""), "77 ");
    assert_string_equal(values_of(METRIC_MEMORY_TOTAL, ""), "4096 ");
    assert_string_equal(values_of(METRIC_MEMORY_USED, ""), "500 ");
}

static void put_quota_without_accounting(void)
{
    sysroot_put("proc/7/stat", RUNNING);
    sysroot_put("proc/7/cgroup", "2:cpuacct:/\n1:cpu:/job\n");
    sysroot_put("proc/self/mountinfo",
                "1 0 0:1 / /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n"
                "2 0 0:2 / /sys/fs/cgroup/cpuacct ro - cgroup cgroup rw,cpuacct\n");
    sysroot_put(GROUP "cpu/job/cpu.cfs_quota_us", "50000\n");
    sysroot_put(GROUP "cpu/job/cpu.cfs_period_us", "100000\n");
    sysroot_put(GROUP "cpu/job/cpu.stat", "nr_periods 3\nnr_throttled 2\nthrottled_time 11\n");
    sysroot_put(GROUP "cpuacct/job/cpuacct.usage", "77\n");
}

static void a_target_seen_between_joining_cpu_and_cpuacct_lacks_nothing(void **state)
{
    (void)state;
    put_quota_without_accounting();
    begin(&cgroup_source);
    tick();
    sysroot_put("proc/7/cgroup", "2:cpuacct:/job\n1:cpu:/job\n");
    for (int i = 0; i < 8; i++)
        tick();
    end();
    assert_string_equal(why_unavailable("cgroup CPU time"), "");
    assert_non_null(strstr(values_of(METRIC_CPU_TIME, ""), "77 "));
}

static void a_target_that_never_joins_cpuacct_lacks_its_groups_cpu_time(void **state)
{
    (void)state;
    put_quota_without_accounting();
    begin(&cgroup_source);
    for (int i = 0; i < 8; i++)
        tick();
    end();
    assert_non_null(strstr(why_unavailable("cgroup CPU time"), "does not count"));
}

static void the_tracks_of_a_removed_group_end(void **state)
{
    (void)state;
    put_quota_without_accounting();
    begin(&cgroup_source);
    tick();
    sysroot_put(GROUP "cpu/job/cpu.stat", "");
    tick();
    sysroot_put(GROUP "cpu/job/cpu.cfs_quota_us", "");
    tick();
    sysroot_put(GROUP "cpu/job/cpu.cfs_quota_us", "50000\n");
    sysroot_put(GROUP "cpu/job/cpu.stat", "nr_periods 1\nnr_throttled 1\nthrottled_time 5\n");
    tick();
    end();
    assert_string_equal(values_of(METRIC_THROTTLED_TIME, ""), "11 | 5 ");
    assert_string_equal(values_of(METRIC_CPU_LIMIT, ""), "500 500 | 500 ");
}

static void a_group_out_of_sight_is_unavailable(void **state)
{
    (void)state;
    put_pod();
    sysroot_put("proc/7/cgroup", "0::/../elsewhere\n");
    begin(&cgroup_source);
    tick();
    end();
    assert_int_equal(rig.played.samples.count, 0);
    assert_non_null(strstr(why_unavailable("cgroup CPU"), "no mounted cgroup"));
    assert_non_null(strstr(why_unavailable("cgroup memory"), "no mounted cgroup"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cpus_come_and_go),
        TEST(a_thousand_cpus_are_read_on_a_slower_lane),
        TEST(each_disk_byte_counts_once),
        TEST(virtual_interfaces_count_only_where_there_is_no_hardware),
        TEST(what_cannot_be_read_is_unavailable_and_not_zero),
        TEST(the_tightest_limit_is_followed_as_it_changes),
        TEST(a_target_that_moves_is_followed_but_not_one_that_ends),
        TEST(a_version_1_container_sees_its_own_group_at_the_mount),
        TEST(a_target_seen_between_joining_cpu_and_cpuacct_lacks_nothing),
        TEST(a_target_that_never_joins_cpuacct_lacks_its_groups_cpu_time),
        TEST(the_tracks_of_a_removed_group_end),
        TEST(a_group_out_of_sight_is_unavailable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
