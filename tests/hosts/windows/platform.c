#include "../platform.h"

#include <windows.h>

#include <shellapi.h>
#include <stdio.h>

enum {
    MOST_ARGUMENTS = 8,
    LONGEST_TEXT = 4096
};

const OrtApiBase *platform_load_runtime(void)
{
    HMODULE library = LoadLibraryW(L"onnxruntime.dll");
    const OrtApiBase *(*get_base)(void) = NULL;
    if (library)
        *(FARPROC *)&get_base = GetProcAddress(library, "OrtGetApiBase");
    if (get_base)
        return get_base();
    fprintf(stderr, "loading onnxruntime.dll failed with error %lu\n", GetLastError());
    return NULL;
}

char **platform_arguments(char **arguments)
{
    static char texts[MOST_ARGUMENTS][LONGEST_TEXT];
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    for (int i = 0; wide && i < count && i < MOST_ARGUMENTS && arguments[i]; i++)
        if (WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, texts[i], LONGEST_TEXT, NULL, NULL))
            arguments[i] = texts[i];
    LocalFree((void *)wide);
    return arguments;
}

const ORTCHAR_T *platform_path(const char *path)
{
    static wchar_t wide[LONGEST_TEXT];
    return MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, LONGEST_TEXT) ? wide : L"";
}

static double cpu_seconds(void)
{
    FILETIME created, ended, kernel, user;
    if (!GetProcessTimes(GetCurrentProcess(), &created, &ended, &kernel, &user))
        return 0;
    double high = (double)kernel.dwHighDateTime + user.dwHighDateTime;
    return (high * 0x1p32 + kernel.dwLowDateTime + user.dwLowDateTime) / 1e7;
}

void platform_wait_for_cpu(double seconds)
{
    double start = cpu_seconds();
    while (cpu_seconds() - start < seconds)
        Sleep(10);
}

void platform_crash(void)
{
    SetErrorMode(SEM_NOGPFAULTERRORBOX);
    volatile char *forbidden = VirtualAlloc(NULL, 1, MEM_RESERVE, PAGE_NOACCESS);
    *forbidden = 1;
}

int platform_in_child(void (*work)(void *), void *argument)
{
    (void)work, (void)argument;
    fputs("Windows has no fork\n", stderr);
    return -1;
}
