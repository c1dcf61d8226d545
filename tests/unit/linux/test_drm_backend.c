/* The DRM backend, on made-up trees of /proc and /sys that change between readings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sources/gpu/linux/drm.h"
#include "support/linux/sysroot.h"
#include "support/unit.h"

#define CARD "sys/class/drm/card0/"
#define RENDER "/dev/dri/renderD128"
#define PDEV "drm-pdev:\t0000:03:00.0\n"
#define I915(id) "drm-driver:\ti915\n" PDEV "drm-client-id:\t" #id "\n"
#define AMDGPU "drm-driver:\tamdgpu\n" PDEV "drm-client-id:\t1\n"
#define XE(id, cycles, total)                                                                      \
    "drm-driver:\txe\n" PDEV "drm-client-id:\t" #id "\ndrm-cycles-ccs:\t" #cycles                  \
    "\ndrm-total-cycles-ccs:\t" #total "\ndrm-engine-capacity-ccs:\t4\n"

static struct {
    void *state;
    struct device_identity devices[DEVICES_MAX];
    size_t count;
    int64_t now_ns;
    struct device_reading reading;
} rig;

static int set_up(void **state)
{
    (void)state;
    memset(&rig, 0, sizeof rig);
    return sysroot_create();
}

static int tear_down(void **state)
{
    (void)state;
    drm_backend.close(rig.state);
    return sysroot_remove("");
}

static void hold(int pid, int number, const char *target, const char *fdinfo)
{
    char name[64];
    snprintf(name, sizeof name, "proc/%d/fd/%d", pid, number);
    unlink(sysroot_place(name));
    assert_int_equal(symlink(target, sysroot_place(name)), 0);
    snprintf(name, sizeof name, "proc/%d/fdinfo/%d", pid, number);
    sysroot_put(name, fdinfo);
}

static void begin(const char *driver, bool is_pci)
{
    char uevent[128];
    snprintf(uevent, sizeof uevent, "DRIVER=%s\n%s", driver,
             is_pci ? "PCI_ID=1002:73BF\nPCI_SLOT_NAME=0000:03:00.0\n" : "");
    sysroot_put(CARD "device/uevent", uevent);
    sysroot_put(CARD "device/drm/renderD128/dev", "226:128\n");
    struct backend_lack lack = {0};
    rig.state = drm_backend.open(rig.devices, &rig.count, &lack);
    assert_non_null(rig.state);
}

static enum device_state read_after(int64_t pause_ns, size_t index)
{
    static const int32_t pids[] = {7, 8};
    rig.now_ns += pause_ns;
    rig.reading = device_reading_unknown();
    const struct device_request request = {
        .now_ns = rig.now_ns, .pids = pids, .pid_count = COUNT_OF(pids)};
    return drm_backend.read(rig.state, index, &request, &rig.reading);
}

/* A second later. */
static int64_t next_busy_ns(const char *engine)
{
    read_after(NS_PER_S, 0);
    return device_engine(&rig.reading.own, engine)->busy_ns;
}

static void displays_and_other_backends_devices_are_absent(void **state)
{
    (void)state;
    sysroot_put(CARD "device/uevent", "DRIVER=simple-framebuffer\n");
    sysroot_put("sys/class/drm/card1/device/uevent", "DRIVER=nvidia\n");
    sysroot_put("sys/class/drm/card1/device/drm/renderD128/dev", "");
    sysroot_put("sys/class/drm/card2-DP-1/device/uevent", "DRIVER=amdgpu\n");
    sysroot_put("sys/class/drm/card2-DP-1/device/drm/renderD129/dev", "");
    sysroot_put("sys/class/accel/accel0/device/uevent", "DRIVER=intel_vpu\n");
    struct backend_lack lack = {0};
    assert_null(drm_backend.open(rig.devices, &rig.count, &lack));
    assert_true(lack.is_absent);
}

static void clients_count_once_and_the_total_never_steps_back(void **state)
{
    (void)state;
    begin("i915", true);
    assert_int_equal(next_busy_ns("render"), 0);
    const char *texts[] = {I915(1) "drm-engine-render: 9000 ns\ndrm-resident-local0: 4 KiB\n",
                           I915(1) "drm-engine-render: 9100 ns\ndrm-resident-local0: 4 KiB\n"};
    for (int i = 0; i < 2; i++) {
        hold(7, 3, RENDER, texts[i]);
        hold(7, 4, RENDER, texts[i]);
        hold(8, 3, RENDER, texts[i]);
        assert_int_equal(next_busy_ns("render"), 100 * i);
        assert_int_equal(rig.reading.own.memory_used_bytes, 4096);
    }
    hold(7, 4, "/dev/null", "pos: 0\n");
    hold(8, 3, "/dev/dri/card0", I915(2) "drm-engine-video: 50 ns\ndrm-engine-capacity-video: 2\n");
    hold(9, 3, RENDER, I915(3) "drm-engine-copy: 1 ns\n");
    hold(7, 3, RENDER, I915(1) "drm-engine-render: 9040 ns\n");
    assert_int_equal(next_busy_ns("render"), 100);
    hold(7, 3, RENDER, I915(1) "drm-engine-render: 9110 ns\n");
    hold(8, 3, "/dev/dri/card0", I915(2) "drm-engine-video: 90 ns\ndrm-engine-capacity-video: 2\n");
    assert_int_equal(next_busy_ns("render"), 110);
    hold(7, 3, "/dev/null", "pos: 0\n");
    assert_int_equal(next_busy_ns("render"), 110);
    assert_int_equal(next_busy_ns("video"), 20);
    assert_int_equal(next_busy_ns("copy"), UNKNOWN);
    assert_int_equal(rig.reading.own.memory_used_bytes, 0);
}

static void descriptors_are_listed_seldom_and_checked_always(void **state)
{
    (void)state;
    begin("i915", true);
    hold(7, 3, RENDER, I915(1) "drm-engine-render: 0 ns\ndrm-resident-local0: 1\n");
    read_after(NS_PER_S, 0);
    hold(7, 3, "/dev/null", "pos: 0\n");
    hold(7, 4, RENDER, I915(2) "drm-engine-render: 0 ns\ndrm-resident-local0: 2\n");
    read_after(100 * MS, 0);
    assert_int_equal(rig.reading.own.memory_used_bytes, 0);
    assert_null(rig.reading.lack);
    read_after(200 * MS, 0);
    assert_int_equal(rig.reading.own.memory_used_bytes, 2);
}

static void xe_gives_cycles_sensors_and_is_left_asleep(void **state)
{
    (void)state;
    sysroot_put(CARD "device/hwmon/hwmon3/energy2_input", "777\n");
    sysroot_put(CARD "device/hwmon/hwmon3/temp2_input", "40000\n");
    sysroot_put(CARD "device/tile0/gt0/freq0/act_freq", "2400\n");
    sysroot_put(CARD "device/tile0/gt0/freq0/throttle/status", "1\n");
    sysroot_put(CARD "device/tile0/gt0/freq0/throttle/reason_pl2", "1\n");
    begin("xe", true);
    assert_true(rig.devices[0].min_period_ns > 100 * MS);
    hold(7, 3, RENDER, XE(1, 500, 1000));
    hold(8, 3, RENDER, XE(2, 0, 1000));
    assert_int_equal(next_busy_ns("ccs"), 0);
    hold(7, 3, RENDER, XE(1, 1500, 2000));
    hold(8, 3, RENDER, XE(2, 1000, 2000));
    assert_int_equal(next_busy_ns("ccs"), 500 * MS);
    assert_int_equal(rig.reading.energy_uj, 777);
    assert_int_equal(rig.reading.temperature_mk, 313150);
    assert_int_equal(rig.reading.clocks[0].hz, 2400000000);
    assert_int_equal(rig.reading.throttle_reasons, THROTTLE_POWER);
    assert_int_equal(rig.reading.power_uw, UNKNOWN);

    sysroot_put(CARD "device/power/runtime_status", "suspended\n");
    hold(7, 3, RENDER, XE(1, 2500, 3000));
    assert_int_equal(read_after(NS_PER_S, 0), DEVICE_ASLEEP);
    assert_int_equal(next_busy_ns("ccs"), 500 * MS);
    assert_int_equal(rig.reading.energy_uj, UNKNOWN);
    assert_int_equal(rig.reading.clock_count, 0);
}

static void i915_gives_its_clock_and_the_whole_cards_energy(void **state)
{
    (void)state;
    sysroot_put(CARD "device/hwmon/hwmon1/name", "i915\n");
    sysroot_put(CARD "device/hwmon/hwmon1/energy1_input", "900\n");
    sysroot_put(CARD "device/hwmon/hwmon2/name", "i915_gt0\n");
    sysroot_put(CARD "gt_act_freq_mhz", "300\n");
    sysroot_put(CARD "gt/gt0/throttle_reason_status", "1\n");
    sysroot_put(CARD "gt/gt0/throttle_reason_prochot", "1\n");
    begin("i915", true);
    assert_int_equal(read_after(NS_PER_S, 0), DEVICE_READ);
    assert_int_equal(rig.reading.energy_uj, 900);
    assert_int_equal(rig.reading.clocks[0].hz, 300000000);
    assert_int_equal(rig.reading.throttle_reasons, THROTTLE_THERMAL);
    assert_int_equal(rig.reading.whole.engine_count, 0);
}

static void amdgpu_gives_the_device_and_leaves_rocm_work_to_it(void **state)
{
    (void)state;
    sysroot_put(CARD "device/gpu_busy_percent", "42\n");
    sysroot_put(CARD "device/mem_busy_percent", "7\n");
    sysroot_put(CARD "device/mem_info_vram_total", "8000\n");
    sysroot_put(CARD "device/mem_info_vram_used", "3000\n");
    sysroot_put(CARD "device/mem_info_gtt_used", "200\n");
    sysroot_put(CARD "device/hwmon/hwmon4/power1_average", "9103000\n");
    sysroot_put(CARD "device/hwmon/hwmon4/freq2_input", "300000000\n");
    sysroot_put("sys/class/kfd/kfd/topology/nodes/1/properties",
                "simd_count 8\ndrm_render_minor 128\n");
    sysroot_put("sys/class/kfd/kfd/topology/nodes/1/gpu_id", "5151\n");
    begin("amdgpu", true);
    assert_string_equal(rig.devices[0].id, "0000:03:00.0");
    assert_string_equal(rig.devices[0].name, "AMD GPU 1002:73BF (amdgpu)");
    assert_int_equal(next_busy_ns("compute"), UNKNOWN);
    assert_int_equal(rig.reading.own.memory_used_bytes, 0);
    hold(7, 3, RENDER, AMDGPU "drm-memory-vram: 1 KiB\n");
    assert_int_equal(next_busy_ns("compute"), 0);
    hold(7, 3, RENDER, AMDGPU "drm-memory-vram: 1 KiB\ndrm-engine-compute: 600 ns\n");
    assert_int_equal(next_busy_ns("compute"), 600);

    hold(7, 4, "/dev/kfd", "pos: 0\n");
    sysroot_put("sys/class/kfd/kfd/proc/7/vram_5151", "2500\n");
    assert_int_equal(next_busy_ns("compute"), UNKNOWN);
    assert_non_null(strstr(rig.reading.lack, "ROCm"));
    assert_int_equal(rig.reading.own.memory_used_bytes, 2500);
    assert_int_equal(rig.reading.whole.engines[0].utilization, 4200);
    assert_int_equal(rig.reading.memory_utilization, 700);
    assert_int_equal(rig.reading.memory_total_bytes, 8000);
    assert_int_equal(rig.reading.whole.memory_used_bytes, 3000);
    assert_int_equal(rig.reading.whole.shared_memory_used_bytes, 200);
    assert_int_equal(rig.reading.power_uw, 9103000);
    assert_string_equal(rig.reading.clocks[0].name, "memory");
}

static void mali_is_unknown_until_its_profiling_is_on(void **state)
{
    (void)state;
    sysroot_put(CARD "device/profiling", "0\n");
    begin("panfrost", false);
    assert_int_equal(next_busy_ns("fragment"), UNKNOWN);
    assert_non_null(strstr(rig.reading.lack_fix, "profiling"));
    sysroot_put(CARD "device/profiling", "1\n");
    assert_int_equal(next_busy_ns("fragment"), 0);
}

static void any_driver_counts_if_it_has_engine_lines(void **state)
{
    (void)state;
    begin("novel", false);
    hold(7, 3, RENDER, "pos: 0\n");
    read_after(NS_PER_S, 0);
    assert_int_equal(rig.reading.own.engine_count, 0);
    assert_non_null(rig.reading.lack);
    hold(7, 3, RENDER, "drm-driver: novel\ndrm-engine-shader: 10 ns\n");
    assert_int_equal(next_busy_ns("shader"), 0);
    hold(7, 3, RENDER, "drm-driver: novel\ndrm-engine-shader: 25 ns\n");
    assert_int_equal(next_busy_ns("shader"), 15);
}

static void hidden_descriptors_give_no_zeros(void **state)
{
    (void)state;
    sysroot_put("proc/7/statm", "100 50\n");
    sysroot_put("proc/8/statm", "100 50\n");
    begin("i915", true);
    assert_int_equal(next_busy_ns("render"), UNKNOWN);
    assert_non_null(rig.reading.lack_fix);
}

static void the_npu_goes_on_when_the_gpu_vanishes(void **state)
{
    (void)state;
    sysroot_put("sys/class/accel/accel0/device/uevent",
                "DRIVER=amdxdna\nPCI_SLOT_NAME=0000:c5:00.1\n");
    begin("amdgpu", true);
    assert_int_equal(rig.count, 2);
    assert_int_equal(rig.devices[1].kind, DEVICE_NPU);
    hold(7, 3, "/dev/accel/accel0", "drm-driver: amdxdna\ndrm-engine-npu-amdxdna: 5 ns\n");
    read_after(NS_PER_S, 1);
    assert_int_equal(remove(sysroot_place(CARD "device/uevent")), 0);
    assert_int_equal(read_after(0, 0), DEVICE_LOST);
    hold(7, 3, "/dev/accel/accel0", "drm-driver: amdxdna\ndrm-engine-npu-amdxdna: 35 ns\n");
    assert_int_equal(read_after(NS_PER_S, 1), DEVICE_READ);
    assert_int_equal(rig.reading.own.engine_count, 1);
    assert_int_equal(rig.reading.own.engines[0].busy_ns, 30);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(displays_and_other_backends_devices_are_absent),
        TEST(clients_count_once_and_the_total_never_steps_back),
        TEST(descriptors_are_listed_seldom_and_checked_always),
        TEST(xe_gives_cycles_sensors_and_is_left_asleep),
        TEST(i915_gives_its_clock_and_the_whole_cards_energy),
        TEST(amdgpu_gives_the_device_and_leaves_rocm_work_to_it),
        TEST(mali_is_unknown_until_its_profiling_is_on),
        TEST(any_driver_counts_if_it_has_engine_lines),
        TEST(hidden_descriptors_give_no_zeros),
        TEST(the_npu_goes_on_when_the_gpu_vanishes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
