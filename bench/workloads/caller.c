/* The twin of caller.py, which describes the options, on the C API. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <onnxruntime_c_api.h>

#define MOST 8 /* of sessions, inputs and dimensions */

static const OrtApi *ort;
static OrtAllocator *allocator;
static char **arguments;

static void check(OrtStatus *status)
{
    if (!status)
        return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(1);
}

static const char *option(const char *name, const char *fallback)
{
    for (char **at = arguments + 2; at[0] && at[1]; at += 2) {
        if (strcmp(at[0], name) == 0)
            fallback = at[1];
    }
    return fallback;
}

static int number(const char *name, const char *fallback)
{
    return (int)strtol(option(name, fallback), NULL, 10);
}

static double now_s(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static OrtSession *open_session(const OrtEnv *environment)
{
    OrtSessionOptions *options;
    OrtSession *session;
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, number("--threads", "1")));
    check(ort->AddSessionConfigEntry(options, "session.intra_op.allow_spinning",
                                     option("--spinning", "0")));
    check(ort->CreateSession(environment, arguments[1], options, &session));
    ort->ReleaseSessionOptions(options);
    return session;
}

static OrtValue *make_input(const OrtSession *session, size_t index, int batches)
{
    OrtTypeInfo *about;
    const OrtTensorTypeAndShapeInfo *tensor;
    ONNXTensorElementDataType type;
    check(ort->SessionGetInputTypeInfo(session, index, &about));
    check(ort->CastTypeInfoToTensorInfo(about, &tensor));
    check(ort->GetTensorElementType(tensor, &type));
    ort->ReleaseTypeInfo(about);

    int64_t shape[MOST] = {0};
    size_t rank = 0, bytes = type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 ? 8 : 4;
    for (char *at = (char *)option("--shape", "1"); *at && rank < MOST; at += *at == 'x') {
        shape[rank] = strtol(at, &at, 10) * (rank ? 1 : batches);
        bytes *= (size_t)shape[rank++];
    }
    OrtValue *value;
    void *elements;
    check(ort->CreateTensorAsOrtValue(allocator, shape, rank, type, &value));
    check(ort->GetTensorMutableData(value, &elements));
    memset(elements, 0, bytes);
    return value;
}

struct feed {
    size_t count;
    char *names[MOST], *output;
    OrtValue *usual[MOST], *large[MOST];
};

static void make_feed(struct feed *feed, const OrtSession *session)
{
    check(ort->SessionGetInputCount(session, &feed->count));
    check(ort->SessionGetOutputName(session, 0, allocator, &feed->output));
    if (feed->count > MOST)
        exit(2);
    for (size_t i = 0; i < feed->count; i++) {
        check(ort->SessionGetInputName(session, i, allocator, &feed->names[i]));
        feed->usual[i] = make_input(session, i, 1);
        feed->large[i] = make_input(session, i, number("--large-batch", "1"));
    }
}

static void infer(OrtSession *session, const struct feed *feed, OrtValue *const *inputs)
{
    OrtValue *output = NULL;
    check(ort->Run(session, NULL, (const char *const *)feed->names, (const OrtValue *const *)inputs,
                   feed->count, (const char *const *)&feed->output, 1, &output));
    ort->ReleaseValue(output);
}

int main(int count, char **given)
{
    arguments = given;
    int session_count = count > 1 ? number("--sessions", "1") : 0;
    if (session_count < 1 || session_count > MOST)
        return 2;
    OrtEnv *environment;
    OrtSession *sessions[MOST];
    struct feed feed;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "caller", &environment));
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    for (int i = 0; i < session_count; i++)
        sessions[i] = open_session(environment);
    make_feed(&feed, sessions[0]);

    int requests = number("--requests", "60");
    struct timespec pause = {.tv_nsec = number("--pause-ms", "5") * 1000000L};
    double cpu_before_s = now_s(CLOCK_PROCESS_CPUTIME_ID);
    double until_s = now_s(CLOCK_MONOTONIC) + number("--least-ms", "0") / 1e3;
    printf("{\"latency_ms\": [");
    for (int request = -number("--warm-up", "0");; request++) {
        double start_s = now_s(CLOCK_MONOTONIC);
        if (request >= requests && start_s >= until_s)
            break;
        for (int i = 0; i < session_count; i++)
            infer(sessions[i], &feed, request % 10 == 9 ? feed.large : feed.usual);
        if (request >= 0)
            printf("%s%f", request ? ", " : "", (now_s(CLOCK_MONOTONIC) - start_s) * 1e3);
        if (pause.tv_nsec)
            nanosleep(&pause, NULL);
    }
    printf("], \"cpu_seconds\": %f}\n", now_s(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_s);
    for (int i = 0; i < session_count; i++)
        ort->ReleaseSession(sessions[i]);
    ort->ReleaseEnv(environment);
    return 0;
}
