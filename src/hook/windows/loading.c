/* Starts the hook, and notices ONNX Runtime as it is loaded. All of it runs under the loader's
 * lock, so it loads nothing and waits for no thread. */
#include "hook/windows/hook.h"

#include <psapi.h>
#include <wchar.h>

#include "base/utf16.h"
#include "hook/ort_api.h"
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

static void start(void)
{
    const struct invitation *invitation = invitation_find();
    register_listener *listen = (register_listener *)module_export(GetModuleHandleW(L"ntdll.dll"),
                                                                   "LdrRegisterDllNotification");
    /* Under nested collectors, another copy of the hook may be the invited one. */
    HMODULE pinned = NULL;
    if (!invitation || !listen || GetModuleHandleW(invitation->hook_path) != own_module ||
        !GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, invitation->hook_path, &pinned) ||
        !threads_start() || !handover_start(invitation))
        return;
    creation_start();
    void *cookie = NULL;
    listen(0, notice, NULL, &cookie);
    inspect_loaded();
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
