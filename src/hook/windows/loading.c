/* Starts the hook, and notices ONNX Runtime as it is loaded. All of it runs under the loader's
 * lock, so it loads nothing and waits for no thread. */
#include "hook/windows/hook.h"

#include <psapi.h>
#include <wchar.h>

#include "base/utf16.h"
#include "hook/lodging.h"
#include "hook/ort_api.h"
#include "hook/python_module.h"
#include "hook/reporter.h"
#include "hook/trace.h"

#define MODULES_AT_START_MAX 1024
#define PATH_UNITS_MAX 1024

/* LDR_DLL_NOTIFICATION_DATA, which is in no header. Both reasons have the same fields. */
#define REASON_LOADED 1
struct notification {
    ULONG flags;
    const void *full_name, *base_name;
    void *base;
    ULONG size;
};

typedef void CALLBACK listener(ULONG reason, const struct notification *module, void *context);
typedef LONG NTAPI register_listener(ULONG flags, listener *listen, void *context, void **cookie);

/* Lets inferspy check that the file belongs to its own build. */
__declspec(dllexport) const uint32_t inferspy_channel_version = CHANNEL_VERSION;

static HMODULE own_module;
static bool is_watching;

static bool has_side_doors(const struct pe_image *image)
{
    for (const char *const *name = ort_api_side_doors; *name; name++) {
        if (pe_export(image, *name))
            return true;
    }
    return false;
}

/* Its imports are bound, but its initialisers may not have run. The runtime's table and version
 * are constants, and need none. */
static void inspect(HMODULE module)
{
    struct pe_image image;
    if (module == own_module || !module_open(module, &image))
        return;
    creation_wrap_imports(&image);
    python_module_loaded(&image);
    uint32_t api = pe_export(&image, "OrtGetApiBase");
    if (api)
        ort_api_attach((any_function)((uintptr_t)module + api), has_side_doors(&image));
}

static void CALLBACK notice(ULONG reason, const struct notification *module, void *unused)
{
    (void)unused;
    DWORD saved_error = GetLastError();
    if (reason == REASON_LOADED)
        inspect(module->base);
    else
        python_module_unloaded(module->base);
    SetLastError(saved_error);
}

static void inspect_loaded(void)
{
    HMODULE modules[MODULES_AT_START_MAX];
    DWORD size = 0;
    if (!K32EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &size))
        return;
    for (size_t i = 0; i < COUNT_OF(modules) && i < size / sizeof(HMODULE); i++)
        inspect(modules[i]);
}

static register_listener *find_register_listener(void)
{
    return (register_listener *)module_export(GetModuleHandleW(L"ntdll.dll"),
                                              "LdrRegisterDllNotification");
}

static void watch_modules(register_listener *listen)
{
    creation_start();
    void *cookie = NULL;
    listen(0, notice, NULL, &cookie);
    inspect_loaded();
    is_watching = true;
}

static void start(void)
{
    const struct invitation *invitation = invitation_find();
    register_listener *listen = find_register_listener();
    /* Under nested collectors, another copy of the hook may be the invited one. */
    HMODULE pinned = NULL;
    if (!invitation || !listen || GetModuleHandleW(invitation->hook_path) != own_module ||
        !GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, invitation->hook_path, &pinned) ||
        !threads_start() || !handover_start(invitation))
        return;
    watch_modules(listen);
}

__declspec(dllexport) lodge_function inferspy_hook_lodge;
bool inferspy_hook_lodge(struct channel *channel, double ns_per_cycle)
{
    if (reporter_is_lodger()) {
        reporter_lodge(channel);
        return true;
    }
    register_listener *listen = find_register_listener();
    HMODULE pinned = NULL;
    if (is_watching || !listen ||
        !GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            (const wchar_t *)own_module, &pinned) ||
        !threads_start())
        return false;
    threads_use_cycles(ns_per_cycle);
    reporter_lodge(channel);
    watch_modules(listen);
    return true;
}

/* The Python binding calls it. */
__declspec(dllexport) void inferspy_hook_adopt_python(void *module);
void inferspy_hook_adopt_python(void *module)
{
    python_module_adopt(module);
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *unused);
BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *unused)
{
    (void)unused;
    if (reason == DLL_PROCESS_ATTACH) {
        own_module = module;
        start();
    }
    return TRUE;
}

/* What the page allows, or 0 if it is no part of a loaded module. */
static DWORD protection_of(const void *address)
{
    MEMORY_BASIC_INFORMATION region;
    bool is_loaded = VirtualQuery(address, &region, sizeof region) && region.State == MEM_COMMIT &&
                     region.Type == MEM_IMAGE;
    return is_loaded && !(region.Protect & (PAGE_NOACCESS | PAGE_GUARD)) ? region.Protect : 0;
}

bool platform_is_loaded(const void *address)
{
    return protection_of(address) != 0;
}

bool platform_patch(void *address, uintptr_t value)
{
    const DWORD executable =
        PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    DWORD protection = protection_of(address);
    DWORD writable = protection & executable ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE;
    if (!protection || !VirtualProtect(address, sizeof value, writable, &protection))
        return false;
    atomic_store((_Atomic uintptr_t *)address, value);
    VirtualProtect(address, sizeof value, protection, &protection);
    return true;
}

void platform_path_text(char *out, size_t capacity, const void *path)
{
    char text[UTF16_TEXT_BYTES(PATH_UNITS_MAX)];
    size_t units = wcslen(path), skipped = units > PATH_UNITS_MAX ? units - PATH_UNITS_MAX : 0;
    utf16_to_text(text, sizeof text, (const wchar_t *)path + skipped, units - skipped);
    copy_text_end(out, capacity, text);
}
