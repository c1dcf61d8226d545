/* MODEL WORKERS RATE RUNS: forks RATE workers a second. Each creates a session, runs a 1x3x1x1
 * input RUNS times, stays a moment, and ends: every other one without releasing its session. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <onnxruntime_c_api.h>

#define STAY_US 40000
#define MOST_AT_ONCE 32

static const OrtApi *ort;

static void check(OrtStatus *status)
{
    if (!status)
        return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    _exit(1);
}

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static OrtSession *create_and_run(OrtEnv *environment, const char *model, long runs)
{
    OrtSessionOptions *options;
    OrtSession *session;
    OrtMemoryInfo *memory;
    OrtValue *input;
    float pixels[3] = {0};
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1));
    check(ort->CreateSession(environment, model, options, &session));
    check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, pixels, sizeof pixels,
                                              (int64_t[]){1, 3, 1, 1}, 4,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    for (long i = 0; i < runs; i++) {
        OrtValue *output = NULL;
        check(ort->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
                       (const char *[]){"y"}, 1, &output));
        ort->ReleaseValue(output);
    }
    ort->ReleaseValue(input);
    ort->ReleaseMemoryInfo(memory);
    ort->ReleaseSessionOptions(options);
    return session;
}

static void reap(void)
{
    int status;
    if (wait(&status) < 0 || status != 0)
        _exit(1);
}

int main(int count, char **arguments)
{
    if (count != 5)
        return 2;
    long workers = strtol(arguments[2], NULL, 10), runs = strtol(arguments[4], NULL, 10), alive = 0;
    double rate = strtod(arguments[3], NULL), start_s = now_s();
    OrtEnv *environment;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "workers", &environment));
    /* What the runtime sets up once is then done before any fork. */
    ort->ReleaseSession(create_and_run(environment, arguments[1], 0));
    for (long i = 0; i < workers; i++, alive++) {
        while (now_s() < start_s + (double)i / rate)
            usleep(1000);
        for (; alive >= MOST_AT_ONCE; alive--)
            reap();
        if (fork() != 0)
            continue;
        OrtSession *session = create_and_run(environment, arguments[1], runs);
        usleep(STAY_US);
        if (i % 2)
            ort->ReleaseSession(session);
        _exit(0);
    }
    while (alive--)
        reap();
    _exit(0);
}
