#include "support/unit.h"

#include <stdio.h>
#include <string.h>

#include "formats/drm_fdinfo.h"

#define KIB INT64_C(1024)

static void longer_keys_are_not_taken_for_their_prefixes(void **state)
{
    (void)state;
    struct drm_fdinfo info;
    assert_true(drm_fdinfo_parse("drm-driver:\tany\ndrm-pdev:\t0000:01:00.0\ndrm-client-id: 5\n"
                                 "drm-engine-capacity-video-x_1:\t2\ndrm-engine-video-x_1: 70 ns\n"
                                 "drm-cycles-vram: 3\ndrm-total-cycles-vram: 9\n"
                                 "drm-engine-capacity-vram: 0\ndrm-engine-capacity-unused: 4\n"
                                 "drm-cycles-clockless: 8\ndrm-future-key: 1\ndrm-engine-odd: 5 ms",
                                 &info));
    assert_string_equal(info.pdev, "0000:01:00.0");
    assert_int_equal(info.client_id, 5);
    assert_int_equal(info.engine_count, 2);
    assert_string_equal(info.engines[0].name, "video-x_1");
    assert_int_equal(info.engines[0].busy_ns, 70);
    assert_int_equal(info.engines[0].capacity, 2);
    assert_int_equal(info.engines[1].busy_ns, UNKNOWN);
    assert_int_equal(info.engines[1].cycles, 3);
    assert_int_equal(info.engines[1].total_cycles, 9);
    assert_int_equal(info.engines[1].capacity, 1);
    assert_int_equal(info.device_memory_bytes, UNKNOWN);
}

static void each_region_counts_once_in_its_unit(void **state)
{
    (void)state;
    struct drm_fdinfo info;
    assert_true(drm_fdinfo_parse("drm-driver: any\ndrm-resident-vram0: 2 MiB\n"
                                 "drm-memory-vram0: 2 MiB\ndrm-total-vram0: 9 MiB\n"
                                 "drm-total-vram1: 7\ndrm-total-gtt: 1 KiB\ndrm-memory-gtt: 3 KiB\n"
                                 "drm-total-cpu: 5 furlongs\ndrm-total-gds: 4\n"
                                 "drm-total-system: 9223372036854775807 MiB\n",
                                 &info));
    assert_int_equal(info.device_memory_bytes, 2 * KIB * KIB + 7);
    assert_int_equal(info.system_memory_bytes, 3 * KIB);
}

static void text_cut_anywhere_stays_within_the_limits(void **state)
{
    (void)state;
    char text[4096] = "drm-driver: any\n";
    for (int i = 0; i < 40; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text),
                 "drm-engine-e%d: 1 ns\ndrm-total-vram%d: 1\n", i, i);
    struct drm_fdinfo info;
    assert_true(drm_fdinfo_parse(text, &info));
    assert_int_equal(info.engine_count, DRM_ENGINES_MAX);
    for (size_t length = strlen(text); length-- > 0;) {
        text[length] = '\0';
        assert_int_equal(drm_fdinfo_parse(text, &info), length > strlen("drm-driver: "));
        assert_true(info.engine_count <= DRM_ENGINES_MAX);
    }
}

static void real_samples_give_their_figures(void **state)
{
    (void)state;
    static const struct {
        const char *file, *driver;
        size_t engine_count;
        int64_t last_busy_ns, device_bytes, system_bytes;
    } samples[] = {
        {"amdgpu-apu-780m", "amdgpu", 2, 927155, 114168 * KIB, 65128 * KIB},
        {"amdgpu-compute", "amdgpu", 1, 46464671, 44564 * KIB, 2392 * KIB},
        {"amdgpu-idle", "amdgpu", 0, 0, 12 * KIB, 2048 * KIB},
        {"amdgpu-legacy", "amdgpu", 1, 107322799, 2068 * KIB, 8192 * KIB},
        {"amdxdna-busy", "amdxdna_accel_driver", 1, 14003870, UNKNOWN, 67632 * KIB},
        {"amdxdna-idle", "amdxdna_accel_driver", 1, 0, UNKNOWN, 0},
        {"i915-discrete-busy", "i915", 5, 8641976300932, 4122156 * KIB, 428 * KIB},
        {"i915-discrete-second-client", "i915", 5, 0, 0, 0},
        {"i915-no-memory", "i915", 4, 0, UNKNOWN, UNKNOWN},
        {"msm", "msm", 1, 1734371319, UNKNOWN, UNKNOWN},
        {"panfrost", "panfrost", 2, 71932239, UNKNOWN, 36496 * KIB},
        {"v3d", "v3d", 6, 0, UNKNOWN, 43264 * KIB},
        {"xe-discrete", "xe", 5, UNKNOWN, 23992 * KIB, 192 * KIB},
        {"not-drm-dmabuf", "", 0, 0, UNKNOWN, UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        char path[1024], text[4096];
        snprintf(path, sizeof path, "%s/../../../shared/fixtures/accel/%s.fdinfo", FIXTURES,
                 samples[i].file);
        FILE *file = fopen(path, "rb");
        if (!file) {
            print_message("the real sample %s is not here\n", path);
            skip();
            return;
        }
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
        struct drm_fdinfo info;
        assert_int_equal(drm_fdinfo_parse(text, &info), samples[i].driver[0] != '\0');
        assert_string_equal(info.driver, samples[i].driver);
        assert_int_equal(info.engine_count, samples[i].engine_count);
        if (info.engine_count > 0)
            assert_int_equal(info.engines[info.engine_count - 1].busy_ns, samples[i].last_busy_ns);
        assert_int_equal(info.device_memory_bytes, samples[i].device_bytes);
        assert_int_equal(info.system_memory_bytes, samples[i].system_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(longer_keys_are_not_taken_for_their_prefixes),
        cmocka_unit_test(each_region_counts_once_in_its_unit),
        cmocka_unit_test(text_cut_anywhere_stays_within_the_limits),
        cmocka_unit_test(real_samples_give_their_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
