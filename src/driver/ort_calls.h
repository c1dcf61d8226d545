/* The functions of ONNX Runtime's OrtApi table that `bench` calls. The table only ever grows, so
 * the build needs no header. A test holds this list against the real one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ORT_CALLS_VERSION 16

/* X(name, index, result, parameters). A result that is a `void *` is a status, NULL for success. */
/* clang-format off */
#define ORT_CALLS(X) \
    X(GetErrorMessage, 2, const char *, void *) \
    X(CreateEnv, 3, void *, int, const char *, void **) \
    X(CreateSession, 7, void *, void *, const void *, void *, void **) \
    X(Run, 9, void *, void *, void *, char **, void **, size_t, char **, size_t, void **) \
    X(CreateSessionOptions, 10, void *, void **) \
    X(EnableProfiling, 14, void *, void *, const void *) \
    X(DisableMemPattern, 17, void *, void *) \
    X(SetIntraOpNumThreads, 24, void *, void *, int) \
    X(SessionGetInputCount, 30, void *, void *, size_t *) \
    X(SessionGetOutputCount, 31, void *, void *, size_t *) \
    X(SessionGetInputTypeInfo, 33, void *, void *, size_t, void **) \
    X(SessionGetInputName, 36, void *, void *, size_t, void *, char **) \
    X(SessionGetOutputName, 37, void *, void *, size_t, void *, char **) \
    X(CreateTensorAsOrtValue, 48, void *, void *, const int64_t *, size_t, int, void **) \
    X(GetTensorMutableData, 51, void *, void *, void **) \
    X(FillStringTensor, 52, void *, void *, const char **, size_t) \
    X(CastTypeInfoToTensorInfo, 55, void *, void *, void **) \
    X(GetTensorElementType, 60, void *, void *, int *) \
    X(GetDimensionsCount, 61, void *, void *, size_t *) \
    X(GetDimensions, 62, void *, void *, int64_t *, size_t) \
    X(GetSymbolicDimensions, 63, void *, void *, const char **, size_t) \
    X(AllocatorFree, 76, void *, void *, void *) \
    X(GetAllocatorWithDefaultOptions, 78, void *, void **) \
    X(ReleaseEnv, 92, void, void *) \
    X(ReleaseStatus, 93, void, void *) \
    X(ReleaseSession, 95, void, void *) \
    X(ReleaseValue, 96, void, void *) \
    X(ReleaseTypeInfo, 98, void, void *) \
    X(ReleaseSessionOptions, 100, void, void *) \
    X(SessionEndProfiling, 110, void *, void *, void *, char **) \
    X(GetAvailableProviders, 125, void *, char ***, int *) \
    X(ReleaseAvailableProviders, 126, void *, char **, int) \
    X(AddSessionConfigEntry, 130, void *, void *, const char *, const char *) \
    X(SessionOptionsAppendExecutionProvider_ROCM, 153, void *, void *, void *) \
    X(SessionOptionsAppendExecutionProvider_TensorRT_V2, 170, void *, void *, void *) \
    X(CreateTensorRTProviderOptions, 171, void *, void **) \
    X(UpdateTensorRTProviderOptions, 172, void *, void *, const char **, const char **, size_t) \
    X(ReleaseTensorRTProviderOptions, 174, void, void *) \
    X(SessionOptionsAppendExecutionProvider_CUDA_V2, 204, void *, void *, void *) \
    X(CreateCUDAProviderOptions, 205, void *, void **) \
    X(UpdateCUDAProviderOptions, 206, void *, void *, const char **, const char **, size_t) \
    X(ReleaseCUDAProviderOptions, 208, void, void *) \
    X(SessionOptionsAppendExecutionProvider, 216, void *, void *, const char *, const char **, \
      const char **, size_t) \
    X(SessionOptionsAppendExecutionProvider_Dnnl, 239, void *, void *, void *) \
    X(CreateDnnlProviderOptions, 240, void *, void **) \
    X(UpdateDnnlProviderOptions, 241, void *, void *, const char **, const char **, size_t) \
    X(ReleaseDnnlProviderOptions, 243, void, void *) \
    X(CreateROCMProviderOptions, 255, void *, void **) \
    X(UpdateROCMProviderOptions, 256, void *, void *, const char **, const char **, size_t) \
    X(ReleaseROCMProviderOptions, 258, void, void *)
/* clang-format on */
