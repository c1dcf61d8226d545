/* Finds the hook beside the library, and loads it into this process. */
#include <stdlib.h>
#include <wchar.h>

#include "hook/windows/invite.h"
#include "os/windows/cpu_time.h"
#include "os/windows/windows.h"
#include "sources/onnxruntime/own_hook.h"

#define HOOK_FILE L"inferspy_hook.dll"
#define PATH_UNITS 4096

/* NULL with the last error set. */
static HMODULE load_from_own_folder(void)
{
    HMODULE own = NULL;
    wchar_t path[PATH_UNITS + COUNT_OF(HOOK_FILE)];
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                           GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       (const wchar_t *)(const void *)&own_hook_source, &own);
    DWORD length = GetModuleFileNameW(own, path, PATH_UNITS);
    wchar_t *slash = length && length < PATH_UNITS ? wcsrchr(path, L'\\') : NULL;
    if (!slash)
        return NULL;
    wmemcpy(slash + 1, HOOK_FILE, COUNT_OF(HOOK_FILE));
    return LoadLibraryW(path);
}

lodge_function *own_hook_load(const char *path, struct error *error)
{
    /* A second copy would wrap the first one's wrappers. */
    HMODULE hook = GetModuleHandleW(HOOK_FILE);
    if (!hook) {
        DWORD mode = 0;
        wchar_t *wide = path ? windows_wide(path) : NULL;
        SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
        hook = !path ? load_from_own_folder() : wide ? LoadLibraryW(wide) : NULL;
        DWORD cause = GetLastError();
        SetThreadErrorMode(mode, NULL);
        free(wide);
        if (!hook) {
            error_set(error, "%s does not load: %s",
                      path ? path : "inferspy_hook.dll, beside the library,",
                      windows_message(cause).text);
            return NULL;
        }
    }
    const uint32_t *version = (const uint32_t *)module_export(hook, "inferspy_channel_version");
    lodge_function *lodge = (lodge_function *)module_export(hook, LODGE_FUNCTION);
    if (lodge && version && *version == CHANNEL_VERSION)
        return lodge;
    error_set(error, "the hook comes from another version of inferspy");
    return NULL;
}

struct channel *own_hook_make_channel(void)
{
    return VirtualAlloc(NULL, sizeof(struct channel), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

double own_hook_ns_per_cycle(void)
{
    return windows_ns_per_cycle();
}
