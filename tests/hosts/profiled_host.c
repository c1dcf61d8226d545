/* profiled_host MODEL: sessions whose profiles end in each way that the C API has.
 *
 * In order of creation, with how many times each runs: released (2), made with no options (3),
 * profiled by the program (4), never released (5). MODEL is heavy.onnx. */

#include "platform.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef RELEASES_VERBOSE_ENVIRONMENT
#define LOG_LEVEL ORT_LOGGING_LEVEL_VERBOSE
#else
#define LOG_LEVEL ORT_LOGGING_LEVEL_WARNING
#endif

static const OrtApi *api;
static OrtAllocator *allocator;

static void check(OrtStatus *status)
{
    if (!status)
        return;
    fprintf(stderr, "profiled_host: %s\n", api->GetErrorMessage(status));
    exit(1);
}

static OrtSession *create_and_run(OrtEnv *environment, const char *model,
                                  const OrtSessionOptions *options, int runs)
{
    static const char *const input_names[] = {"x"}, *const output_names[] = {"y"};
    static float zeros[256];
    OrtSession *session = NULL;
    OrtMemoryInfo *memory = NULL;
    OrtValue *input = NULL;
    check(api->CreateSession(environment, platform_path(model), options, &session));
    check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, zeros, sizeof zeros, (int64_t[]){1, 256}, 2,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    for (int i = 0; i < runs; i++) {
        OrtValue *output = NULL;
        check(api->Run(session, NULL, input_names, (const OrtValue *const *)&input, 1, output_names,
                       1, &output));
        api->ReleaseValue(output);
    }
    api->ReleaseValue(input);
    api->ReleaseMemoryInfo(memory);
    return session;
}

static void end_profile(OrtSession *session)
{
    uint64_t start = 0;
    char *path = NULL;
    check(api->SessionGetProfilingStartTimeNs(session, &start));
    check(api->SessionEndProfiling(session, allocator, &path));
    printf("started %d, file '%.3s'\n", start != 0, path);
    check(api->AllocatorFree(allocator, path));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    const char *model = platform_arguments(argv)[1];
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv *environment = NULL;
    OrtSessionOptions *options = NULL;
    check(api->CreateEnv(LOG_LEVEL, "host", &environment));
    check(api->GetAllocatorWithDefaultOptions(&allocator));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, 1));

    OrtSession *session = create_and_run(environment, model, options, 2);
    end_profile(session);
    api->ReleaseSession(session);
    api->ReleaseSession(create_and_run(environment, model, NULL, 3));

    check(api->EnableProfiling(options, platform_path("own")));
    session = create_and_run(environment, model, options, 4);
    end_profile(session);
    api->ReleaseSession(session);
    check(api->DisableProfiling(options));

    create_and_run(environment, model, options, 5);
    if (LOG_LEVEL == ORT_LOGGING_LEVEL_VERBOSE)
        api->ReleaseEnv(environment);
    return 0;
}
