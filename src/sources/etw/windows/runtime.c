#include "sources/etw/windows/runtime.h"

#include <string.h>
#include <wchar.h>

#include "formats/pe.h"
#include "os/windows/windows.h"

#include <psapi.h>

#define MODULES_MAX 4096
#define PATH_UNITS 1024

static bool read_memory(HANDLE process, HMODULE module, size_t offset, void *out, size_t size)
{
    return ReadProcessMemory(process, (const char *)module + offset, out, size, NULL);
}

static uint32_t version_of(HANDLE process, HMODULE module)
{
    IMAGE_DOS_HEADER start;
    IMAGE_NT_HEADERS64 headers;
    if (!read_memory(process, module, 0, &start, sizeof start) ||
        !read_memory(process, module, (DWORD)start.e_lfanew, &headers, sizeof headers) ||
        headers.OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC)
        return 0;
    IMAGE_DATA_DIRECTORY place =
        headers.OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_RESOURCE];
    uint8_t resources[16384];
    size_t size = (size_t)min_i64(place.Size, sizeof resources);
    return read_memory(process, module, place.VirtualAddress, resources, size)
               ? pe_version_in_resources(resources, size)
               : 0;
}

/* Leaves the folder in `path`, and gives the file's name. */
static const wchar_t *split_path(HANDLE process, HMODULE module, wchar_t path[PATH_UNITS])
{
    wchar_t *slash =
        K32GetMappedFileNameW(process, module, path, PATH_UNITS - 1) ? wcsrchr(path, L'\\') : NULL;
    if (!slash)
        return L"";
    *slash = L'\0';
    return slash + 1;
}

/* Python's module states no version, but loads a DLL from the same wheel that does. */
static uint32_t version_of_wheel(HANDLE process, const HMODULE *modules, size_t count,
                                 const wchar_t *folder)
{
    for (size_t i = 0; i < count; i++) {
        wchar_t path[PATH_UNITS] = L"";
        const wchar_t *name = split_path(process, modules[i], path);
        if (_wcsicmp(name, L"onnxruntime_providers_shared.dll") == 0 && _wcsicmp(path, folder) == 0)
            return version_of(process, modules[i]);
    }
    return 0;
}

struct loaded_runtime runtime_of_process(int32_t pid)
{
    struct loaded_runtime runtime = {RUNTIME_UNREADABLE, 0};
    HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, (DWORD)pid);
    HMODULE modules[MODULES_MAX];
    DWORD size = 0;
    size_t count = 0;
    if (process &&
        K32EnumProcessModulesEx(process, modules, sizeof modules, &size, LIST_MODULES_ALL) &&
        size <= sizeof modules) {
        runtime.presence = RUNTIME_ABSENT;
        count = size / sizeof(HMODULE);
    }
    for (size_t i = 0; i < count; i++) {
        wchar_t path[PATH_UNITS] = L"";
        const wchar_t *name = split_path(process, modules[i], path);
        uint32_t version;
        if (_wcsicmp(name, L"onnxruntime.dll") == 0)
            version = version_of(process, modules[i]);
        else if (_wcsicmp(name, L"onnxruntime_pybind11_state.pyd") == 0)
            version = version_of_wheel(process, modules, count, path);
        else
            continue;
        if (runtime.presence != RUNTIME_LOADED || version < runtime.version)
            runtime = (struct loaded_runtime){RUNTIME_LOADED, version};
    }
    windows_close(&process);
    return runtime;
}
