/* Uses ONNX Runtime in rarer ways: corner_cases CASE MODEL LIBRARY [LIBRARY]. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "small_runtime.h"

#define FLOOD_THREADS 4

static void use_once(const char *model, const char *library)
{
    struct runtime runtime = load(library, 20);
    create(&runtime, model);
    run(&runtime);
    unload(&runtime);
}

static void use_two_libraries(const char *model, char **libraries)
{
    struct runtime first = load(libraries[0], 20), second = load(libraries[1], 20);
    create(&first, model);
    create(&second, model);
    run(&first);
    run(&second);
    run(&first);
}

static void clone_options(const char *model, const char *library)
{
    struct runtime runtime = load(library, 20);
    OrtSessionOptions *original = runtime.options;
    CALL(&runtime, SetSessionExecutionMode, original, ORT_PARALLEL);
    CALL(&runtime, SetInterOpNumThreads, original, 3);
    CALL(&runtime, SessionOptionsAppendExecutionProvider, original, "AZURE", NULL, NULL, 0);
    require(runtime.api->SessionOptionsAppendExecutionProvider(original, "none", NULL, NULL, 0) !=
                NULL,
            "refusing an unknown provider");
    CALL(&runtime, CloneSessionOptions, original, &runtime.options);
    runtime.api->ReleaseSessionOptions(original);
    create(&runtime, model);
    CALL(&runtime, CreateSessionOptions, &runtime.options);
    create(&runtime, model);
}

#if ORT_API_VERSION >= 22
static void use_newer_calls(const char *model, const char *library)
{
    struct runtime runtime = load(library, 22);
    const OrtModelEditorApi *editor = runtime.api->GetModelEditorApi();
    require(
        !editor->CreateModelEditorSession(runtime.env, model, runtime.options, &runtime.session),
        "CreateModelEditorSession");
    require(!editor->FinalizeModelEditorSession(runtime.session, runtime.options, NULL),
            "FinalizeModelEditorSession");
    run(&runtime);

    const OrtEpDevice *const *devices = NULL;
    size_t count = 0;
    CALL(&runtime, GetEpDevices, runtime.env, &devices, &count);
    CALL(&runtime, SessionOptionsAppendExecutionProvider_V2, runtime.options, runtime.env, devices,
         1, NULL, NULL, 0);
    create(&runtime, model);
    puts(runtime.api->EpDevice_EpName(devices[0]));
}
#endif

/* The parent, which is inferspy, is stopped meanwhile. */
static void flood(const char *model, const char *library, long runs)
{
    require(kill(getppid(), SIGSTOP) == 0, "kill");
    struct runtime runtime = load(library, 20);
    create(&runtime, model);
    runtime.runs = runs / FLOOD_THREADS;
    pthread_t threads[FLOOD_THREADS];
    for (int i = 0; i < FLOOD_THREADS; i++)
        require(pthread_create(&threads[i], NULL, run, &runtime) == 0, "pthread_create");
    for (int i = 0; i < FLOOD_THREADS; i++)
        pthread_join(threads[i], NULL);
    unload(&runtime);
}

static void resume_parent(void)
{
    kill(getppid(), SIGCONT);
}

static void close_descriptors(const char *model, const char *library)
{
    struct runtime runtime = load(library, 20);
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    clearenv();
    create(&runtime, model);
    run(&runtime);
    errno = EDOM;
    run(&runtime);
    printf("errno %d\n", errno);
}

int main(int count, char **words)
{
    require(count >= 4, "usage");
    const char *name = words[1], *model = words[2], *library = words[3];
    if (strcmp(name, "once") == 0) {
        use_once(model, library);
    } else if (strcmp(name, "reload") == 0) {
        for (int i = 0; i < 6; i++)
            use_once(model, library);
    } else if (strcmp(name, "two-libraries") == 0) {
        use_two_libraries(model, words + 3);
    } else if (strcmp(name, "clone-options") == 0) {
        clone_options(model, library);
#if ORT_API_VERSION >= 22
    } else if (strcmp(name, "newer-calls") == 0) {
        use_newer_calls(model, library);
#endif
    } else if (strcmp(name, "flood") == 0) {
        atexit(resume_parent);
        flood(model, library, strtol(words[4], NULL, 10));
    } else if (strcmp(name, "close-descriptors") == 0) {
        close_descriptors(model, library);
    } else if (strcmp(name, "exec") == 0) {
        struct runtime runtime = load(library, 20);
        create(&runtime, model);
        run(&runtime);
        execl(words[0], words[0], "once", model, library, NULL);
        require(0, "execl");
    } else {
        require(0, name);
    }
    return 0;
}
