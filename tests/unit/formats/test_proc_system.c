/* The files in fixtures/system were copied from a Linux virtual machine with two CPUs. */
#include <stdio.h>

#include "formats/proc_system.h"
#include "support/unit.h"

static const char *fixture(const char *path)
{
    static char text[16384];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static void real_files_are_read(void **state)
{
    (void)state;
    const char *text = fixture(FIXTURES "/system/stat");
    struct proc_cpu cpu;
    assert_true(proc_stat_next_cpu(&text, &cpu) && cpu.number == PROC_ALL_CPUS);
    assert_int_equal(cpu.busy_ns, 69985 * (10 * MS));
    assert_true(proc_stat_next_cpu(&text, &cpu) && cpu.number == 0);
    assert_true(proc_stat_next_cpu(&text, &cpu) && cpu.number == 1);
    assert_false(proc_stat_next_cpu(&text, &cpu));

    struct proc_memory memory;
    assert_true(proc_meminfo_parse(fixture(FIXTURES "/system/meminfo"), &memory));
    assert_int_equal(memory.total_bytes, INT64_C(1024) * 24681188);
    assert_int_equal(memory.used_bytes, INT64_C(1024) * (24681188 - 24135608));

    struct proc_device device;
    text = fixture(FIXTURES "/system/diskstats");
    for (int i = 0; i < 9; i++)
        assert_true(proc_diskstats_next(&text, &device));
    assert_string_equal(device.name, "vda");
    assert_int_equal(device.bytes[0], INT64_C(512) * 10200314);
    assert_int_equal(device.bytes[1], INT64_C(512) * 20732728);

    text = fixture(FIXTURES "/system/net_dev");
    for (int i = 0; i < 4; i++)
        assert_true(proc_net_dev_next(&text, &device));
    assert_string_equal(device.name, "eth0");
    assert_int_equal(device.bytes[0], 2237321726);
    assert_int_equal(device.bytes[1], 5855890);
    assert_false(proc_net_dev_next(&text, &device));
}

static void busy_time_leaves_out_idle_iowait_and_guests(void **state)
{
    (void)state;
    const char *text = "cpu7 1 2 4 8 16 32 64 128 256 512\n";
    struct proc_cpu cpu;
    assert_true(proc_stat_next_cpu(&text, &cpu) && cpu.number == 7);
    assert_int_equal(cpu.busy_ns, (1 + 2 + 4 + 32 + 64 + 128) * (10 * MS));
}

static void malformed_lines_give_no_values(void **state)
{
    (void)state;
    const char *text =
        "cpu0 1 x 3 4\ncpu1 1\ncpu99999999 1 1 1 1\ncpu2 9223372036854775807 1 1 1\ncpu3 1 1 1 1";
    struct proc_cpu cpu;
    assert_true(proc_stat_next_cpu(&text, &cpu) && cpu.number == 3 && cpu.busy_ns == 30 * MS);
    struct proc_memory memory;
    assert_false(proc_meminfo_parse("MemTotal: 8 kB\nMemFree: 4 kB\n", &memory));
    struct proc_device device;
    text = "8 0 sda 1 2 3\n\n104 0 cciss/c0d0 0 0 1 0 0 0 2 0\n";
    assert_true(proc_diskstats_next(&text, &device));
    assert_string_equal(device.name, "cciss!c0d0");
    text = "eth0: 1 2\nnone\neth1:12345678901 0 0 0 0 0 0 0 5 0\nlast";
    assert_true(proc_net_dev_next(&text, &device) && device.bytes[0] == 12345678901 &&
                device.bytes[1] == 5);
    assert_false(proc_net_dev_next(&text, &device));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_files_are_read),
        cmocka_unit_test(busy_time_leaves_out_idle_iowait_and_guests),
        cmocka_unit_test(malformed_lines_give_no_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
