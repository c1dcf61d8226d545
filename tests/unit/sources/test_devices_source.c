/* The devices source, with its real threads, over made-up backends. */
#include "support/unit.h"

#include <stdatomic.h>
#include <stdio.h>

#include "os/clock.h"
#include "os/thread.h"
#include "sources/devices/devices.h"
#include "sources/played_tracks.h"

struct fake {
    struct device_identity devices[2];
    struct backend_lack lack; /* if it has no device */
    struct device_reading reading;
    bool is_half_busy;
    int lost_at, blocks_at; /* the number of a read, from 1 */
    atomic_bool blocks_open, is_released;
    atomic_int opens, reads, closes, pid_sum;
};

static struct fake fakes[4];
static struct device_backend backends[COUNT_OF(fakes)];
static const struct device_backend *const list[] = {backends, backends + 1, backends + 2,
                                                    backends + 3};

static void nap(void)
{
    struct os_event *never = os_event_create();
    os_event_wait(never, os_clock_ns() + 2 * MS);
    os_event_destroy(never);
}

static void await(const atomic_int *counter, int wanted)
{
    for (int64_t limit_ns = os_clock_ns() + 20000 * MS; *counter < wanted; nap())
        assert_true(os_clock_ns() < limit_ns);
}

static void *open_fake(struct fake *fake, struct device_identity *devices, size_t *count,
                       struct backend_lack *lack)
{
    fake->opens++;
    while (fake->blocks_open && !fake->is_released)
        nap();
    for (*count = 0; *count < 2 && *fake->devices[*count].id; ++*count)
        devices[*count] = fake->devices[*count];
    *lack = fake->lack;
    return *count ? fake : NULL;
}

#define OPENER(n)                                                                                  \
    static void *open_##n(struct device_identity devices[DEVICES_MAX], size_t *count,              \
                          struct backend_lack *lack)                                               \
    {                                                                                              \
        return open_fake(&fakes[n], devices, count, lack);                                         \
    }
OPENER(0)
OPENER(1)
OPENER(2)
OPENER(3)

static enum device_state read_fake(void *state, size_t index, const struct device_request *request,
                                   struct device_reading *reading)
{
    (void)index;
    struct fake *fake = state;
    int sum = 0;
    for (size_t i = 0; i < request->pid_count; i++)
        sum += request->pids[i];
    fake->pid_sum = sum;
    int number = ++fake->reads;
    while (number == fake->blocks_at && !fake->is_released)
        nap();
    *reading = fake->reading;
    if (fake->is_half_busy)
        device_engine(&reading->whole, "compute")->utilization = UTILIZATION_FULL / 2;
    return number == fake->lost_at ? DEVICE_LOST : DEVICE_READ;
}

static void close_fake(void *state)
{
    ((struct fake *)state)->closes++;
}

static struct {
    struct tape *tape;
    struct source_context context;
    void *state;
    struct played played;
} run;

static int set_up(void **state)
{
    (void)state;
    memset(&run, 0, sizeof run);
    memset(fakes, 0, sizeof fakes);
    backends[0] = (struct device_backend){"best", false, open_0, read_fake, close_fake};
    backends[1] = (struct device_backend){"second", false, open_1, read_fake, close_fake};
    backends[2] = (struct device_backend){"third", false, open_2, read_fake, close_fake};
    backends[3] = (struct device_backend){"rapl", false, open_3, read_fake, close_fake};
    for (size_t i = 0; i < COUNT_OF(fakes); i++) {
        fakes[i].reading = device_reading_unknown();
        fakes[i].lack = (struct backend_lack){{"not here"}, "install it", true};
    }
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    played_free(&run.played);
    return 0;
}

static void tick(bool last)
{
    devices_source.sample(
        run.state, &(struct tick){os_clock_ns(), .sample = true, .drain = true, .last = last});
}

static void start(const char *gpu)
{
    run.tape = tape_create();
    run.context = (struct source_context){.recorder = run.tape->recorder,
                                          .options = {.gpu = gpu, .device_hz = DEVICES_MAX_HZ}};
    run.state = devices_open(&run.context, list, COUNT_OF(list), NULL);
    assert_non_null(run.state);
    devices_source.watch(run.state, 100, UNKNOWN);
    devices_source.watch(run.state, 20, UNKNOWN);
    devices_source.after_watch(run.state);
    tick(false);
}

/* The recorder is freed too, so that a sanitizer sees any later use of it. */
static void finish(void)
{
    tick(true);
    recorder_flush(run.tape->recorder, os_clock_ns(), 0, true);
    devices_source.close(run.state);
    run.played = tape_play(run.tape);
    tape_destroy(run.tape);
}

static size_t defined(enum definition_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < run.played.definitions.count; i++)
        count += run.played.definitions.items[i]->kind == kind;
    return count;
}

static struct unavailable_definition unavailable(const char *what)
{
    for (size_t i = 0; i < run.played.definitions.count; i++) {
        const struct definition *each = run.played.definitions.items[i];
        if (each->kind == DEFINITION_UNAVAILABLE && strcmp(each->unavailable.what, what) == 0)
            return each->unavailable;
    }
    return (struct unavailable_definition){"", "", ""};
}

static struct played_track whole(const char *name)
{
    return played_track(&run.played, SCOPE_DEVICE, name, "");
}

static const struct device_identity gpu = {DEVICE_GPU, "0000:0a:00.0", "", "Card", 0};
static const struct device_identity meter = {DEVICE_CPU, "package-0", "", "CPU", 0};

static void no_device_gives_two_lines_and_no_tracks(void **state)
{
    (void)state;
    start(NULL);
    finish();
    assert_int_equal(run.played.definitions.count, 2);
    assert_string_equal(unavailable("accelerators").why, "no GPU or NPU was found");
    assert_string_equal(unavailable("accelerators").fix, "");
    assert_string_equal(unavailable("energy").why, "not here");
    assert_string_equal(unavailable("energy").fix, "install it");
}

static void a_half_busy_engine_gives_half(void **state)
{
    (void)state;
    fakes[0].devices[0] = gpu;
    fakes[0].is_half_busy = true;
    fakes[0].reading.lack = "no power";
    start(NULL);
    await(&fakes[0].reads, 2);
    assert_int_equal(fakes[0].pid_sum, 120);
    devices_source.unwatch(run.state, 100);
    await(&fakes[0].reads, fakes[0].reads + 2);
    finish();
    assert_int_equal(fakes[0].pid_sum, 20);
    struct played_track busiest = whole("busy_time");
    assert_near((double)busiest.growth / (double)busiest.span_ns, 0.5, 0.001);
    assert_int_equal(busiest.count, fakes[0].reads);
    assert_int_equal(busiest.definition->resolution_ns, NS_PER_S / DEVICES_MAX_HZ);
    assert_string_equal(unavailable("some best figures of Card (0000:0a:00.0)").why, "no power");
    assert_int_equal(defined(DEFINITION_UNAVAILABLE), 2);
}

static void a_device_shows_once_and_meters_stay_apart(void **state)
{
    (void)state;
    fakes[0].devices[0] = gpu;
    fakes[0].blocks_open = true;
    fakes[1].devices[0] = (struct device_identity){DEVICE_GPU, "0000:0A:00.0", "luid", "Same", 0};
    fakes[2].devices[0] = (struct device_identity){DEVICE_GPU, "luid", "", "Same", 0};
    fakes[3].devices[0] = fakes[3].devices[1] = meter;
    fakes[0].reading.temperature_mk = 1;
    fakes[1].reading.power_uw = fakes[2].reading.power_uw = 2;
    start(NULL);
    await(&fakes[2].opens, 1);
    await(&fakes[3].reads, 2); /* meters wait for nobody */
    fakes[0].is_released = true;
    await(&fakes[2].closes, 1);
    finish();
    assert_int_equal(defined(DEFINITION_DEVICE), 3);
    assert_int_equal(fakes[1].reads + fakes[2].reads, 0);
    assert_string_equal(whole("temperature").definition->source, "best");
}

static void a_supplement_adds_only_what_is_lacking(void **state)
{
    (void)state;
    fakes[0].devices[0] = fakes[1].devices[0] = gpu;
    fakes[0].devices[0].min_period_ns = 3600 * NS_PER_S;
    backends[1].supplements = true;
    fakes[0].reading.temperature_mk = 1;
    fakes[1].reading.temperature_mk = fakes[1].reading.power_uw = 2;
    start(NULL);
    await(&fakes[1].reads, 3);
    finish();
    assert_int_equal(defined(DEFINITION_DEVICE), 1);
    assert_int_equal(defined(DEFINITION_TRACK), 2);
    assert_int_equal(whole("temperature").last.value, 1);
    assert_int_equal(whole("temperature").count, 2); /* the first and the last reading */
    assert_string_equal(whole("power").definition->source, "second");
}

static void a_forced_backend_says_why_it_failed(void **state)
{
    (void)state;
    fakes[0].devices[0] = gpu;
    fakes[3].devices[0] = meter;
    fakes[3].reading.energy_uj = 5;
    start("second");
    await(&fakes[3].reads, 1);
    finish();
    assert_int_equal(fakes[0].opens, 0);
    assert_string_equal(unavailable("accelerators").why,
                        "no GPU or NPU was found; second: not here");
    assert_true(whole("energy").count >= 2);
    struct error error;
    assert_true(devices_check_choice("none", &error));
    assert_false(devices_check_choice("rapl", &error));
    assert_non_null(strstr(error.text, "auto, none"));
}

static void a_lost_device_is_retired_and_a_silent_one_is_noted(void **state)
{
    (void)state;
    fakes[0].devices[0] = gpu;
    fakes[0].is_half_busy = true;
    fakes[0].lost_at = 3;
    fakes[3].devices[0] = meter;
    start(NULL);
    await(&fakes[0].closes, 1);
    finish();
    assert_int_equal(fakes[0].reads, 3);
    size_t retired = 0;
    for (size_t i = 0; i < run.played.retirements.count; i++)
        retired += run.played.retirements.items[i].time_ns != UNKNOWN;
    assert_int_equal(retired, 3); /* the device, its engine and the busiest */
    assert_non_null(strstr(unavailable("Card (0000:0a:00.0)").why, "lost"));
    assert_non_null(strstr(unavailable("CPU (package-0)").why, "no figures"));
}

static void block_the_best(void)
{
    fakes[0].devices[0] = gpu;
    fakes[0].is_half_busy = true;
    fakes[0].blocks_at = 2;
    fakes[1].devices[0] = (struct device_identity){DEVICE_NPU, "npu", "", "NPU", 0};
    fakes[1].reading.power_uw = 1;
    start(NULL);
    await(&fakes[0].reads, 2);
    /* If any of these waited for the read, the test would never end. */
    devices_source.watch(run.state, 3, UNKNOWN);
    tick(false);
    await(&fakes[1].reads, fakes[1].reads + 2);
}

static void a_read_that_blocks_holds_up_nothing_else(void **state)
{
    (void)state;
    block_the_best();
    fakes[0].is_released = true;
    await(&fakes[0].reads, 3);
    finish();
    assert_string_equal(unavailable("devices through best").why, "");
    assert_int_equal(whole("busy_time").count, fakes[0].reads);
}

static void a_read_that_outlasts_the_recording_is_abandoned(void **state)
{
    (void)state;
    block_the_best();
    finish();
    assert_non_null(strstr(unavailable("devices through best").why, "hung"));
    assert_int_equal(whole("busy_time").count, 1);
    fakes[0].is_released = true;
    await(&fakes[0].closes, 1);
}

static void note_line(void *context, const struct probe_result *result)
{
    char *lines = context;
    size_t length = strlen(lines);
    snprintf(lines + length, 1024 - length, "%d %s: %s%s\n", result->works, result->what,
             result->detail, result->fix ? " [fix]" : "");
}

static void doctor_lists_devices_gaps_and_hangs(void **state)
{
    (void)state;
    fakes[0].devices[0] = fakes[1].devices[0] = gpu;
    fakes[3].devices[0] = meter;
    fakes[3].blocks_open = true;
    char lines[1024] = "";
    devices_probe(&(struct probe_sink){note_line, lines}, list, COUNT_OF(list), 600 * MS);
    fakes[3].is_released = true;
    await(&fakes[3].closes, 1);
    assert_string_equal(lines, "1 GPU: Card (0000:0a:00.0), through best\n"
                               "1 source second: has only the devices above; --gpu can choose it\n"
                               "0 source third: not here [fix]\n"
                               "0 source rapl: its driver hung: it did not answer in time [fix]\n");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_device_gives_two_lines_and_no_tracks),
        TEST(a_half_busy_engine_gives_half),
        TEST(a_device_shows_once_and_meters_stay_apart),
        TEST(a_supplement_adds_only_what_is_lacking),
        TEST(a_forced_backend_says_why_it_failed),
        TEST(a_lost_device_is_retired_and_a_silent_one_is_noted),
        TEST(a_read_that_blocks_holds_up_nothing_else),
        TEST(a_read_that_outlasts_the_recording_is_abandoned),
        TEST(doctor_lists_devices_gaps_and_hangs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
