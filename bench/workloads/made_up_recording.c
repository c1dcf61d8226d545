/*
 * made_up_recording OUT SECONDS INFERENCES [DAYS]: writes a 100 Hz recording of an imaginary
 * service through the real recorder, on a machine that has been up for DAYS.
 *
 * Nine tenths of the inferences are of an encoder, on four threads at once, and the rest of a
 * ranker on a GPU. Halfway through, memory is 1 GiB higher for one sample.
 */
#include <stdio.h>
#include <stdlib.h>

#include "timeline/file.h"
#include "timeline/metrics.h"
#include "timeline/recorder.h"

#define TICK_NS (10 * NS_PER_MS)
#define TICKS_A_FLUSH 70
#define WALL_START_NS (INT64_C(1750000000) * NS_PER_S)
#define MIB (INT64_C(1) << 20)
#define PID 4000
#define CORES 8
#define ENCODER_THREADS 4
#define CALLERS (ENCODER_THREADS + 1)

/* A quantity that wanders between `low` and `high`: a gauge's level, or a counter's growth a tick.
 */
struct signal {
    uint32_t track;
    bool is_counter;
    int ticks_apart;
    int64_t low, high, step, value;
};

struct caller {
    int64_t left, period_ns;
    struct span next;
};

static struct recorder *recorder;
static struct signal signals[64];
static size_t signal_count;
static struct caller callers[CALLERS];

static int64_t random_in(int64_t low, int64_t high)
{
    static uint64_t state = 88172645463325252U;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return low + (int64_t)(state % (uint64_t)(high - low + 1));
}

static bool append(void *file, const uint8_t *chunk, size_t size)
{
    return recording_file_append(file, chunk, size, NULL);
}

static struct signal *add_signal(struct track_definition track, int ticks_apart, int64_t low,
                                 int64_t high)
{
    track.resolution_ns = ticks_apart * TICK_NS;
    track.source = "made up";
    signals[signal_count] = (struct signal){
        .track = recorder_track(recorder, &track),
        .is_counter = track.kind == TRACK_COUNTER,
        .ticks_apart = ticks_apart,
        .low = low,
        .high = high,
        .step = max_i64(track.step_ns, 1),
    };
    return &signals[signal_count++];
}

static void define_machine(int64_t start_ns)
{
    recorder_define(recorder, &(struct definition){
                                  .kind = DEFINITION_RECORDING,
                                  .recording = {INFERSPY_VERSION, "Linux", "made up", "x86_64",
                                                CORES, start_ns, 100, PID, "made up"},
                              });
    struct track_definition cpu = metric_track(METRIC_CPU_TIME, SCOPE_SYSTEM);
    cpu.step_ns = TICK_NS;
    add_signal(cpu, 1, 3 * TICK_NS, 6 * TICK_NS)->value = start_ns;
    for (char name[] = "0"; name[0] < '0' + CORES; name[0]++) {
        cpu.instance = name;
        add_signal(cpu, 10, TICK_NS / 4, TICK_NS);
    }
    add_signal(metric_track(METRIC_MEMORY_USED, SCOPE_SYSTEM), 10, 4000 * MIB, 4010 * MIB);
}

static void define_gpu(void)
{
    struct definition gpu = {.kind = DEFINITION_DEVICE,
                             .device = {"gpu", "0000:01:00.0", "Made-up GPU", "made up"}};
    const struct {
        enum metric metric;
        enum track_scope scope;
        int64_t low, high;
    } figures[] = {
        {METRIC_BUSY_TIME, SCOPE_DEVICE, TICK_NS / 2, 3 * TICK_NS / 4},
        {METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, TICK_NS / 4, TICK_NS / 2},
        {METRIC_MEMORY_USED, SCOPE_DEVICE_SHARE, 900 * MIB, 910 * MIB},
        {METRIC_ENERGY, SCOPE_DEVICE, 600000, 900000},
        {METRIC_TEMPERATURE, SCOPE_DEVICE, 333150, 335150},
    };
    uint32_t id = recorder_define(recorder, &gpu);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        struct track_definition track = metric_track(figures[i].metric, figures[i].scope);
        track.device = id;
        add_signal(track, 10, figures[i].low, figures[i].high);
    }
}

/* Returns the signal of its resident memory. */
static struct signal *define_program(void)
{
    recorder_define(recorder, &(struct definition){.kind = DEFINITION_PROCESS,
                                                   .process = {PID, 1, .name = "made-up-service"}});
    for (int tid = PID; tid < PID + CALLERS; tid++) {
        recorder_define(recorder, &(struct definition){.kind = DEFINITION_THREAD,
                                                       .thread = {PID, tid, "worker"}});
        struct track_definition cpu = metric_track(METRIC_CPU_TIME, SCOPE_THREAD);
        cpu.pid = PID;
        cpu.tid = tid;
        add_signal(cpu, 1, TICK_NS / 3, 2 * TICK_NS / 3);
    }
    add_signal(metric_track(METRIC_CPU_TIME, SCOPE_TARGET), 1, 2 * TICK_NS, 3 * TICK_NS);
    add_signal(metric_track(METRIC_IO_READ, SCOPE_TARGET), 1, 0, 20000);
    add_signal(metric_track(METRIC_IO_WRITE, SCOPE_TARGET), 1, 0, 4000);
    add_signal(metric_track(METRIC_CONTEXT_SWITCHES, SCOPE_TARGET), 1, 5, 40);
    add_signal(metric_track(METRIC_PAGE_FAULTS, SCOPE_TARGET), 1, 0, 10);
    add_signal(metric_track(METRIC_VMS, SCOPE_TARGET), 1, 2048 * MIB, 2049 * MIB);
    add_signal(metric_track(METRIC_THREADS, SCOPE_TARGET), 1, CALLERS, CALLERS);
    return add_signal(metric_track(METRIC_RSS, SCOPE_TARGET), 1, 500 * MIB, 502 * MIB);
}

static uint32_t create_session(const char *model, const char *providers, int64_t start_ns)
{
    struct definition session = {
        .kind = DEFINITION_SESSION,
        .session = {PID, model, model, providers, "1.24.2", "c-api", 2, 1, 1, 0, 0, 1, 0, ""}};
    uint32_t id = recorder_define(recorder, &session);
    recorder_span(recorder, &(struct span){.kind = SPAN_SESSION_CREATION,
                                           .attribution = ATTRIBUTION_NONE,
                                           .session = id,
                                           .tid = PID,
                                           .start_ns = start_ns,
                                           .end_ns = start_ns + 8 * TICK_NS,
                                           .thread_cpu_ns = UNKNOWN,
                                           .pool_cpu_ns = UNKNOWN,
                                           .thread_wait_ns = UNKNOWN,
                                           .pool_wait_ns = UNKNOWN});
    return id;
}

static void plan_run(struct caller *caller, int64_t start_ns)
{
    static const char *const shapes[] = {"ids[1,32]", "ids[1,64]", "ids[1,128]", "ids[1,512]"};
    int64_t shape = random_in(0, 99) ? random_in(0, 2) : 3;
    int64_t eighth_ns = caller->period_ns / 8;
    int64_t duration_ns = shape == 3
                              ? random_in(5 * eighth_ns, 7 * eighth_ns)
                              : random_in((shape + 2) * eighth_ns / 2, (shape + 2) * eighth_ns);
    bool fails = random_in(0, 1999) == 0;
    struct span *span = &caller->next;
    span->outcome = fails ? OUTCOME_FAILED : OUTCOME_OK;
    span->error = fails ? "made-up failure" : NULL;
    span->inputs = shapes[shape];
    span->start_ns = start_ns;
    span->end_ns = start_ns + duration_ns;
    span->thread_wait_ns = random_in(0, duration_ns / 50);
    span->thread_cpu_ns = duration_ns - span->thread_wait_ns;
    span->pool_cpu_ns = random_in(0, duration_ns / 2);
}

static void start_callers(int64_t start_ns, int64_t length_ns, int64_t inferences)
{
    uint32_t encoder = create_session("encoder.onnx", "CPUExecutionProvider", start_ns);
    uint32_t ranker = create_session("ranker.onnx", "CUDAExecutionProvider", start_ns);
    int64_t each = inferences * 9 / 10 / ENCODER_THREADS;
    for (int i = 0; i < CALLERS; i++) {
        bool encodes = i < ENCODER_THREADS;
        struct caller *caller = &callers[i];
        caller->left = encodes ? each : inferences - ENCODER_THREADS * each;
        caller->period_ns = (length_ns - 20 * TICK_NS) / (caller->left + 1);
        caller->next =
            (struct span){.kind = SPAN_INFERENCE,
                          .attribution = encodes ? ATTRIBUTION_SHARED : ATTRIBUTION_EXACT,
                          .session = encodes ? encoder : ranker,
                          .tid = PID + i};
        plan_run(caller, start_ns + 10 * TICK_NS + random_in(0, caller->period_ns / 4));
    }
}

/* In order of their end, as the monitor records them. */
static void record_runs_until(int64_t now_ns)
{
    for (;;) {
        struct caller *first = NULL;
        for (struct caller *caller = callers; caller < callers + CALLERS; caller++)
            if (caller->left && (!first || caller->next.end_ns < first->next.end_ns))
                first = caller;
        if (!first || first->next.end_ns > now_ns)
            return;
        recorder_span(recorder, &first->next);
        first->left--;
        plan_run(first, first->next.start_ns + first->period_ns);
    }
}

static void record_open_runs(int64_t now_ns)
{
    for (const struct caller *caller = callers; caller < callers + CALLERS; caller++) {
        struct span open = caller->next;
        open.end_ns = now_ns;
        if (caller->left && open.start_ns < now_ns)
            recorder_open_span(recorder, &open);
    }
}

static void record_samples(int64_t tick, int64_t now_ns, const struct signal *spiking)
{
    for (struct signal *signal = signals; signal < signals + signal_count; signal++) {
        int64_t drawn = random_in(signal->low, signal->high);
        signal->value = signal->is_counter ? signal->value + drawn : drawn;
        int64_t value = signal->value - signal->value % signal->step;
        if (tick % signal->ticks_apart == 0)
            recorder_sample(recorder, signal->track, now_ns,
                            signal == spiking ? value + 1024 * MIB : value);
    }
}

static void record(int64_t start_ns, int64_t ticks, int64_t inferences)
{
    define_machine(start_ns);
    define_gpu();
    const struct signal *memory = define_program();
    start_callers(start_ns, ticks * TICK_NS, inferences);
    recorder_mark(recorder, &(struct mark){.start_ns = start_ns + 20 * TICK_NS,
                                           .end_ns = start_ns + 60 * TICK_NS,
                                           .first_output_ns = start_ns + 30 * TICK_NS,
                                           .pid = PID,
                                           .tokens = 12,
                                           .name = "made-up chat"});
    for (int64_t tick = 0; tick <= ticks; tick++) {
        int64_t now_ns = start_ns + tick * TICK_NS + random_in(0, 100 * NS_PER_US);
        record_samples(tick, now_ns, tick == ticks / 2 ? memory : NULL);
        record_runs_until(now_ns);
        if (tick == ticks)
            recorder_note(recorder, &(struct note){NOTE_TARGET_EXIT, now_ns, PID, 0, ""});
        else if (tick % TICKS_A_FLUSH != TICKS_A_FLUSH - 1)
            continue;
        record_open_runs(now_ns);
        recorder_flush(recorder, now_ns, WALL_START_NS + now_ns - start_ns, tick == ticks);
    }
}

int main(int argc, char **argv)
{
    int64_t seconds = argc > 3 ? strtoll(argv[2], NULL, 10) : 0;
    int64_t inferences = argc > 3 ? strtoll(argv[3], NULL, 10) : 0;
    int64_t days = argc > 4 ? strtoll(argv[4], NULL, 10) : 1;
    if (seconds < 1 || seconds > 86400 || inferences < 0 || inferences > 100000 * seconds ||
        days < 0 || days > 10000) {
        fputs("usage: made_up_recording OUT SECONDS INFERENCES [DAYS]\n", stderr);
        return 2;
    }
    struct error error = {"out of memory"};
    struct recording_file *file = recording_file_create(argv[1], true, &error);
    recorder = file ? recorder_create(append, file) : NULL;
    bool recorded = recorder != NULL;
    if (recorded)
        record(days * 86400 * NS_PER_S + 123456789, seconds * 100, inferences);
    recorder_destroy(recorder);
    if (recording_file_close(file, &error) && recorded)
        return 0;
    fprintf(stderr, "made_up_recording: %s\n", error.text);
    return 1;
}
