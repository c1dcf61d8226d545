/* MODEL SIDE THREADS RUNS RATE: for each line of input, each thread runs the model RUNS times on a
 * 1x3xSIDExSIDE input, at RATE runs a second in all (0 for flat out). Prints µs a run, and runs a
 * second. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <onnxruntime_c_api.h>

static const OrtApi *ort;
static OrtSession *session;
static OrtValue *input;
static long runs;
static double period_s;

static void check(OrtStatus *status)
{
    if (!status)
        return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(1);
}

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void infer(void)
{
    OrtValue *output = NULL;
    check(ort->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
                   (const char *[]){"y"}, 1, &output));
    ort->ReleaseValue(output);
}

static void *work(void *unused)
{
    double start_s = now_s();
    for (long i = 0; i < runs; i++) {
        while (period_s > 0 && now_s() < start_s + (double)i * period_s)
            nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
        infer();
    }
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[64];
    long thread_count = count == 6 ? strtol(arguments[3], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > 64)
        return 2;
    long side = strtol(arguments[2], NULL, 10);
    double rate = strtod(arguments[5], NULL);
    runs = strtol(arguments[4], NULL, 10);
    period_s = rate > 0 ? (double)thread_count / rate : 0;

    OrtEnv *environment;
    OrtSessionOptions *options;
    OrtMemoryInfo *memory;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "loop", &environment));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1));
    check(ort->CreateSession(environment, arguments[1], options, &session));
    check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    size_t bytes = (size_t)(3 * side * side) * sizeof(float);
    float *pixels = calloc(1, bytes);
    check(ort->CreateTensorWithDataAsOrtValue(memory, pixels, bytes, (int64_t[]){1, 3, side, side},
                                              4, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    infer();

    for (char line[8]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        double start_s = now_s();
        for (long i = 0; i < thread_count; i++)
            pthread_create(&threads[i], NULL, work, NULL);
        for (long i = 0; i < thread_count; i++)
            pthread_join(threads[i], NULL);
        double elapsed_s = now_s() - start_s;
        printf("%f %f\n", elapsed_s * 1e6 / (double)runs,
               (double)(runs * thread_count) / elapsed_s);
    }
    ort->ReleaseSession(session);
    ort->ReleaseEnv(environment);
    free(pixels);
    return 0;
}
