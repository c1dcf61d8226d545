/* service MODEL: prints its pid, then obeys lines until its input ends, and answers each.
 *
 *   create          makes the session, with three threads
 *   run COUNT       answers with the sum of all outputs
 *   burn MS         uses that much CPU time, on this thread and then on one that ends
 *   spawn COMMAND   starts a child, and answers with its pid
 *   join NAME       waits until a service is told `free NAME`
 *   job             answers 1 if it is in a job
 *
 * It loads ONNX Runtime at the first `create`. */

#include "../platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static const OrtApi *api;
static OrtSession *session;

static void check(OrtStatus *status)
{
    if (!status)
        return;
    fprintf(stderr, "service: %s\n", api->GetErrorMessage(status));
    exit(1);
}

static void create(const char *model)
{
    OrtEnv *environment = NULL;
    OrtSessionOptions *options = NULL;
    api = platform_load_runtime()->GetApi(ORT_API_VERSION);
    check(api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "service", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, 3));
    check(api->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
    check(api->CreateSession(environment, platform_path(model), options, &session));
    api->ReleaseSessionOptions(options);
}

static long run(int count)
{
    OrtAllocator *allocator = NULL;
    OrtValue *input = NULL;
    float *values = NULL, sum = 0;
    check(api->GetAllocatorWithDefaultOptions(&allocator));
    check(api->CreateTensorAsOrtValue(allocator, (int64_t[]){1, 64}, 2,
                                      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    check(api->GetTensorMutableData(input, (void **)&values));
    for (int i = 0; i < 64; i++)
        values[i] = 1;
    while (count-- > 0) {
        OrtValue *output = NULL;
        check(api->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
                       (const char *[]){"y"}, 1, &output));
        check(api->GetTensorMutableData(output, (void **)&values));
        for (int i = 0; i < 64; i++)
            sum += values[i];
        api->ReleaseValue(output);
    }
    api->ReleaseValue(input);
    return (long)sum;
}

static long long own_cpu_ms(void)
{
    FILETIME created, ended, kernel, user;
    GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user);
    return ((long long)kernel.dwLowDateTime + user.dwLowDateTime) / 10000;
}

static DWORD WINAPI burn(void *ms)
{
    for (long long until = own_cpu_ms() + strtol(ms, NULL, 10); own_cpu_ms() < until;)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    return 0;
}

static long spawn(char *command)
{
    PROCESS_INFORMATION child = {0};
    STARTUPINFOA startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    CreateProcessA(NULL, command, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &child);
    return (long)child.dwProcessId;
}

static long obey(char *line, const char *model)
{
    BOOL in_job = FALSE;
    if (strcmp(line, "create") == 0) {
        create(model);
    } else if (strncmp(line, "run ", 4) == 0) {
        return run((int)strtol(line + 4, NULL, 10));
    } else if (strncmp(line, "burn ", 5) == 0) {
        burn(line + 5);
        WaitForSingleObject(CreateThread(NULL, 0, burn, line + 5, 0, NULL), INFINITE);
    } else if (strncmp(line, "spawn ", 6) == 0) {
        return spawn(line + 6);
    } else if (strncmp(line, "join ", 5) == 0) {
        WaitForSingleObject(CreateEventA(NULL, TRUE, FALSE, line + 5), INFINITE);
    } else if (strncmp(line, "free ", 5) == 0) {
        SetEvent(CreateEventA(NULL, TRUE, FALSE, line + 5));
    } else if (strcmp(line, "job") == 0) {
        IsProcessInJob(GetCurrentProcess(), NULL, &in_job);
    }
    return in_job;
}

/* Further arguments are obeyed in place of its input. */
int main(int argc, char **argv)
{
    char line[2048];
    printf("%lu\n", GetCurrentProcessId());
    for (int i = 2; i < argc; i++)
        obey(argv[i], argv[1]);
    for (fflush(stdout); argc == 2 && fgets(line, sizeof line, stdin); fflush(stdout)) {
        line[strcspn(line, "\r\n")] = '\0';
        printf("%ld\n", obey(line, argv[1]));
    }
    return 0;
}
