#include "../platform.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

const OrtApiBase *platform_load_runtime(void)
{
    /* Found only through this program's $ORIGIN RUNPATH, which a wrapped dlopen would lose. */
    void *library = dlopen("libonnxruntime.so.1", RTLD_NOW | RTLD_LOCAL);
    const OrtApiBase *(*get_base)(void) = NULL;
    if (library)
        *(void **)&get_base = dlsym(library, "OrtGetApiBase");
    if (get_base)
        return get_base();
    fprintf(stderr, "%s\n", dlerror());
    return NULL;
}

char **platform_arguments(char **arguments)
{
    return arguments;
}

const ORTCHAR_T *platform_path(const char *path)
{
    return path;
}

void platform_wait_for_cpu(double seconds)
{
    for (clock_t start = clock(); (double)(clock() - start) < seconds * CLOCKS_PER_SEC;)
        usleep(10000);
}

void platform_crash(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise(SIGSEGV);
}

int platform_in_child(void (*work)(void *), void *argument)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        work(argument);
        fflush(NULL);
        _exit(0);
    }
    int status = -1;
    if (child > 0)
        waitpid(child, &status, 0);
    return status;
}
