/* The npu, jetson and rapl backends, on trees of /sys that change between readings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sources/energy/linux/rapl.h"
#include "sources/gpu/linux/jetson.h"
#include "sources/npu/linux/npu.h"
#include "support/linux/sysroot.h"
#include "support/unit.h"

#define SAMPLES FIXTURES "/../../../shared/fixtures/accel/"
#define VPU "sys/class/accel/accel1/device/"
#define VPU_UEVENT "DRIVER=intel_vpu\nPCI_ID=8086:643E\nPCI_SLOT_NAME=0000:00:0b.0\n"
#define RKNPU "sys/kernel/debug/rknpu/"
#define RKNPU_DEVICE "sys/bus/platform/drivers/RKNPU/fdab0000.npu/"
#define JETSON "sys/class/devfreq/17000000.gpu/"
#define POWERCAP "sys/class/powercap/"
#define ZONE POWERCAP "intel-rapl:"
#define NOBODY 65534

static struct {
    const struct device_backend *backend;
    void *state;
    struct device_identity devices[DEVICES_MAX];
    size_t count;
    struct device_request request;
    struct backend_lack lack;
    struct device_reading reading;
} rig;

static int set_up(void **state)
{
    (void)state;
    memset(&rig, 0, sizeof rig);
    umask(022);
    return sysroot_create();
}

static int tear_down(void **state)
{
    (void)state;
    setfsuid(geteuid());
    if (rig.state)
        rig.backend->close(rig.state);
    return sysroot_remove("");
}

static void put(const char *name, const char *text)
{
    FILE *file = fopen(sysroot_place(name), "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    assert_int_equal(fclose(file), 0);
}

/* Root may read anything, so it goes on as another user. */
static void forbid(const char *name)
{
    assert_int_equal(chmod(sysroot_path(name), 0), 0);
    assert_int_equal(chmod(sysroot_path(""), 0755), 0);
    setfsuid(NOBODY);
}

/* A .sysfs sample has a line of "name:value" for each file of a folder; any other is one file. */
static void put_sample(const char *place, const char *sample)
{
    char line[200], name[400];
    snprintf(name, sizeof name, SAMPLES "%s", sample);
    FILE *file = fopen(name, "r");
    if (!file) {
        print_message("%s is absent\n", name);
        skip();
        return;
    }
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *colon = strstr(sample, ".sysfs") ? strrchr(line, ':') : NULL;
        snprintf(name, sizeof name, "%s%.*s", place, colon ? (int)(colon - line) : 0, line);
        put(name, colon ? colon + 1 : line);
    }
    fclose(file);
}

static size_t begin(const struct device_backend *backend)
{
    rig.backend = backend;
    rig.lack = (struct backend_lack){0};
    rig.state = backend->open(rig.devices, &rig.count, &rig.lack);
    return rig.state ? rig.count : 0;
}

static enum device_state take(size_t index)
{
    rig.reading = device_reading_unknown();
    rig.request.now_ns += NS_PER_S;
    return rig.backend->read(rig.state, index, &rig.request, &rig.reading);
}

static void other_devices_are_not_taken_for_these(void **state)
{
    (void)state;
    put("sys/class/accel/accel0/device/uevent", "DRIVER=amdxdna");
    put("sys/class/devfreq/fb000000.gpu/device/of_node/name", "gpu");
    put(POWERCAP "intel-rapl/enabled", "1");
    const struct device_backend *backends[] = {&npu_backend, &jetson_backend, &rapl_backend};
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        assert_int_equal(begin(backends[i]), 0);
        assert_true(rig.lack.is_absent && rig.lack.why.text[0]);
    }
}

static void intel_npu_works_sleeps_and_vanishes(void **state)
{
    (void)state;
    put(VPU "uevent", VPU_UEVENT);
    assert_int_equal(begin(&npu_backend), 1);
    assert_string_equal(rig.devices[0].id, "0000:00:0b.0");
    assert_int_equal(rig.devices[0].min_period_ns, NS_PER_S);

    assert_int_equal(take(0), DEVICE_READ); /* an older kernel has none of the files */
    assert_int_equal(rig.reading.whole.engine_count + rig.reading.clock_count, 0);
    assert_int_equal(rig.reading.whole.memory_used_bytes, UNKNOWN);
    assert_non_null(rig.reading.lack);

    put(VPU "npu_busy_time_us", "500000");
    put(VPU "npu_memory_utilization", "4096");
    put(VPU "npu_current_frequency_mhz", "1400");
    assert_int_equal(take(0), DEVICE_READ);
    assert_int_equal(rig.reading.whole.engines[0].busy_ns, 500 * MS);
    assert_int_equal(rig.reading.whole.memory_used_bytes, 4096);
    assert_int_equal(rig.reading.clocks[0].hz, 1400000000);
    assert_null(rig.reading.lack);

    put(VPU "npu_busy_time_us", "499000");
    take(0);
    assert_int_equal(rig.reading.whole.engines[0].busy_ns, 500 * MS);

    put(VPU "npu_busy_time_us", "750000");
    put(VPU "power/runtime_status", "suspended");
    assert_int_equal(take(0), DEVICE_ASLEEP);
    assert_int_equal(rig.reading.whole.engines[0].busy_ns, 750 * MS);

    sysroot_remove(VPU);
    assert_int_equal(take(0), DEVICE_LOST);
}

static void rockchip_gives_each_core_and_vanishes(void **state)
{
    (void)state;
    put(RKNPU_DEVICE "power/runtime_status", "active");
    put(RKNPU "load", "NPU load:  Core0: 50%, Core1: 912%,");
    put(RKNPU "freq", "1000000000");
    assert_int_equal(begin(&npu_backend), 1);
    assert_string_equal(rig.devices[0].id, "fdab0000.npu");
    assert_int_equal(take(0), DEVICE_READ);
    assert_int_equal(rig.reading.whole.engines[0].utilization, 5000);
    assert_int_equal(rig.reading.whole.engines[1].utilization, UTILIZATION_FULL);
    assert_int_equal(rig.reading.whole.window_ns, NS_PER_S);
    assert_int_equal(rig.reading.clocks[0].hz, 1000000000);

    put(RKNPU "load", "NPU load:  Core0:  0%, Core1:  0%,");
    take(0);
    assert_int_equal(rig.reading.whole.engines[0].utilization, 0);
    assert_int_equal(rig.reading.clock_count, 0);

    sysroot_remove("sys");
    assert_int_equal(take(0), DEVICE_LOST);
}

static void rockchip_is_listed_without_root(void **state)
{
    (void)state;
    put(RKNPU_DEVICE "uevent", "DRIVER=RKNPU");
    put(RKNPU "load", "NPU load: 50%");
    forbid(RKNPU "load");
    assert_int_equal(begin(&npu_backend), 1);
    assert_int_equal(take(0), DEVICE_READ);
    assert_int_equal(rig.reading.whole.engine_count, 0);
    assert_string_equal(rig.reading.lack_fix, "run as root");
}

static void jetson_works_sleeps_and_vanishes(void **state)
{
    (void)state;
    put(JETSON "device/of_node/name", "ga10b");
    put(JETSON "device/load", "505");
    put(JETSON "cur_freq", "624750000");
    put("sys/class/thermal/thermal_zone0/type", "cpu-thermal");
    put("sys/class/thermal/thermal_zone0/temp", "70000");
    put("sys/class/thermal/thermal_zone1/type", "GPU-therm");
    put("sys/class/thermal/thermal_zone1/temp", "41500");
    assert_int_equal(begin(&jetson_backend), 1);
    assert_int_equal(take(0), DEVICE_READ);
    assert_int_equal(rig.reading.whole.engines[0].utilization, 5050);
    assert_int_equal(rig.reading.clocks[0].hz, 624750000);
    assert_int_equal(rig.reading.temperature_mk, 314650);

    put(JETSON "device/load", "1001");
    take(0);
    assert_int_equal(rig.reading.whole.engine_count, 0);

    put(JETSON "device/power/runtime_status", "suspended");
    assert_int_equal(take(0), DEVICE_ASLEEP);
    assert_int_equal(rig.reading.temperature_mk, UNKNOWN);

    sysroot_remove(JETSON);
    assert_int_equal(take(0), DEVICE_LOST);
}

static void rapl_counts_each_joule_once(void **state)
{
    (void)state;
    put(ZONE "0/name", "psys");
    put(ZONE "0/energy_uj", "5555");
    put(ZONE "1/name", "package-0");
    put(ZONE "1/enabled", "0");
    put(ZONE "1/energy_uj", "800");
    put(ZONE "1/max_energy_range_uj", "1000");
    put(ZONE "1:0/name", "core");
    put(ZONE "1:0/energy_uj", "5");
    put(ZONE "1:1/name", "dram");
    put(ZONE "1:1/energy_uj", "6");
    put(POWERCAP "intel-rapl-mmio:0/name", "package-0");
    put(POWERCAP "intel-rapl-mmio:0/energy_uj", "900");
    assert_int_equal(begin(&rapl_backend), 3);
    assert_int_equal(rig.devices[0].kind, DEVICE_PLATFORM);
    assert_int_equal(rig.devices[1].kind, DEVICE_CPU);
    assert_int_equal(rig.devices[2].kind, DEVICE_DRAM);
    assert_string_equal(rig.devices[2].name, "DRAM of package-0");

    put(ZONE "1/energy_uj", "900");
    put(ZONE "1:1/energy_uj", "7");
    take(0);
    assert_null(rig.reading.lack);
    take(0); /* it has stood still for a second */
    assert_int_equal(rig.reading.energy_uj, UNKNOWN);
    assert_non_null(rig.reading.lack);
    take(1);
    assert_int_equal(rig.reading.energy_uj, 900);
    put(ZONE "1/energy_uj", "0");
    take(1);
    assert_int_equal(rig.reading.energy_uj, 0);
    assert_int_equal(rig.reading.energy_range_uj, 1000);
    take(2);
    assert_int_equal(rig.reading.energy_uj, 7);
    assert_int_equal(rig.reading.energy_range_uj, UNKNOWN);

    sysroot_remove(ZONE "1:1");
    assert_int_equal(take(2), DEVICE_LOST);
    assert_int_equal(take(1), DEVICE_READ);
}

static void rapl_says_how_to_get_permission(void **state)
{
    (void)state;
    put(ZONE "0/name", "package-0");
    put(ZONE "0/energy_uj", "900");
    forbid(ZONE "0/energy_uj");
    assert_int_equal(begin(&rapl_backend), 0);
    assert_false(rig.lack.is_absent);
    assert_non_null(strstr(rig.lack.fix, "sudo chmod a+r /" ZONE "*/energy_uj"));
}

static void real_npu_samples(void **state)
{
    (void)state;
    put(VPU "uevent", VPU_UEVENT);
    put_sample(VPU, "intel-vpu-suspended.sysfs");
    put_sample(RKNPU "load", "rknpu-busy.load");
    assert_int_equal(begin(&npu_backend), 2);
    take(0);
    assert_int_equal(rig.reading.whole.engine_count, 3);
    assert_int_equal(rig.reading.whole.engines[0].utilization, 8600);
    assert_int_equal(rig.reading.whole.engines[2].utilization, 6100);
    put_sample(RKNPU "load", "rknpu-light.load");
    take(0);
    assert_int_equal(rig.reading.whole.engines[0].utilization, 400);
    assert_int_equal(take(1), DEVICE_ASLEEP);
    assert_int_equal(rig.reading.whole.engines[0].busy_ns, 979473000);
    assert_int_equal(rig.reading.whole.memory_used_bytes, 68714496);
}

static void real_jetson_sample(void **state)
{
    (void)state;
    put_sample("sys/devices/platform/gpu.0/", "jetson-gpu.sysfs");
    assert_int_equal(begin(&jetson_backend), 1);
    take(0);
    assert_int_equal(rig.reading.whole.engines[0].utilization, 1500);
    assert_int_equal(rig.reading.clock_count, 0);
}

static void real_rapl_sample(void **state)
{
    (void)state;
    put_sample(POWERCAP, "rapl-zones.sysfs");
    put(ZONE "0/energy_uj", "26963529056"); /* a step earlier */
    assert_int_equal(begin(&rapl_backend), 1);
    put_sample(POWERCAP, "rapl-zones.sysfs");
    take(0);
    int64_t before_uj = rig.reading.energy_uj;
    assert_int_equal(before_uj, 26963529117);
    put_sample(POWERCAP, "rapl-wrapped.constructed.sysfs");
    take(0);
    assert_int_equal(rig.reading.energy_range_uj - before_uj + rig.reading.energy_uj, 235180799733);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(other_devices_are_not_taken_for_these),
        TEST(intel_npu_works_sleeps_and_vanishes),
        TEST(rockchip_gives_each_core_and_vanishes),
        TEST(rockchip_is_listed_without_root),
        TEST(jetson_works_sleeps_and_vanishes),
        TEST(rapl_counts_each_joule_once),
        TEST(rapl_says_how_to_get_permission),
        TEST(real_npu_samples),
        TEST(real_jetson_sample),
        TEST(real_rapl_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
