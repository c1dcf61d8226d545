#include "formats/cgroup.h"
#include "formats/container.h"
#include "support/unit.h"

#define UNIFIED(root, mount)                                                                       \
    "35 24 0:30 " root " " mount " rw,nosuid shared:9 - cgroup2 cgroup2 rw\n"

static void assert_place(const char *membership, const char *mounts, const char *controller,
                         int version, const char *folder)
{
    struct cgroup_place place;
    assert_true(cgroup_locate(membership, mounts, controller, &place));
    assert_int_equal(place.version, version);
    assert_string_equal(place.folder, folder);
}

static void groups_are_found_on_hosts_and_in_containers(void **state)
{
    (void)state;
    assert_place("0::/a.slice/b:c\n", UNIFIED("/", "/cg"), "cpu", 2, "/cg/a.slice/b:c");
    assert_place("0::/\n", UNIFIED("/", "/c\\040g"), "memory", 2, "/c g");
    assert_place("0::/pod/app\n", UNIFIED("/pod", "/cg"), "cpu", 2, "/cg/app");
    assert_place("0::/pod/app\n", UNIFIED("/pod", "/near") UNIFIED("/", "/cg"), "cpu", 2,
                 "/cg/pod/app");
    assert_place("0::/pod/app\n", UNIFIED("/", "/cg") UNIFIED("/pod", "/cg"), "cpu", 2, "/cg/app");

    const char *hybrid = "3:cpuset:/s\n2:cpu,cpuacct:/docker/1\n1:name=systemd:/n\n0::/u\n";
    const char *mounts =
        "39 36 0:35 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        "40 36 0:36 /docker/1 /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" UNIFIED(
            "/", "/cg/unified");
    assert_place(hybrid, mounts, "cpu", 1, "/cg/cpu,cpuacct");
    assert_place(hybrid, mounts, "cpuacct", 1, "/cg/cpu,cpuacct");
    assert_place(hybrid, mounts, "memory", 2, "/cg/unified/u");
}

static void a_group_that_no_mount_shows_is_not_guessed(void **state)
{
    (void)state;
    struct cgroup_place place;
    assert_false(cgroup_locate("0::/../other\n", UNIFIED("/", "/cg"), "cpu", &place));
    assert_false(cgroup_locate("0::/\n", UNIFIED("/../..", "/cg"), "cpu", &place));
    assert_false(cgroup_locate("0::/pod2\n", UNIFIED("/pod", "/cg"), "cpu", &place));
    assert_false(cgroup_locate("1:cpu:/\n0::/\n", UNIFIED("/", "/cg"), "cpu", &place));
    assert_false(cgroup_locate("0::/\n", "1 2 3\n\n1 2 3 / /cg - ", "cpu", &place));
    assert_false(cgroup_locate("0:\n0", UNIFIED("/", "/cg"), "cpu", &place));
}

static int64_t limit_of(const char *text)
{
    return cgroup_parse_limit(&text);
}

static void limits_are_read_in_both_versions(void **state)
{
    (void)state;
    assert_int_equal(limit_of("max 100000\n"), CGROUP_NO_LIMIT);
    assert_int_equal(limit_of("-1\n"), CGROUP_NO_LIMIT);
    assert_int_equal(limit_of("9223372036854771712\n"), CGROUP_NO_LIMIT);
    assert_int_equal(limit_of("18446744073709551615\n"), CGROUP_NO_LIMIT);
    assert_int_equal(limit_of("1073741824\n"), 1 << 30);
    assert_int_equal(limit_of(""), UNKNOWN);
    assert_int_equal(cgroup_millicores(150000, 100000), 1500);
    assert_int_equal(cgroup_millicores(150000, 0), UNKNOWN);
}

static void counters_are_read_in_both_versions(void **state)
{
    (void)state;
    struct cgroup_cpu_stat stat =
        cgroup_parse_cpu_stat("usage_usec 70\nuser_usec 60\nsystem_usec 10\nnr_periods "
                              "9\nnr_throttled 4\nthrottled_usec 5\n");
    assert_memory_equal(&stat, (&(struct cgroup_cpu_stat){70000, 9, 4, 5000}), sizeof stat);
    stat = cgroup_parse_cpu_stat("nr_periods 9\nnr_throttled 4\nthrottled_time 5\nnr_bursts 0\n");
    assert_memory_equal(&stat, (&(struct cgroup_cpu_stat){UNKNOWN, 9, 4, 5}), sizeof stat);
    assert_int_equal(cgroup_memory_used(100, "anon 60\ninactive_file 30\n"), 70);
    assert_int_equal(cgroup_memory_used(100, "inactive_file 1\ntotal_inactive_file 30\n"), 70);
    assert_int_equal(cgroup_memory_used(100, "inactive_file 101\n"), 100);
    assert_int_equal(cgroup_memory_used(UNKNOWN, "inactive_file 0\n"), UNKNOWN);
    assert_false(cgroup_task_is_leaving("9 (a) b) S 1 9 9 0 -1 4194304 91 0"));
    assert_true(cgroup_task_is_leaving("9 (a) Z 1 9 9 0 -1 4227084 91 0"));
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "1b2c3d4e-0000-4111-8222-333344445555"
#define UID_IN_UNIT "1b2c3d4e_0000_4111_8222_333344445555"

static void containers_are_told_from_each_runtimes_paths(void **state)
{
    (void)state;
    static const struct {
        const char *membership, *id, *pod_uid, *unit;
    } cases[] = {
        {"0::/system.slice/docker-" ID ".scope\n", ID, "", ""},
        {"3:cpu,cpuacct:/docker/" ID "\n0::/\n", ID, "", ""},
        {"0::/machine.slice/libpod-" ID ".scope/container", ID, "", ""},
        {"0::/machine.slice/libpod-conmon-" ID ".scope\n", "", "", ""},
        {"0::/kubepods/burstable/pod" UID "/" ID "\n", ID, UID, ""},
        {"0::/../../kubepods-pod" UID_IN_UNIT ".slice/crio-" ID ".scope\n", ID, UID, ""},
        {"1:cpu:/k.service/kubepods-pod" UID_IN_UNIT ".slice:cri-containerd:" ID "\n", ID, UID,
         "k.service"},
        {"0::/user.slice/user@0.service/app.slice/scorer@1.service\n", "", "", "scorer@1.service"},
        {"0::/a" ID "/pod/.service/\"x\".service\n", "", "", ""},
        {"garbage\n:\n::", "", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct container_facts facts = {0};
        container_read_cgroups(&facts, cases[i].membership);
        assert_string_equal(facts.id, cases[i].id);
        assert_string_equal(facts.pod_uid, cases[i].pod_uid);
        assert_string_equal(facts.unit, cases[i].unit);
    }
}

static void a_pods_names_are_taken_only_if_they_are_names(void **state)
{
    (void)state;
    struct container_facts facts = {.pod_uid = UID};
    container_read_hostname(&facts, "a\"} b\n");
    container_read_resolver(&facts, "search example.org\n");
    assert_false(container_read_mount(&facts, "1 2 8:1 /pods/" UID "/etc-hosts /etc/hosts rw"));
    assert_false(*facts.pod || *facts.pod_namespace || *facts.name);
    container_read_hostname(&facts, "api-0\n");
    container_read_resolver(&facts, "options ndots:5\nsearch shop.svc.cluster.local x\n");
    assert_true(container_read_mount(&facts, "1 2 8:1 /pods/" UID "/containers/app/9f /dev/t rw"));
    assert_string_equal(facts.pod, "api-0");
    assert_string_equal(facts.pod_namespace, "shop");
    assert_string_equal(facts.name, "app");
}

static void a_cgroup_rule_matches_whole_parts(void **state)
{
    (void)state;
    const char *membership = "2:cpu:/\n0::/system.slice/api.service/docker-" ID ".scope\n";
    static const char *const hits[] = {
        "/system.slice", "/system.slice/api.service/",  "/",
        "api.service",   "/sys/fs/cgroup/system.slice", "0123456789ab"};
    static const char *const misses[] = {"/api.service", "api", "pi.service", "/system", "0123",
                                         "cpu",          ""};
    for (size_t i = 0; i < COUNT_OF(hits); i++)
        assert_true(container_is_in_cgroup(membership, hits[i]));
    for (size_t i = 0; i < COUNT_OF(misses); i++)
        assert_false(container_is_in_cgroup(membership, misses[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_are_found_on_hosts_and_in_containers),
        cmocka_unit_test(a_group_that_no_mount_shows_is_not_guessed),
        cmocka_unit_test(limits_are_read_in_both_versions),
        cmocka_unit_test(counters_are_read_in_both_versions),
        cmocka_unit_test(containers_are_told_from_each_runtimes_paths),
        cmocka_unit_test(a_pods_names_are_taken_only_if_they_are_names),
        cmocka_unit_test(a_cgroup_rule_matches_whole_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
