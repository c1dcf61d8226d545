#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/nt_system.h"

/* What Wine 8 gave. The expected values were printed through winternl.h's structures. */
static size_t read_list(uint8_t list[8192])
{
    FILE *file = fopen(FIXTURES "/system/wine_process_list.bin", "rb");
    assert_non_null(file);
    size_t size = fread(list, 1, 8192, file);
    fclose(file);
    return size;
}

static void a_real_list_gives_its_processes_and_threads(void **state)
{
    (void)state;
    uint8_t list[8192];
    size_t size = read_list(list), count = 0;
    struct nt_process found[16] = {{0}};
    for (size_t at = 0; count < 16 && nt_process_next(list, size, &at, &found[count]);)
        count++;
    assert_int_equal(count, 9);
    const struct nt_process *services = &found[2];
    assert_int_equal(services->pid, 56);
    assert_int_equal(services->parent_pid, 40);
    assert_int_equal(services->created, INT64_C(134426652127494130));
    assert_int_equal(services->cpu_ns, 50 * MS);
    assert_int_equal(services->thread_count, 9);
    assert_int_equal(nt_process_thread(services, 0).tid, 60);
    assert_int_equal(nt_process_thread(services, 8).tid, 200);
    assert_int_equal(found[8].pid, 216);

    /* Wine counts no switches. This is where winternl.h has them. */
    list[NT_PROCESS_BYTES + 64 + 3] = 0xF0;
    assert_int_equal(nt_process_thread(&found[0], 0).switches, 0xF0000000);
}

static void a_damaged_list_is_never_read_past_its_end(void **state)
{
    (void)state;
    uint8_t list[8192];
    size_t whole = read_list(list);
    uint64_t seed = 3;
    for (size_t size = 1; size <= whole; size += 7) {
        uint8_t *cut = malloc(size);
        assert_non_null(cut);
        memcpy(cut, list, size);
        cut[unit_random(&seed) % 8 % size] = (uint8_t)unit_random(&seed);
        cut[unit_random(&seed) % size] = (uint8_t)unit_random(&seed);
        struct nt_process process;
        for (size_t at = 0, count = 1; nt_process_next(cut, size, &at, &process); count++) {
            assert_true(count * NT_PROCESS_BYTES <= size);
            assert_true((size_t)(process.threads - cut) + process.thread_count * NT_THREAD_BYTES <=
                        size);
        }
        free(cut);
    }
}

static int64_t busy_ns(int64_t idle, int64_t kernel, int64_t user)
{
    const int64_t entry[NT_CPU_BYTES / 8] = {idle, kernel, user};
    return nt_cpu_busy_ns((const uint8_t *)entry);
}

static void idle_time_is_taken_out_of_kernel_time(void **state)
{
    (void)state;
    assert_int_equal(busy_ns(900000, 1000000, 50000), 15 * MS);
    assert_int_equal(busy_ns(7, 7, 0), 0);
    assert_int_equal(busy_ns(0, 0, 0), UNKNOWN);
    assert_int_equal(busy_ns(9, 7, 1), UNKNOWN);
    assert_int_equal(busy_ns(0, INT64_MAX, 1), UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_list_gives_its_processes_and_threads),
        cmocka_unit_test(a_damaged_list_is_never_read_past_its_end),
        cmocka_unit_test(idle_time_is_taken_out_of_kernel_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
