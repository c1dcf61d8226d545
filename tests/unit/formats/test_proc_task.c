#include "support/unit.h"

#include <string.h>

#include "formats/proc_task.h"

static const char stat_line[] =
    "812 (a) b\n(\xE6\xAD) S 77 812 77 34816 -1 4194304 1500 320 7 2 90 10 30 12 -2 -5 9 0 31337 "
    "8192000 420 18446744073709551615 1 2 3 0 0 0 0 65536 0 0 0 0 17 1 0 0 0 0 0 4 5 6 7 8 9 10 "
    "768\n";

static void stat_has_any_name(void **state)
{
    (void)state;
    struct proc_stat stat;
    assert_true(proc_stat_parse(stat_line, &stat));
    assert_string_equal(stat.name, "a) b\n(\xEF\xBF\xBD");
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.parent_pid, 77);
    assert_int_equal(stat.minor_faults, 1500);
    assert_int_equal(stat.children_minor_faults, 320);
    assert_int_equal(stat.major_faults, 7);
    assert_int_equal(stat.children_major_faults, 2);
    assert_int_equal(stat.children_cpu_ticks, 42);
    assert_int_equal(stat.threads, 9);
    assert_int_equal(stat.processor, 1);
    assert_true(stat.ignores_children);
    assert_false(stat.is_fork || stat.is_kernel_thread);
    assert_int_equal(stat.start_ticks, 31337);
    assert_int_equal(stat.stack_start, 3);
    assert_int_equal(stat.exit_status, 768);
}

static void stat_that_is_cut_short_is_refused(void **state)
{
    (void)state;
    size_t needed = (size_t)(strstr(stat_line, " 9 0 31337") - stat_line) + 2;
    for (size_t length = 0; length < sizeof stat_line; length++) {
        char text[sizeof stat_line] = {0};
        struct proc_stat stat;
        memcpy(text, stat_line, length);
        assert_int_equal(proc_stat_parse(text, &stat), length >= needed);
    }
}

static void io_tells_similar_keys_apart(void **state)
{
    (void)state;
    struct proc_io io;
    assert_true(proc_io_parse("rchar: 1\nwchar: 2\nsyscr: 3\nsyscw: 4\ncancelled_write_bytes: 7\n"
                              "read_bytes: 5\nwrite_bytes: 6\n",
                              &io));
    assert_memory_equal(&io, (&(struct proc_io){1, 2, 5, 6}), sizeof io);
    assert_false(proc_io_parse("rchar: 99999999999999999999\nwchar: 2\n", &io));
}

static void statm_and_schedstat(void **state)
{
    (void)state;
    struct proc_statm statm;
    struct proc_schedstat schedstat;
    assert_true(proc_statm_parse("2000 420 300 5 0 90 0\n", &statm));
    assert_int_equal(statm.virtual_pages, 2000);
    assert_int_equal(statm.resident_pages, 420);
    assert_true(proc_schedstat_parse("710339 103574 2\n", &schedstat));
    assert_memory_equal(&schedstat, (&(struct proc_schedstat){710339, 103574, 2}),
                        sizeof schedstat);
    assert_false(proc_statm_parse("", &statm));
    assert_false(proc_schedstat_parse("1 2\n", &schedstat));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stat_has_any_name),
        cmocka_unit_test(stat_that_is_cut_short_is_refused),
        cmocka_unit_test(io_tells_similar_keys_apart),
        cmocka_unit_test(statm_and_schedstat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
