#include "os/machine.h"

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/windows/console.h"
#include "os/windows/windows.h"

#include <psapi.h>
#include <shellapi.h>

static const char *native_architecture(void)
{
    /* Unlike GetNativeSystemInfo, this tells the truth to an x64 program on ARM64. */
    typedef BOOL WINAPI query(HANDLE, USHORT *, USHORT *);
    query *ask = (query *)windows_function(L"kernel32.dll", "IsWow64Process2");
    USHORT own, native;
    bool is_arm =
        ask && ask(GetCurrentProcess(), &own, &native) && native == IMAGE_FILE_MACHINE_ARM64;
    return is_arm ? "aarch64" : "x86_64";
}

void os_host_name(char *out, size_t capacity)
{
    char name[256];
    DWORD size = sizeof name;
    text_copy(out, capacity, GetComputerNameExA(ComputerNameDnsHostname, name, &size) ? name : "");
}

void os_machine_describe(struct os_machine *machine)
{
    /* GetVersionEx answers according to the program's manifest. */
    typedef LONG WINAPI query(OSVERSIONINFOW *);
    query *ask = (query *)windows_function(L"ntdll.dll", "RtlGetVersion");
    OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
    if (ask)
        ask(&version);
    const char *wine = windows_wine_version();
    machine->os = "windows";
    snprintf(machine->release, sizeof machine->release, "%lu.%lu.%lu%s%s", version.dwMajorVersion,
             version.dwMinorVersion, version.dwBuildNumber, wine ? " under Wine " : "",
             wine ? wine : "");
    text_copy(machine->architecture, sizeof machine->architecture, native_architecture());
    machine->cpu_count = (int)max_i64(1, GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

bool os_is_windows(void)
{
    return true;
}

int64_t os_own_resident_bytes(void)
{
    PROCESS_MEMORY_COUNTERS counters;
    return GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters)
               ? (int64_t)counters.WorkingSetSize
               : UNKNOWN;
}

char **os_program_start(char **arguments)
{
    /* Output is the same bytes as on Linux: UTF-8, with no carriage returns added. */
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    console_use_utf8();
    atexit(console_restore);

    /* The arguments that main gets are in the legacy code page. These last until the end. */
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    char **narrow = wide ? calloc((size_t)count + 1, sizeof *narrow) : NULL;
    for (int i = 0; narrow && i < count; i++)
        if (!(narrow[i] = windows_narrow(wide[i])))
            narrow[i] = "";
    LocalFree(wide);
    return narrow ? narrow : arguments;
}

bool os_program_folder(char *out, size_t capacity, struct error *error)
{
    wchar_t path[4096];
    DWORD length = GetModuleFileNameW(NULL, path, COUNT_OF(path));
    wchar_t *slash = length && length < COUNT_OF(path) ? wcsrchr(path, L'\\') : NULL;
    if (slash)
        *slash = L'\0';
    char *folder = slash ? windows_narrow(path) : NULL;
    bool fits = folder && (size_t)snprintf(out, capacity, "%s", folder) < capacity;
    free(folder);
    return fits || error_set(error, "cannot find inferspy's own folder: its path is too long");
}

const char *os_environment_get(const char *name)
{
    wchar_t *wide_name = windows_wide(name);
    const wchar_t *value = wide_name ? _wgetenv(wide_name) : NULL;
    free(wide_name);
    /* Like getenv's, the result lasts only until the next call. */
    static _Thread_local char *latest;
    free(latest);
    latest = value ? windows_narrow(value) : NULL;
    return latest;
}

bool os_environment_set(const char *name, const char *value, struct error *error)
{
    wchar_t *wide_name = windows_wide(name), *wide_value = windows_wide(value);
    bool set = wide_name && wide_value && _wputenv_s(wide_name, wide_value) == 0;
    free(wide_name);
    free(wide_value);
    return set || error_set(error, "cannot set %s", name);
}

void os_environment_remove(const char *name)
{
    /* The C library takes an empty value for none. */
    os_environment_set(name, "", NULL);
}

void os_trim_heap(void)
{
    /* The system's heap does so by itself. */
}
