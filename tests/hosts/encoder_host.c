/* encoder_host MODEL: runs a BERT-style encoder as README.md describes. */

#include "platform.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    INPUTS = 3,
    MOST_TOKENS = 24
};

static const OrtApi *api;

static void check(OrtStatus *status)
{
    if (!status)
        return;
    fprintf(stderr, "host: %s\n", api->GetErrorMessage(status));
    exit(1);
}

static void encode(OrtSession *session, const OrtMemoryInfo *memory, int tokens)
{
    static const char *const input_names[] = {"input_ids", "attention_mask", "token_type_ids"};
    static const char *const output_name = "last_hidden_state";
    int64_t values[INPUTS][MOST_TOKENS] = {{0}};
    for (int i = 0; i < tokens; i++) {
        values[0][i] = 2000 + i;
        values[1][i] = 1;
    }
    OrtValue *inputs[INPUTS] = {NULL}, *output = NULL;
    for (int i = 0; i < INPUTS; i++)
        check(api->CreateTensorWithDataAsOrtValue(memory, values[i], sizeof values[i],
                                                  (int64_t[]){1, tokens}, 2,
                                                  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &inputs[i]));
    check(api->Run(session, NULL, input_names, (const OrtValue *const *)inputs, INPUTS,
                   &output_name, 1, &output));
    float *states = NULL;
    check(api->GetTensorMutableData(output, (void **)&states));
    printf("first %.2f\n", states[0]);
    api->ReleaseValue(output);
    for (int i = 0; i < INPUTS; i++)
        api->ReleaseValue(inputs[i]);
}

int main(int argc, char **argv)
{
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (argc != 2 || !api)
        return 1;
    OrtEnv *environment = NULL;
    OrtSession *session = NULL;
    OrtSessionOptions *options = NULL;
    OrtMemoryInfo *memory = NULL;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "host", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    const ORTCHAR_T *path = platform_path(platform_arguments(argv)[1]);
    check(api->CreateSession(environment, path, options, &session));
    for (int run = 0; run < 12; run++)
        encode(session, memory, 8 + 8 * (run % 3));
    api->ReleaseSession(session);
    api->ReleaseMemoryInfo(memory);
    api->ReleaseSessionOptions(options);
    api->ReleaseEnv(environment);
    return 7;
}
