/* host MODEL CREATION ACTION: uses ONNX Runtime's C API as README.md describes.
 *
 * CREATION is file, memory, prepacked, prepacked-memory, global-pool or one-thread.
 * ACTION is sync, async, bound, concurrent, fork, crash or hang.
 * With LOAD_AT_RUN_TIME defined, it is not linked to the runtime. */

#include "platform.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CALLERS = 4,
    RUNS_PER_CALLER = 20,
    WORKERS = 2
};

static const OrtApi *api;
static const char *const input_names[] = {"x"};
static const char *const output_names[] = {"y"};

/* One way to run a session. Returns the output, or NULL if the runtime refused the input. */
typedef OrtValue *run_function(OrtSession *session, const OrtValue *input);

static bool is(const char *word, const char *other)
{
    return strcmp(word, other) == 0;
}

static void give_up(const char *why)
{
    fprintf(stderr, "host: %s\n", why);
    exit(1);
}

static void check(OrtStatus *status)
{
    if (status)
        give_up(api->GetErrorMessage(status));
}

static void print_refusal(OrtStatus *status)
{
    if (status)
        printf("refused with code %d\n", (int)api->GetErrorCode(status));
    api->ReleaseStatus(status);
}

static OrtValue *ones(int64_t rows, int64_t columns)
{
    OrtAllocator *allocator = NULL;
    OrtValue *tensor = NULL;
    float *values = NULL;
    check(api->GetAllocatorWithDefaultOptions(&allocator));
    check(api->CreateTensorAsOrtValue(allocator, (int64_t[]){rows, columns}, 2,
                                      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &tensor));
    check(api->GetTensorMutableData(tensor, (void **)&values));
    for (int64_t i = 0; i < rows * columns; i++)
        values[i] = 1;
    return tensor;
}

static OrtValue *run_sync(OrtSession *session, const OrtValue *input)
{
    OrtValue *output = NULL;
    print_refusal(api->Run(session, NULL, input_names, &input, 1, output_names, 1, &output));
    return output;
}

struct completion {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool done;
};

static void ORT_API_CALL complete(void *context, OrtValue **outputs, size_t count,
                                  OrtStatus *status)
{
    (void)outputs, (void)count;
    struct completion *completion = context;
    print_refusal(status);
    pthread_mutex_lock(&completion->lock);
    completion->done = true;
    pthread_cond_signal(&completion->changed);
    pthread_mutex_unlock(&completion->lock);
}

static OrtValue *run_async(OrtSession *session, const OrtValue *input)
{
    struct completion completion = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};
    OrtValue *output = NULL;
    check(api->RunAsync(session, NULL, input_names, &input, 1, output_names, 1, &output, complete,
                        &completion));
    pthread_mutex_lock(&completion.lock);
    while (!completion.done)
        pthread_cond_wait(&completion.changed, &completion.lock);
    pthread_mutex_unlock(&completion.lock);
    return output;
}

static OrtValue *run_bound(OrtSession *session, const OrtValue *input)
{
    OrtIoBinding *binding = NULL;
    OrtValue *output = NULL;
    OrtTensorTypeAndShapeInfo *info = NULL;
    int64_t shape[2];
    check(api->GetTensorTypeAndShape(input, &info));
    check(api->GetDimensions(info, shape, 2));
    api->ReleaseTensorTypeAndShapeInfo(info);
    output = ones(shape[0], 64);
    check(api->CreateIoBinding(session, &binding));
    check(api->BindInput(binding, "x", input));
    check(api->BindOutput(binding, "y", output));
    OrtStatus *status = api->RunWithBinding(session, NULL, binding);
    if (status) {
        api->ReleaseValue(output);
        output = NULL;
    }
    print_refusal(status);
    api->ReleaseIoBinding(binding);
    return output;
}

static void run_usual_inputs(OrtSession *session, run_function *run)
{
    static const int shapes[][2] = {{2, 64}, {2, 64}, {1, 63}, {7, 64}, {2, 64}};
    for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++) {
        OrtValue *input = ones(shapes[i][0], shapes[i][1]);
        OrtValue *output = run(session, input);
        if (output) {
            float *values = NULL, sum = 0;
            check(api->GetTensorMutableData(output, (void **)&values));
            for (int at = 0; at < shapes[i][0] * 64; at++)
                sum += values[at];
            printf("sum %.0f\n", sum);
        }
        api->ReleaseValue(output);
        api->ReleaseValue(input);
    }
}

static void run_as_worker(void *session)
{
    run_usual_inputs(session, run_sync);
}

static void *call_repeatedly(void *session)
{
    OrtValue *input = ones(256, 256);
    for (int i = 0; i < RUNS_PER_CALLER; i++)
        api->ReleaseValue(run_sync(session, input));
    api->ReleaseValue(input);
    return NULL;
}

static void run_concurrently(OrtSession *session)
{
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        if (pthread_create(&callers[i], NULL, call_repeatedly, session) != 0)
            give_up("cannot start a thread");
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
}

static void *watch_endless_run(void *action)
{
    /* Nothing but the run can use this much. */
    platform_wait_for_cpu(0.2);
    puts("in flight");
    fflush(stdout);
    if (is(action, "crash"))
        platform_crash();
    return NULL;
}

static void run_endlessly(OrtSession *session, char *action)
{
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_endless_run, action) != 0)
        give_up("cannot start a thread");
    run_sync(session, ones(3, 64));
    give_up("the endless run ended");
}

static void act(OrtSession *session, char *action)
{
    if (is(action, "sync") || is(action, "fork"))
        run_usual_inputs(session, run_sync);
    else if (is(action, "async"))
        run_usual_inputs(session, run_async);
    else if (is(action, "bound"))
        run_usual_inputs(session, run_bound);
    else if (is(action, "concurrent"))
        run_concurrently(session);
    else if (is(action, "crash") || is(action, "hang"))
        run_endlessly(session, action);
    else
        give_up("unknown action");
    for (int i = 0; is(action, "fork") && i < WORKERS; i++)
        if (platform_in_child(run_as_worker, session) != 0)
            give_up("a worker failed");
}

static OrtEnv *create_environment(const char *creation)
{
    OrtEnv *environment = NULL;
    if (!is(creation, "global-pool")) {
        check(api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "host", &environment));
        return environment;
    }
    OrtThreadingOptions *threading = NULL;
    check(api->CreateThreadingOptions(&threading));
    check(api->SetGlobalIntraOpNumThreads(threading, 2));
    check(api->SetGlobalInterOpNumThreads(threading, 1));
    check(api->SetGlobalSpinControl(threading, 0));
    check(api->CreateEnvWithGlobalThreadPools(ORT_LOGGING_LEVEL_FATAL, "host", threading,
                                              &environment));
    api->ReleaseThreadingOptions(threading);
    return environment;
}

static OrtSessionOptions *create_options(const char *creation)
{
    OrtSessionOptions *options = NULL;
    check(api->CreateSessionOptions(&options));
    if (is(creation, "global-pool")) {
        check(api->DisablePerSessionThreads(options));
        return options;
    }
    check(api->SetIntraOpNumThreads(options, is(creation, "one-thread") ? 1 : 3));
    check(api->SetInterOpNumThreads(options, 1));
    check(api->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
    return options;
}

static size_t read_model(const char *path, char *bytes, size_t capacity)
{
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(bytes, 1, capacity, file) : 0;
    if (size == 0 || size == capacity)
        give_up("cannot read the model");
    fclose(file);
    return size;
}

static OrtSession *create_session(const OrtEnv *environment, const char *model,
                                  const char *creation, OrtPrepackedWeightsContainer *weights)
{
    static char bytes[1 << 20];
    size_t size = strstr(creation, "memory") ? read_model(model, bytes, sizeof bytes) : 0;
    const ORTCHAR_T *path = platform_path(model);
    OrtSessionOptions *options = create_options(creation);
    OrtSession *session = NULL;
    if (is(creation, "memory"))
        print_refusal(api->CreateSessionFromArray(environment, bytes, size, options, &session));
    else if (is(creation, "prepacked"))
        print_refusal(api->CreateSessionWithPrepackedWeightsContainer(environment, path, options,
                                                                      weights, &session));
    else if (is(creation, "prepacked-memory"))
        print_refusal(api->CreateSessionFromArrayWithPrepackedWeightsContainer(
            environment, bytes, size, options, weights, &session));
    else
        print_refusal(api->CreateSession(environment, path, options, &session));
    api->ReleaseSessionOptions(options);
    return session;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        give_up("usage: host MODEL CREATION ACTION");
    argv = platform_arguments(argv);
#ifdef LOAD_AT_RUN_TIME
    const OrtApiBase *base = platform_load_runtime();
#else
    const OrtApiBase *base = OrtGetApiBase();
#endif
    api = base ? base->GetApi(ORT_API_VERSION) : NULL;
    if (!api)
        give_up("cannot load ONNX Runtime");

    OrtEnv *environment = create_environment(argv[2]);
    OrtPrepackedWeightsContainer *weights = NULL;
    check(api->CreatePrepackedWeightsContainer(&weights));
    OrtSession *session = create_session(environment, argv[1], argv[2], weights);
    if (session) {
        act(session, argv[3]);
        api->ReleaseSession(session);
    }
    api->ReleasePrepackedWeightsContainer(weights);
    api->ReleaseEnv(environment);
    fputs("host is done\n", stderr);
    return 7;
}
