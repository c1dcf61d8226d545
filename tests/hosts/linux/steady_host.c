/* steady_host MODEL: runs dense.onnx every 20 ms until its input ends, and then ten more times.
 * It prints `started`, `ready` after the first run, and at the end how many gave the right sum. */
#include <onnxruntime_c_api.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WIDTH = 64,
    PAUSE_MS = 20,
    LAST_RUNS = 10
};

static const OrtApi *api;

static void check(OrtStatus *status)
{
    if (status) {
        fprintf(stderr, "steady_host: %s\n", api->GetErrorMessage(status));
        exit(1);
    }
}

static int runs_right(OrtSession *session, OrtAllocator *allocator, int number)
{
    OrtValue *input, *output = NULL;
    float *values, sum = 0;
    check(api->CreateTensorAsOrtValue(allocator, (int64_t[]){1, WIDTH}, 2,
                                      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    check(api->GetTensorMutableData(input, (void **)&values));
    for (int i = 0; i < WIDTH; i++)
        values[i] = (float)(number % 100);
    check(api->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
                   (const char *[]){"y"}, 1, &output));
    check(api->GetTensorMutableData(output, (void **)&values));
    for (int i = 0; i < WIDTH; i++)
        sum += values[i];
    api->ReleaseValue(input);
    api->ReleaseValue(output);
    return sum == (float)(2 * WIDTH * (number % 100));
}

int main(int count, char **words)
{
    puts("started");
    fflush(stdout);
    if (count != 2 || !(api = OrtGetApiBase()->GetApi(ORT_API_VERSION)))
        return 2;
    OrtEnv *environment;
    OrtSessionOptions *options;
    OrtSession *session;
    OrtAllocator *allocator;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "steady", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, 1));
    check(api->CreateSession(environment, words[1], options, &session));
    check(api->GetAllocatorWithDefaultOptions(&allocator));
    int runs = 1, right = runs_right(session, allocator, 1);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, PAUSE_MS) <= 0)
        right += runs_right(session, allocator, ++runs);
    for (int i = 0; i < LAST_RUNS; i++)
        right += runs_right(session, allocator, ++runs);
    api->ReleaseSession(session);
    api->ReleaseEnv(environment);
    printf("%d of %d right\n", right, runs);
    return 0;
}
