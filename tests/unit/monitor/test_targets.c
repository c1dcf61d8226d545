/* Which processes a name or a path means. */
#include <stdio.h>
#include <string.h>

#include "monitor/targets_match.h"
#include "support/unit.h"

/* `line` is a literal with a NUL between arguments. The pid doubles as the birth. */
#define PROCESS(id, os_name, path, line)                                                           \
    .pid = (id), .birth = (id), .name = (os_name), .program = (path), .arguments = (line),         \
    .arguments_size = sizeof(line)

static const struct candidate machine[] = {
    {PROCESS(30, "worker", "/opt/b/worker", "./worker"), .script_path = ""},
    {PROCESS(20, "worker", "/opt/a/worker", "worker\0--fast"), .script_path = ""},
    {PROCESS(40, "Inference.Servi", "/opt/Inference.Service.Agent", "x"), .script_path = ""},
    {PROCESS(41, "A_stranger_s_lo", "", "/bin/A_stranger_s_long_name"), .script_path = ""},
    {PROCESS(42, "Photo.App.EXE", "C:\\Apps\\Photo.App.EXE", "photo"), .script_path = ""},
    {PROCESS(50, "python", "/usr/bin/python3.11", "python\0-u\0-X\0dev\0src/app.py\0data.py"),
     .script_path = "/srv/src/app.py"},
    {PROCESS(51, "vim", "/usr/bin/vim", "vim\0app.py"), .script_path = ""},
    {PROCESS(52, "python", "/usr/bin/python3.11", "python\0-c\0app.py"), .script_path = ""},
    {PROCESS(53, "node", "/usr/bin/node", "node\0-r\0pre.js\0server.js"), .script_path = ""},
    {PROCESS(54, "java", "/jdk/java", "java\0-Xmx1g\0-cp\0lib.jar\0-jar\0x.jar"),
     .script_path = ""},
    {PROCESS(55, "dotnet", "/usr/bin/dotnet", "dotnet\0exec\0Shop.Api.dll"), .script_path = ""},
    {PROCESS(56, "python3", "/usr/bin/python3.11", "python3\0-m\0uvicorn"), .script_path = ""},
    {PROCESS(57, "tail", "/bin/tail", "following /var/worker"), .script_path = ""},
    {PROCESS(10, "sudo", "/usr/bin/sudo", "sudo\0inferspy\0attach\0sudo"), .script_path = "",
     .is_ancestor = true},
    {PROCESS(9, "bash", "/bin/bash", "bash\0-c\0inferspy attach bash"), .script_path = "",
     .is_ancestor = true},
    {PROCESS(8, "python", "/usr/bin/python3.11", "python\0driver.py"), .script_path = "",
     .is_ancestor = true},
};

static struct target_query query_of(const char *text)
{
    return (struct target_query){text, target_is_path(text) ? text : NULL};
}

static const char *matches_among(const struct candidate *all, size_t all_count,
                                 struct target_query query)
{
    static char pids[256];
    size_t matches[COUNT_OF(machine)], length = 0;
    size_t count = targets_match(&query, all, all_count, matches);
    pids[0] = '\0';
    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(pids + length, sizeof pids - length, "%s%d", i ? " " : "",
                                   (int)all[matches[i]].pid);
    return pids;
}

static const char *matches_of(const char *text)
{
    return matches_among(machine, COUNT_OF(machine), query_of(text));
}

static const char *nearest_to(const char *text)
{
    struct near_miss misses[NEAR_MISSES_MAX];
    struct target_query query = query_of(text);
    return targets_near_misses(&query, machine, COUNT_OF(machine), misses) ? misses[0].name : "";
}

static void names_match_whole_and_by_case(void **state)
{
    (void)state;
    assert_string_equal(matches_of("worker"), "20 30");
    assert_string_equal(matches_of("worker.exe"), "20 30");
    assert_string_equal(matches_of("Photo.App"), "42");
    assert_string_equal(matches_of("Photo.App.exe"), "42");
    assert_string_equal(matches_of("Inference.Service.Agent"), "40");
    assert_string_equal(matches_of("A_stranger_s_long_name"), "41");
    const char *others[] = {
        "Worker", "work", "Photo", "Inference.Servi", "Inference.Service.Agent2", ".exe", ""};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_string_equal(matches_of(others[i]), "");
}

static void a_script_names_only_the_interpreter_that_runs_it(void **state)
{
    (void)state;
    assert_string_equal(matches_of("app.py"), "50");
    assert_string_equal(matches_of("server.js"), "53");
    assert_string_equal(matches_of("x.jar"), "54");
    assert_string_equal(matches_of("Shop.Api"), "55");
    assert_string_equal(matches_of("Shop.Api.dll"), "55");
    assert_string_equal(matches_of("uvicorn"), "56");
    const char *others[] = {"data.py", "dev", "pre.js", "lib.jar", "exec"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_string_equal(matches_of(others[i]), "");

    struct candidate cut_off = {PROCESS(1, "java", "/jdk/java", "java\0-cp")};
    assert_null(candidate_script(&cut_off));
}

static void a_path_tells_namesakes_apart(void **state)
{
    (void)state;
    assert_string_equal(matches_of("/opt/b/worker"), "30");
    assert_string_equal(matches_of("/srv/src/app.py"), "50");
    assert_string_equal(matches_of("C:\\Apps\\Photo.App"), "42");
    assert_string_equal(matches_of("/opt/c/worker"), "");
}

static void what_started_inferspy_is_not_meant(void **state)
{
    (void)state;
    assert_string_equal(matches_of("sudo"), "");
    assert_string_equal(matches_of("bash"), "");
    assert_string_equal(nearest_to("sudo"), "");
    assert_string_equal(matches_of("python"), "50 52");
    assert_string_equal(matches_of("driver.py"), "8");
}

static void near_misses_come_nearest_first(void **state)
{
    (void)state;
    assert_string_equal(nearest_to("WORKER"), "worker");
    assert_string_equal(nearest_to("wroker"), "worker");
    assert_string_equal(nearest_to("service"), "Inference.Service.Agent");
    assert_string_equal(nearest_to("/opt/c/worker"), "worker");
    assert_string_equal(nearest_to("app"), "app.py");
    assert_string_equal(nearest_to("postgres"), "");
    char long_name[2000] = {0};
    memset(long_name, 'w', sizeof long_name - 1);
    assert_string_equal(nearest_to(long_name), "");
}

static void only_digits_make_a_pid(void **state)
{
    (void)state;
    assert_int_equal(target_pid("0123"), 123);
    assert_int_equal(target_pid("7z"), UNKNOWN);
    assert_int_equal(target_pid(""), UNKNOWN);
    assert_true(target_pid("99999999999999999999999") > INT32_MAX);
}

static void a_reused_pid_inherits_no_children(void **state)
{
    (void)state;
    const struct candidate family[] = {
        {.pid = 3, .parent_pid = 2, .birth = 12}, {.pid = 2, .parent_pid = 1, .birth = 11},
        {.pid = 1, .parent_pid = 9, .birth = 10}, {.pid = 4, .parent_pid = 1, .birth = 5},
        {.pid = 5, .parent_pid = 9, .birth = 13},
    };
    bool taken[COUNT_OF(family)] = {[2] = true};
    targets_add_descendants(family, COUNT_OF(family), taken);
    assert_memory_equal(taken, ((bool[]){true, true, true, false, false}), sizeof taken);
}

static void an_unresolved_path_is_compared_as_it_is_spelled(void **state)
{
    (void)state;
    static const struct candidate all[] = {
        {PROCESS(1, "python", "/usr/bin/python3.11", "/venv/bin/python\0/srv/now/app.py"),
         .script_path = "/srv/v2/app.py"},
        {PROCESS(2, "App.exe", "\\\\?\\C:\\Apps\\App.exe", "App"), .script_path = ""},
        {PROCESS(3, "Far.exe", "\\\\?\\UNC\\host\\share\\Far.exe", "Far"), .script_path = ""},
        {PROCESS(4, "tail", "/bin/tail", "following /var/worker"), .script_path = ""},
    };
    static const char *const cases[][2] = {
        {"/usr/bin/python3.11", "1"},
        {"/venv/bin/python", "1"},
        {"/srv/now/app.py", "1"},
        {"/srv/v2/app.py", "1"},
        {"v2/app.py", "1"},
        {"./app.py", "1"},
        {"/v2/app.py", ""},
        {"2/app.py", ""},
        {"/srv/v2/App.py", ""},
        {"/srv/v2", ""},
        {"/srv/x/../v2/app.py", ""},
        {"./", ""},
        {"/", ""},
        {"\\\\", ""},
        {"var/worker", ""},
        {"C:\\Apps\\App.exe", "2"},
        {"c:/apps/app", "2"},
        {"\\\\?\\C:\\Apps\\App.exe", "2"},
        {".\\App.exe", "2"},
        {"D:\\Apps\\App.exe", ""},
        {"\\\\host\\share\\Far.exe", "3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *pids =
            matches_among(all, COUNT_OF(all), (struct target_query){.text = cases[i][0]});
        if (strcmp(pids, cases[i][1]) != 0)
            fail_msg("%s matched '%s'", cases[i][0], pids);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match_whole_and_by_case),
        cmocka_unit_test(a_script_names_only_the_interpreter_that_runs_it),
        cmocka_unit_test(a_path_tells_namesakes_apart),
        cmocka_unit_test(an_unresolved_path_is_compared_as_it_is_spelled),
        cmocka_unit_test(what_started_inferspy_is_not_meant),
        cmocka_unit_test(near_misses_come_nearest_first),
        cmocka_unit_test(only_digits_make_a_pid),
        cmocka_unit_test(a_reused_pid_inherits_no_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
