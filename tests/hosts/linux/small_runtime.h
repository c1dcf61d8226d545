/* The least that loads ONNX Runtime and runs dense.onnx. Any failure ends the program. */
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <onnxruntime_c_api.h>

struct runtime {
    void *library;
    const OrtApi *api;
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    long runs;
};

static inline void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

#define CALL(runtime, function, ...) require(!(runtime)->api->function(__VA_ARGS__), #function)

static inline struct runtime load(const char *path, uint32_t version)
{
    struct runtime runtime = {.library = dlopen(path, RTLD_NOW), .runs = 1};
    require(runtime.library != NULL, "dlopen");
    const OrtApiBase *(*get_base)(void) = dlsym(runtime.library, "OrtGetApiBase");
    runtime.api = get_base()->GetApi(version);
    CALL(&runtime, CreateEnv, ORT_LOGGING_LEVEL_FATAL, "host", &runtime.env);
    CALL(&runtime, CreateSessionOptions, &runtime.options);
    CALL(&runtime, SetIntraOpNumThreads, runtime.options, 1);
    return runtime;
}

static inline void create(struct runtime *runtime, const char *model)
{
    CALL(runtime, CreateSession, runtime->env, model, runtime->options, &runtime->session);
}

static inline void *run(void *argument)
{
    const struct runtime *runtime = argument;
    const int64_t shape[] = {1, 64};
    float numbers[64] = {64};
    const char *input_name = "x", *output_name = "y";
    OrtMemoryInfo *memory = NULL;
    OrtValue *input = NULL, *output = NULL;
    CALL(runtime, CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault, &memory);
    CALL(runtime, CreateTensorWithDataAsOrtValue, memory, numbers, sizeof numbers, shape, 2,
         ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input);
    for (long i = 0; i < runtime->runs; i++)
        CALL(runtime, Run, runtime->session, NULL, &input_name, (const OrtValue **)&input, 1,
             &output_name, 1, &output);
    float *results = NULL;
    CALL(runtime, GetTensorMutableData, output, (void **)&results);
    require(results[0] == 2 && results[63] == 2, "the right result");
    runtime->api->ReleaseValue(output);
    runtime->api->ReleaseValue(input);
    runtime->api->ReleaseMemoryInfo(memory);
    return NULL;
}

static inline void unload(struct runtime *runtime)
{
    runtime->api->ReleaseSession(runtime->session);
    runtime->api->ReleaseSessionOptions(runtime->options);
    runtime->api->ReleaseEnv(runtime->env);
    dlclose(runtime->library);
}
