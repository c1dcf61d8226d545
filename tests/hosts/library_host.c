/* Uses libinferspy as a C program does: library_host RECORDING [MODEL].
 * With WITH_RUNTIME it is linked to ONNX Runtime, and runs the model 25 times. */
#include <inferspy.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%d: %s: %s\n", __LINE__, #condition, inferspy_last_error()),  \
                    exit(1)))
#define THREADS 3
#define MARKS 500

/* The library has these names too, and must keep its own to itself. */
int error_set, monitor_create, LZ4_compress_default;

static inferspy_monitor *monitor;
static atomic_bool is_done;

#ifdef WITH_RUNTIME
#include "onnxruntime_c_api.h"

static void infer(const char *model)
{
    static float ones[64];
    const OrtApi *api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    ORTCHAR_T path[1024] = {0};
    for (size_t i = 0; model[i] && i < 1023; i++)
        path[i] = model[i];
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtMemoryInfo *memory;
    OrtValue *input;
    CHECK(!api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &env));
    CHECK(!api->CreateSessionOptions(&options) && !api->SetIntraOpNumThreads(options, 3));
    CHECK(!api->CreateSession(env, path, options, &session));
    CHECK(!api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    CHECK(!api->CreateTensorWithDataAsOrtValue(memory, ones, sizeof ones, (int64_t[]){1, 64}, 2,
                                               ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    for (int i = 0; i < 25; i++) {
        OrtValue *output = NULL;
        CHECK(!api->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
                        (const char *[]){"y"}, 1, &output));
        api->ReleaseValue(output);
    }
    api->ReleaseSession(session);
    api->ReleaseEnv(env);
}
#else
static void infer(const char *model)
{
    (void)model;
}
#endif

static void check_refusals(void)
{
    inferspy_monitor *none;
    inferspy_options options = {0};
    CHECK(inferspy_monitor_create(&options, &none) == INFERSPY_ERROR_ARGUMENT && !none);
    CHECK(strstr(inferspy_last_error(), "sizeof(inferspy_options)"));
    struct {
        inferspy_options known;
        int64_t later;
    } newer = {{.size = sizeof newer}, 1};
    CHECK(inferspy_monitor_create(&newer.known, &none) == INFERSPY_ERROR_ARGUMENT);
    newer.later = 0;
    CHECK(!inferspy_monitor_create(&newer.known, &none));
    inferspy_monitor_destroy(none);
    CHECK(inferspy_monitor_start(NULL) == INFERSPY_ERROR_ARGUMENT);
    CHECK(inferspy_monitor_mark(monitor, "x", 0, 0) == INFERSPY_ERROR_STATE);
    CHECK(inferspy_monitor_mark(monitor, "x", 2, 1) == INFERSPY_ERROR_ARGUMENT);
    CHECK(inferspy_monitor_save(monitor, "unused", 0) == INFERSPY_ERROR_STATE);
}

/* Each call works or says that the monitor is in the wrong state, while another thread changes it.
 */
static void *meddle(void *unused)
{
    CHECK(!*inferspy_last_error());
    while (!is_done) {
        inferspy_metrics metrics = {.size = sizeof metrics};
        inferspy_statistics statistics = {.size = sizeof statistics};
        inferspy_result results[] = {
            inferspy_monitor_latest_metrics(monitor, &metrics), inferspy_monitor_start(monitor),
            inferspy_monitor_mark(monitor, "x", 0, inferspy_now_ns()),
            inferspy_monitor_statistics(monitor, &statistics), inferspy_monitor_stop(monitor)};
        /* A restart may come between the reading of the clock and the mark. */
        results[2] = results[2] == INFERSPY_ERROR_ARGUMENT ? INFERSPY_OK : results[2];
        for (size_t i = 0; i < sizeof results / sizeof *results; i++)
            CHECK(results[i] == INFERSPY_OK || results[i] == INFERSPY_ERROR_STATE);
    }
    return unused;
}

static void *mark(void *unused)
{
    for (int i = 0; i < MARKS; i++) {
        int64_t start_ns = inferspy_now_ns();
        CHECK(!inferspy_monitor_mark(monitor, "step", start_ns, inferspy_now_ns()));
    }
    return unused;
}

static void restart_often(void)
{
    for (int i = 0; i < 5; i++) {
        inferspy_monitor_start(monitor);
        CHECK(!inferspy_monitor_stop(monitor));
    }
    is_done = 1;
}

static void in_threads(void *(*body)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, body, NULL));
    if (meanwhile)
        meanwhile();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void check_file(const char *path, const inferspy_statistics *expected)
{
    inferspy_statistics read = {.size = sizeof read};
    CHECK(!inferspy_recording_statistics(path, &read) && read.duration_s == expected->duration_s);
    inferspy_table *table;
    CHECK(!inferspy_recording_read(path, "marks", 0, 0, &table));
    const inferspy_column *names = inferspy_table_column(table, "subject");
    CHECK(names->rows == (size_t)THREADS * MARKS && strcmp(names->texts[0], "step") == 0);
    CHECK(isnan(inferspy_table_column(table, "value")->numbers[0]));
    CHECK(!inferspy_table_column(table, "other") && !inferspy_table_column_at(table, 99));
    inferspy_table_destroy(table);
}

int main(int count, char **words)
{
    CHECK(count > 1);
    inferspy_options options = {.size = sizeof options, .gpu = "none", .hook_path = getenv("HOOK")};
    CHECK(!inferspy_monitor_create(&options, &monitor));
    check_refusals();
    in_threads(meddle, restart_often);

    CHECK(!inferspy_monitor_start(monitor));
    CHECK(inferspy_monitor_start(monitor) == INFERSPY_ERROR_STATE);
    /* A program that was built against an older, shorter struct. */
    inferspy_metrics older = {.size = offsetof(inferspy_metrics, vms_bytes), .vms_bytes = -7};
    CHECK(!inferspy_monitor_latest_metrics(monitor, &older));
    CHECK(older.rss_bytes > 0 && older.vms_bytes == -7);
    in_threads(mark, NULL);
    infer(words[2]);
    CHECK(!inferspy_monitor_stop(monitor));

    inferspy_statistics statistics = {.size = sizeof statistics};
    char *report;
    CHECK(!inferspy_monitor_statistics(monitor, &statistics));
    CHECK(!inferspy_monitor_report(monitor, &report));
    CHECK(!inferspy_monitor_save(monitor, words[1], 0));
    CHECK(inferspy_monitor_save(monitor, words[1], 0) == INFERSPY_ERROR_FILE);
    inferspy_monitor_destroy(monitor);
    check_file(words[1], &statistics);
    fputs(report, stdout);
    inferspy_free(report);
    return 0;
}
