/* Totals over things that come and go: a job's processes, and a machine's devices. */
#include "support/unit.h"

#include <stdlib.h>

#include "sources/process/ledger.h"
#include "sources/system/devices.h"

static int64_t settle(struct ledger *ledger, int64_t whole, int64_t present)
{
    ledger_settle(ledger, &(struct account){{[METRIC_CPU_TIME] = whole}},
                  &(struct account){{[METRIC_CPU_TIME] = present}});
    return ledger->unseen.values[METRIC_CPU_TIME];
}

static void only_what_was_never_read_is_unseen(void **state)
{
    (void)state;
    struct ledger ledger = {0};
    assert_int_equal(settle(&ledger, 100, 110), 0); /* they ran on after the job was read */
    assert_int_equal(settle(&ledger, 200, 170), 30);
    assert_int_equal(settle(&ledger, 300, 285), 30);
    account_add(&ledger.departed,
                &(struct account){{[METRIC_CPU_TIME] = 120, [METRIC_IO_READ] = UNKNOWN}});
    assert_int_equal(settle(&ledger, 330, 180), 30);
    assert_int_equal(settle(&ledger, 345, 180), 45);
    assert_int_equal(ledger.unseen.values[METRIC_IO_READ], 0);
}

static bool next_device(void *cursor, struct proc_device *device)
{
    const struct proc_device **next = cursor;
    *device = *(*next)++;
    return *device->name != '\0';
}

static enum device_rank rank_by_initial(void *cursor, const char *name)
{
    (void)cursor;
    return *name == 'h' ? RANK_HARDWARE : *name == 'v' ? RANK_VIRTUAL : RANK_IGNORED;
}

static bool update(struct devices *devices, const struct proc_device *list)
{
    return devices_update(devices, next_device, rank_by_initial, (void *)&list);
}

static void bytes_count_once_and_a_new_device_makes_no_step(void **state)
{
    (void)state;
    static const struct proc_device none[] = {{"filter", {5, 5}}, {"", {0}}};
    static const struct proc_device first[] = {
        {"h0", {100, 10}}, {"vhd", {50, 0}}, {"filter", {100, 10}}, {"", {0}}};
    static const struct proc_device second[] = {
        {"h0", {130, 11}}, {"vhd", {80, 0}}, {"filter", {130, 11}}, {"h1", {999, 9}}, {"", {0}}};
    static const struct proc_device third[] = {{"h1", {1001, 9}}, {"", {0}}};
    struct devices devices = {0};
    assert_false(update(&devices, none));
    assert_true(update(&devices, first) && update(&devices, second) && update(&devices, third));
    assert_int_equal(devices.bytes[0], 32);
    assert_int_equal(devices.bytes[1], 1);
    free(devices.known.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_was_never_read_is_unseen),
        cmocka_unit_test(bytes_count_once_and_a_new_device_makes_no_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
