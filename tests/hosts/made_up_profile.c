/*
 * made_up_profile OUT [addresses]: writes a recording whose exports are known exactly, through the
 * real recorder. Times below are in ms from its start; tests/e2e/test_profile_exports.py reads it.
 */
#include <stdio.h>

#include "timeline/file.h"
#include "timeline/metrics.h"
#include "timeline/recorder.h"

#define START_NS (1000 * NS_PER_S)
#define AT(ms) (START_NS + (ms)*NS_PER_MS)
#define PID 700
#define CALLER 700
#define POOL 701
#define OTHER_CALLER 702
#define PROGRAM_BASE 0x400000
#define HOSTILE "</text>]]><script>alert(1)</script>&amp;\"a;b\"\n\xEF\xBF\xBF模型"

static struct recorder *recorder;

static bool append(void *file, const uint8_t *chunk, size_t size)
{
    return recording_file_append(file, chunk, size, NULL);
}

static void flush(int64_t ms, bool is_last)
{
    recorder_flush(recorder, AT(ms), INT64_C(1750000000) * NS_PER_S + ms * NS_PER_MS, is_last);
}

static uint32_t define(struct definition definition)
{
    return recorder_define(recorder, &definition);
}

static uint32_t define_session(const char *model)
{
    return define((struct definition){
        .kind = DEFINITION_SESSION,
        .session = {PID, model, model, "CPUExecutionProvider", "1.24.2", "c-api", 2, 1, 1, 0, 0, 1,
                    0, ""},
    });
}

static void run(uint32_t session, enum span_call call, int32_t tid, int64_t from, int64_t to)
{
    recorder_span(recorder, &(struct span){.kind = SPAN_INFERENCE,
                                           .call = (uint8_t)call,
                                           .session = session,
                                           .tid = tid,
                                           .start_ns = AT(from),
                                           .end_ns = AT(to),
                                           .thread_cpu_ns = 5,
                                           .pool_cpu_ns = UNKNOWN,
                                           .thread_wait_ns = UNKNOWN,
                                           .pool_wait_ns = UNKNOWN,
                                           .inputs = "x[1,8]"});
}

static void operate(uint32_t session, const char *type, int64_t from, int64_t to)
{
    recorder_operator(recorder, &(struct operator_span){.session = session,
                                                        .pid = PID,
                                                        .tid = CALLER,
                                                        .start_ns = AT(from),
                                                        .end_ns = AT(to),
                                                        .run_start_ns = AT(from / 100 * 100),
                                                        .node = "node",
                                                        .type = type,
                                                        .provider = "CPUExecutionProvider"});
}

/* A sample each 10 ms. */
static void sample(int32_t tid, int64_t from, int64_t to, const struct stack_frame *frames,
                   size_t count)
{
    for (int64_t ms = from; ms < to; ms += 10)
        recorder_stack(recorder,
                       &(struct stack_sample){AT(ms), 10 * NS_PER_MS, PID, tid, frames, count});
}

#define NATIVE(name)                                                                               \
    {                                                                                              \
        name, "app", NULL, 0, FRAME_NATIVE                                                         \
    }
#define PYTHON(name, line)                                                                         \
    {                                                                                              \
        name, NULL, "/srv/app.py", line, FRAME_PYTHON                                              \
    }
#define SAMPLE(tid, from, to, ...)                                                                 \
    sample(tid, from, to, (const struct stack_frame[]){__VA_ARGS__},                               \
           COUNT_OF(((const struct stack_frame[]){__VA_ARGS__})))

static void record_readings(void)
{
    uint32_t cpu_track, rss_track;
    struct track_definition track = metric_track(METRIC_CPU_TIME, SCOPE_THREAD);
    track.pid = PID;
    track.tid = POOL;
    cpu_track = recorder_track(recorder, &track);
    track = metric_track(METRIC_RSS, SCOPE_TARGET);
    rss_track = recorder_track(recorder, &track);
    const int64_t cpu_ms[] = {0, 50, 150, 150, 175};
    for (int64_t i = 0; i < (int64_t)COUNT_OF(cpu_ms); i++) {
        recorder_sample(recorder, cpu_track, AT(100 * i), cpu_ms[i] * NS_PER_MS);
        recorder_sample(recorder, rss_track, AT(100 * i), 4096 * (i + 1));
    }
}

/* As in a real recording, stacks come before and after their spans, and operators last. */
static void record_work(void)
{
    uint32_t encoder = define_session("encoder.onnx"), ranker = define_session("ranker.onnx");
    record_readings();
    SAMPLE(CALLER, 0, 100, NATIVE("tokenize"), NATIVE("tokenize"), NATIVE("main"));
    SAMPLE(CALLER, 100, 300, NATIVE("gemm"), NATIVE("Run"), NATIVE("main"));
    flush(290, false);
    SAMPLE(CALLER, 300, 340, {"read", "kernel", NULL, 0, FRAME_KERNEL}, NATIVE("main"));
    SAMPLE(POOL, 100, 250, NATIVE("gemm"), NATIVE("worker"));
    SAMPLE(POOL, 400, 430, NATIVE("spin"), NATIVE("worker"));
    SAMPLE(OTHER_CALLER, 150, 200, NATIVE(HOSTILE));
    SAMPLE(OTHER_CALLER, 200, 230, NATIVE("rank"));
    run(encoder, CALL_SYNC, CALLER, 100, 200);
    run(ranker, CALL_BOUND, OTHER_CALLER, 200, 230);
    run(encoder, CALL_SYNC, CALLER, 200, 300);
    run(ranker, CALL_ASYNC, OTHER_CALLER, 500, 560);
    run(ranker, CALL_ASYNC, OTHER_CALLER, 510, 540);
    run(ranker, CALL_ASYNC, OTHER_CALLER, 550, 600);
    recorder_mark(recorder, &(struct mark){MARK_CHAT_RESPONSE, AT(600), AT(700), PID, AT(620), 12,
                                           "chat model"});
    recorder_retire(recorder, encoder, AT(700));
    flush(800, false);
    SAMPLE(CALLER, 80, 100, PYTHON("predict", 3), PYTHON("<module>", 9));
    SAMPLE(CALLER, 100, 140, PYTHON("predict", 4), PYTHON("<module>", 9));
    operate(encoder, "Conv", 100, 150);
    operate(encoder, "Add", 150, 160);
    operate(encoder, "If", 150, 200);
    recorder_operator(recorder, &(struct operator_span){.session = encoder,
                                                        .pid = PID,
                                                        .tid = CALLER,
                                                        .start_ns = AT(200) - 900,
                                                        .end_ns = AT(300) + 900,
                                                        .run_start_ns = AT(200),
                                                        .type = "MatMul"});
    recorder_note(recorder, &(struct note){NOTE_TARGET_EXIT, AT(900), PID, 3, ""});
}

static void record_addresses(void)
{
    const uint64_t kernel = UINT64_C(0xFFFFF80000000000);
    const uint64_t frames[] = {kernel + 0x20, 0x99, PROGRAM_BASE + 0x1234};
    define((struct definition){.kind = DEFINITION_IMAGE,
                               .image = {0, (int64_t)kernel, 4096, UNKNOWN, 0, 0, "ntoskrnl.exe"}});
    uint32_t first = define((struct definition){
        .kind = DEFINITION_IMAGE, .image = {PID, PROGRAM_BASE, 65536, UNKNOWN, 0, 0, "C:\\a.exe"}});
    define((struct definition){.kind = DEFINITION_IMAGE,
                               .image = {PID, PROGRAM_BASE, 65536, AT(3), 0, 0, "C:\\b.dll"}});
    recorder_retire(recorder, first, AT(3));
    for (int64_t ms = 0; ms < 5; ms++)
        recorder_cpu_sample(recorder, &(struct cpu_sample){AT(ms), NS_PER_MS, PID, CALLER, 0,
                                                           frames, COUNT_OF(frames)});
}

int main(int count, char **words)
{
    struct error error = {"usage: made_up_profile OUT [addresses]"};
    struct recording_file *file = count > 1 ? recording_file_create(words[1], true, &error) : NULL;
    recorder = file ? recorder_create(append, file) : NULL;
    if (!recorder) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    define((struct definition){
        .kind = DEFINITION_RECORDING,
        .recording = {INFERSPY_VERSION, "Linux", "made up", "x86_64", 4, START_NS, 10, PID, ""},
    });
    define((struct definition){.kind = DEFINITION_PROCESS, .process = {PID, 1, .name = "<app>"}});
    define((struct definition){.kind = DEFINITION_THREAD, .thread = {PID, CALLER, "main"}});
    define((struct definition){.kind = DEFINITION_THREAD, .thread = {PID, POOL, "pool"}});
    if (count > 2)
        record_addresses();
    else
        record_work();
    flush(1000, true);
    recorder_destroy(recorder);
    return !recording_file_close(file, NULL);
}
