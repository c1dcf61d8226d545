/*
 * Has Python call the hook's function to initialise ONNX Runtime's module. An export table holds
 * 32-bit offsets, which may not reach the hook, so the interpreter's look-up is wrapped instead.
 */
#include <string.h>

#include "hook/python_module.h"
#include "hook/reporter.h"
#include "hook/windows/hook.h"

/* The interpreter exports it. A compiled program that loads modules by itself imports it. */
#define LOADER_MARK "PyModule_ExecDef"

typedef FARPROC WINAPI look_up(HMODULE module, const char *name);

static HMODULE _Atomic interpreter;
static look_up *_Atomic original;
static SRWLOCK wrapping = SRWLOCK_INIT;

static FARPROC WINAPI look_up_for_python(HMODULE module, const char *name)
{
    FARPROC found = original(module, name);
    if (!found || IS_INTRESOURCE(name) || strcmp(name, PYTHON_MODULE_INIT) != 0)
        return found;
    AcquireSRWLockExclusive(&wrapping);
    any_function own = python_module_wrap_init((any_function)found);
    ReleaseSRWLockExclusive(&wrapping);
    return own ? (FARPROC)own : found;
}

static void wrap_look_up(const struct pe_image *image)
{
    uint32_t place = pe_import_slot(image, "GetProcAddress");
    look_up **slot = (look_up **)(image->bytes + place);
    if (!place || *slot == look_up_for_python)
        return;
    look_up *before = atomic_exchange(&original, *slot);
    if (!platform_patch((void *)slot, (uintptr_t)look_up_for_python))
        original = before;
}

void python_module_loaded(const struct pe_image *image)
{
    HMODULE module = (HMODULE)image->bytes;
    if (pe_export(image, LOADER_MARK)) {
        interpreter = module;
        wrap_look_up(image);
    } else if (module == GetModuleHandleW(NULL) && pe_import_slot(image, LOADER_MARK)) {
        wrap_look_up(image);
    }
    if (interpreter && !original && pe_export(image, PYTHON_MODULE_INIT))
        reporter_problem("the hook cannot see this Python interpreter load its modules");
}

void python_module_unloaded(const void *base)
{
    if (interpreter == base)
        interpreter = NULL;
}

uintptr_t platform_find_symbol(const char *name)
{
    return module_export(interpreter, name);
}
