/* The places in ONNX Runtime's OrtApi table that the hook uses. The table only ever grows. */
#pragma once

#include <stdint.h>

/* X(its name in onnxruntime_c_api.h, its index, an API version that is sure to have it) */
#define ORT_SLOTS(X)                                                                               \
    X(GetErrorMessage, 2, 1)                                                                       \
    X(CreateEnv, 3, 1)                                                                             \
    X(CreateEnvWithCustomLogger, 4, 1)                                                             \
    X(CreateSession, 7, 1)                                                                         \
    X(CreateSessionFromArray, 8, 1)                                                                \
    X(Run, 9, 1)                                                                                   \
    X(CreateSessionOptions, 10, 1)                                                                 \
    X(CloneSessionOptions, 12, 1)                                                                  \
    X(SetSessionExecutionMode, 13, 1)                                                              \
    X(EnableProfiling, 14, 1)                                                                      \
    X(DisableProfiling, 15, 1)                                                                     \
    X(SetIntraOpNumThreads, 24, 1)                                                                 \
    X(SetInterOpNumThreads, 25, 1)                                                                 \
    X(IsTensor, 50, 1)                                                                             \
    X(GetDimensionsCount, 61, 1)                                                                   \
    X(GetDimensions, 62, 1)                                                                        \
    X(GetTensorTypeAndShape, 65, 1)                                                                \
    X(AllocatorAlloc, 75, 1)                                                                       \
    X(AllocatorFree, 76, 1)                                                                        \
    X(GetAllocatorWithDefaultOptions, 78, 1)                                                       \
    X(ReleaseEnv, 92, 1)                                                                           \
    X(ReleaseStatus, 93, 1)                                                                        \
    X(ReleaseSession, 95, 1)                                                                       \
    X(ReleaseTensorTypeAndShapeInfo, 99, 1)                                                        \
    X(ReleaseSessionOptions, 100, 1)                                                               \
    X(SessionEndProfiling, 110, 2)                                                                 \
    X(SessionGetModelMetadata, 111, 2)                                                             \
    X(ModelMetadataGetGraphName, 113, 2)                                                           \
    X(ReleaseModelMetadata, 118, 2)                                                                \
    X(CreateEnvWithGlobalThreadPools, 119, 3)                                                      \
    X(DisablePerSessionThreads, 120, 3)                                                            \
    X(ReleaseThreadingOptions, 122, 3)                                                             \
    X(AddSessionConfigEntry, 130, 5)                                                               \
    X(RunWithBinding, 133, 5)                                                                      \
    X(ReleaseIoBinding, 135, 5)                                                                    \
    X(BindInput, 136, 5)                                                                           \
    X(ClearBoundInputs, 141, 5)                                                                    \
    X(SessionGetProfilingStartTimeNs, 146, 6)                                                      \
    X(SetGlobalIntraOpNumThreads, 147, 5)                                                          \
    X(SetGlobalInterOpNumThreads, 148, 5)                                                          \
    X(SetGlobalSpinControl, 149, 5)                                                                \
    X(CreateEnvWithCustomLoggerAndGlobalThreadPools, 151, 6)                                       \
    X(SessionOptionsAppendExecutionProvider_CUDA, 152, 6)                                          \
    X(SessionOptionsAppendExecutionProvider_ROCM, 153, 8)                                          \
    X(SessionOptionsAppendExecutionProvider_OpenVINO, 154, 8)                                      \
    X(SessionOptionsAppendExecutionProvider_TensorRT, 159, 8)                                      \
    X(CreateSessionWithPrepackedWeightsContainer, 168, 8)                                          \
    X(CreateSessionFromArrayWithPrepackedWeightsContainer, 169, 8)                                 \
    X(SessionOptionsAppendExecutionProvider_TensorRT_V2, 170, 9)                                   \
    X(SessionOptionsAppendExecutionProvider_CUDA_V2, 204, 11)                                      \
    X(SessionOptionsAppendExecutionProvider_MIGraphX, 209, 11)                                     \
    X(SessionOptionsAppendExecutionProvider, 216, 12)                                              \
    X(SessionOptionsAppendExecutionProvider_CANN, 220, 13)                                         \
    X(SessionOptionsAppendExecutionProvider_Dnnl, 239, 15)                                         \
    X(RunAsync, 260, 16)                                                                           \
    X(SessionOptionsAppendExecutionProvider_OpenVINO_V2, 275, 17)                                  \
    X(SessionOptionsAppendExecutionProvider_VitisAI, 276, 18)                                      \
    X(SessionOptionsAppendExecutionProvider_V2, 304, 22)                                           \
    X(SessionOptionsSetEpSelectionPolicy, 305, 22)                                                 \
    X(SessionOptionsSetEpSelectionPolicyDelegate, 306, 22)                                         \
    X(EpDevice_EpName, 312, 22)                                                                    \
    X(CreateEnvWithOptions, 406, 24)                                                               \
    X(GetTensorElementTypeAndShapeDataReference, 414, 24)

enum ort_slot {
#define X(name, index, since) ORT_##name,
    ORT_SLOTS(X)
#undef X
    ORT_SLOT_COUNT
};

/* The start of OrtEnvCreationOptions. */
struct env_creation_options {
    uint32_t version;
    int32_t logging_severity_level;
    const char *log_id;
    void (*custom_logging_function)(void);
    void *custom_logging_param;
    void *threading_options;
};
