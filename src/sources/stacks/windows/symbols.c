#include "sources/stacks/windows/symbols.h"

#include <dbghelp.h>
#include <inttypes.h>
#include <psapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "os/clock.h"

#ifdef __aarch64__
#define OWN_MACHINE IMAGE_FILE_MACHINE_ARM64
#else
#define OWN_MACHINE IMAGE_FILE_MACHINE_AMD64
#endif

#define MAX_MODULES 2048
#define PATH_UNITS 1024
#define REFRESH_PERIOD_NS (100 * NS_PER_MS)
#define MAX_NAMES 65536
#define MAX_CHAIN 32
#define TAG_FUNCTION 5 /* SymTagFunction, which only a full symbol file gives */
/* Code with no unwind data calls nothing and is short, as a system call's stub is. */
#define LONGEST_LEAF 32
#define CODE_ALIGNMENT 16

#define DBGHELP_CALLS(CALL)                                                                        \
    CALL(SymSetOptions)                                                                            \
    CALL(SymInitializeW)                                                                           \
    CALL(SymCleanup)                                                                               \
    CALL(SymLoadModuleExW)                                                                         \
    CALL(SymUnloadModule64)                                                                        \
    CALL(SymFromAddrW)                                                                             \
    CALL(SymGetLineFromAddrW64)                                                                    \
    CALL(SymFunctionTableAccess64)                                                                 \
    CALL(SymGetModuleBase64)                                                                       \
    CALL(StackWalk64)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    DBGHELP_CALLS(DECLARE)
} dbghelp;

struct code_module {
    uint64_t base, size;
    char name[MAX_PATH];
};

struct symbols {
    HANDLE process;
    ARRAY(struct code_module) modules;
    struct map names; /* by address: a stack_frame, with its text after it */
    int64_t refresh_due_ns;
};

/* StackWalk64's callbacks take no context. */
static const struct thread_copy *walked;

static BOOL WINAPI look_up_calls(INIT_ONCE *once, void *missing, void **result)
{
    (void)once, (void)result;
#define LOOK_UP(name)                                                                              \
    if (!(dbghelp.name = (__typeof__(name) *)windows_function(L"dbghelp.dll", #name)))             \
        *(const char **)missing = #name;
    DBGHELP_CALLS(LOOK_UP)
    return TRUE;
}

bool symbols_load_library(struct error *error)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    static const char *missing;
    InitOnceExecuteOnce(&once, look_up_calls, (void *)&missing, NULL);
    return !missing || error_set(error, "dbghelp.dll is missing, or has no %s", missing);
}

static bool is_of_own_machine(HANDLE process)
{
    typedef BOOL WINAPI information_query(HANDLE, int, void *, DWORD);
    enum {
        PROCESS_MACHINE_TYPE = 9
    }; /* ProcessMachineTypeInfo, from Windows 11 on */
    struct {
        USHORT machine, reserved;
        DWORD attributes;
    } type = {0};
    information_query *query =
        (information_query *)windows_function(L"kernel32.dll", "GetProcessInformation");
    if (query && query(process, PROCESS_MACHINE_TYPE, &type, sizeof type) && type.machine)
        return type.machine == OWN_MACHINE;
    BOOL is_32_bit = FALSE;
    return !IsWow64Process(process, &is_32_bit) || !is_32_bit;
}

struct symbols *symbols_open(int32_t pid, struct error *error)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (!symbols) {
        error_no_memory(error);
        return NULL;
    }
    dbghelp.SymSetOptions(SYMOPT_UNDNAME | SYMOPT_DEFERRED_LOADS | SYMOPT_LOAD_LINES |
                          SYMOPT_FAIL_CRITICAL_ERRORS | SYMOPT_NO_PROMPTS);
    symbols->process =
        OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | SYNCHRONIZE, FALSE, (DWORD)pid);
    if (symbols->process && !is_of_own_machine(symbols->process))
        error_set(error, "process %d is built for another architecture than inferspy", (int)pid);
    else if (!symbols->process || !dbghelp.SymInitializeW(symbols->process, NULL, FALSE))
        error_set(error, "cannot read process %d: %s", (int)pid,
                  windows_message(GetLastError()).text);
    else
        return symbols;
    windows_close(&symbols->process);
    free(symbols);
    return NULL;
}

static void forget_names(struct symbols *symbols)
{
    struct stack_frame *frame;
    MAP_FOR_EACH (frame, &symbols->names)
        free(frame);
    map_free(&symbols->names);
}

void symbols_close(struct symbols *symbols)
{
    if (!symbols)
        return;
    dbghelp.SymCleanup(symbols->process);
    windows_close(&symbols->process);
    forget_names(symbols);
    free(symbols->modules.items);
    free(symbols);
}

HANDLE symbols_process(const struct symbols *symbols)
{
    return symbols->process;
}

static const struct code_module *module_at(const struct symbols *symbols, uint64_t address)
{
    for (size_t i = 0; i < symbols->modules.count; i++)
        if (address - symbols->modules.items[i].base < symbols->modules.items[i].size)
            return &symbols->modules.items[i];
    return NULL;
}

static void add_module(struct symbols *symbols, uint64_t base, DWORD size, const wchar_t *path)
{
    for (size_t i = symbols->modules.count; i-- > 0;) {
        struct code_module *old = &symbols->modules.items[i];
        if (old->base >= base + size || base >= old->base + old->size)
            continue;
        dbghelp.SymUnloadModule64(symbols->process, old->base);
        ARRAY_SWAP_REMOVE(symbols->modules, i);
        forget_names(symbols);
    }
    struct code_module module = {.base = base, .size = size};
    const wchar_t *slash = wcsrchr(path, L'\\');
    windows_copy_text(module.name, sizeof module.name, slash ? slash + 1 : path);
    if (ARRAY_PUSH(symbols->modules, module))
        dbghelp.SymLoadModuleExW(symbols->process, NULL, path, NULL, base, size, NULL, 0);
}

static bool is_still_loaded(const struct symbols *symbols, const struct code_module *module)
{
    /* Cheaper than asking psapi, which walks the whole list for each module. */
    IMAGE_DOS_HEADER start;
    IMAGE_NT_HEADERS64 headers;
    const uint8_t *base = (const uint8_t *)(uintptr_t)module->base;
    return !ReadProcessMemory(symbols->process, base, &start, sizeof start, NULL) ||
           !ReadProcessMemory(symbols->process, base + start.e_lfanew, &headers, sizeof headers,
                              NULL) ||
           headers.OptionalHeader.SizeOfImage == module->size;
}

void symbols_refresh(struct symbols *symbols, int64_t now_ns)
{
    if (now_ns < symbols->refresh_due_ns)
        return;
    HMODULE loaded[MAX_MODULES];
    DWORD bytes = 0;
    /* It fails until the process's loader has run. */
    if (!EnumProcessModules(symbols->process, loaded, sizeof loaded, &bytes))
        return;
    for (size_t i = 0; i < bytes / sizeof(HMODULE) && i < MAX_MODULES; i++) {
        uint64_t base = (uintptr_t)loaded[i];
        const struct code_module *known = module_at(symbols, base);
        MODULEINFO info;
        wchar_t path[PATH_UNITS];
        if ((!known || known->base != base || !is_still_loaded(symbols, known)) &&
            GetModuleInformation(symbols->process, loaded[i], &info, sizeof info) &&
            GetModuleFileNameExW(symbols->process, loaded[i], path, COUNT_OF(path)))
            add_module(symbols, base, info.SizeOfImage, path);
    }
    symbols->refresh_due_ns = now_ns + REFRESH_PERIOD_NS;
}

static BOOL CALLBACK read_for_walk(HANDLE process, DWORD64 address, void *out, DWORD size,
                                   DWORD *read)
{
    uint64_t offset = address - walked->stack_address;
    SIZE_T done = 0;
    if (offset < walked->stack_size) {
        done = (SIZE_T)min_i64(size, (int64_t)(walked->stack_size - offset));
        memcpy(out, walked->stack + offset, done);
    } else if (walked->stack_size < sizeof walked->stack || offset > 64 * sizeof walked->stack) {
        /* Not past the end of a stack that was cut: the thread has changed that since. */
        ReadProcessMemory(process, (void *)(uintptr_t)address, out, size, &done);
    }
    if (read)
        *read = (DWORD)done;
    return done > 0;
}

static size_t walk(struct symbols *symbols, const struct thread_copy *copy,
                   uint64_t addresses[STACK_MAX_FRAMES])
{
    CONTEXT registers = copy->registers;
#ifdef __aarch64__
    uint64_t code = registers.Pc, base = registers.Fp;
#else
    uint64_t code = registers.Rip, base = registers.Rbp;
#endif
    STACKFRAME64 frame = {.AddrPC = {code, 0, AddrModeFlat},
                          .AddrFrame = {base, 0, AddrModeFlat},
                          .AddrStack = {copy->stack_address, 0, AddrModeFlat}};
    size_t count = 0;
    walked = copy;
    addresses[0] = code;
    /* Past code in no module there is no unwind data, so the rest would be guesses. */
    while (count < STACK_MAX_FRAMES && module_at(symbols, addresses[count ? count - 1 : 0]) &&
           dbghelp.StackWalk64(OWN_MACHINE, symbols->process, NULL, &frame, &registers,
                               read_for_walk, dbghelp.SymFunctionTableAccess64,
                               dbghelp.SymGetModuleBase64, NULL) &&
           frame.AddrPC.Offset)
        addresses[count++] = frame.AddrPC.Offset;
    return count ? count : 1;
}

size_t symbols_unwind(struct symbols *symbols, const struct thread_copy *copy,
                      uint64_t addresses[STACK_MAX_FRAMES])
{
    size_t count = walk(symbols, copy, addresses);
    if (module_at(symbols, addresses[count - 1]))
        return count;
    symbols_refresh(symbols, os_clock_ns());
    return walk(symbols, copy, addresses);
}

/* From the unwind data, which even a stripped module has. 0 for code that has none. */
static uint64_t function_start(const struct symbols *symbols, const struct code_module *module,
                               uint64_t address)
{
    const RUNTIME_FUNCTION *found = dbghelp.SymFunctionTableAccess64(symbols->process, address);
    if (!found)
        return 0;
    RUNTIME_FUNCTION entry = *found;
#ifndef __aarch64__
    /* A function that was split in pieces has a chain that leads to its first. */
    for (int i = 0; i < MAX_CHAIN; i++) {
        const uint8_t *info = (const uint8_t *)(uintptr_t)(module->base + entry.UnwindData);
        uint8_t head[4];
        RUNTIME_FUNCTION parent;
        if (!ReadProcessMemory(symbols->process, info, head, sizeof head, NULL) ||
            !(head[0] >> 3 & UNW_FLAG_CHAININFO) ||
            !ReadProcessMemory(symbols->process, info + sizeof head + (size_t)(head[2] + 1) / 2 * 4,
                               &parent, sizeof parent, NULL))
            break;
        entry = parent;
    }
#endif
    return module->base + entry.BeginAddress;
}

/* Where there is no symbol file, dbghelp answers with the nearest export, however far off that is.
 * So the symbol must begin at the address, unless it is known to hold it. */
static bool read_symbol(const struct symbols *symbols, uint64_t address, char name[STACK_TEXT_MAX])
{
    union {
        SYMBOL_INFOW info;
        uint8_t room[sizeof(SYMBOL_INFOW) + STACK_TEXT_MAX * sizeof(wchar_t)];
    } symbol = {.room = {0}};
    SYMBOL_INFOW *info = &symbol.info;
    info->SizeOfStruct = sizeof *info;
    info->MaxNameLen = STACK_TEXT_MAX;
    if (!dbghelp.SymFromAddrW(symbols->process, address, &(DWORD64){0}, info) ||
        (address != info->Address &&
         (info->Tag != TAG_FUNCTION || address - info->Address >= info->Size)))
        return false;
    windows_copy_text(name, STACK_TEXT_MAX, info->Name);
    return true;
}

static void name_function(const struct symbols *symbols, const struct code_module *module,
                          uint64_t address, char name[STACK_TEXT_MAX])
{
    uint64_t start = function_start(symbols, module, address);
    if (read_symbol(symbols, start ? start : address, name))
        return;
    for (uint64_t at = address - address % CODE_ALIGNMENT; !start && address - at < LONGEST_LEAF;
         at -= CODE_ALIGNMENT)
        if (read_symbol(symbols, at, name))
            return;
    snprintf(name, STACK_TEXT_MAX, "%s+0x%" PRIx64, module->name,
             (start ? start : address) - module->base);
}

static struct stack_frame *describe(const struct symbols *symbols, const struct code_module *module,
                                    uint64_t address)
{
    char function[STACK_TEXT_MAX], file[STACK_TEXT_MAX] = "";
    name_function(symbols, module, address, function);
    IMAGEHLP_LINEW64 line = {.SizeOfStruct = sizeof line};
    if (dbghelp.SymGetLineFromAddrW64(symbols->process, address, &(DWORD){0}, &line))
        windows_copy_text(file, sizeof file, line.FileName);
    size_t sizes[] = {strlen(function) + 1, strlen(module->name) + 1, strlen(file) + 1};
    struct stack_frame *frame = malloc(sizeof *frame + sizes[0] + sizes[1] + sizes[2]);
    if (!frame)
        return NULL;
    char *text = (char *)(frame + 1);
    *frame = (struct stack_frame){
        .function = memcpy(text, function, sizes[0]),
        .module = memcpy(text + sizes[0], module->name, sizes[1]),
        .file = memcpy(text + sizes[0] + sizes[1], file, sizes[2]),
        .line = file[0] ? line.LineNumber : 0,
    };
    return frame;
}

static struct stack_frame frame_at(struct symbols *symbols, uint64_t address)
{
    if (address >> 63)
        return (struct stack_frame){.function = "[kernel]", .kind = FRAME_KERNEL};
    struct stack_frame *frame = map_get(&symbols->names, address);
    if (frame)
        return *frame;
    const struct code_module *module = module_at(symbols, address);
    frame = module ? describe(symbols, module, address) : NULL;
    if (frame && map_put(&symbols->names, address, frame))
        return *frame;
    free(frame);
    return (struct stack_frame){.function = "[unknown]"};
}

size_t symbols_name(struct symbols *symbols, const uint64_t *addresses, size_t count,
                    struct stack_frame frames[STACK_MAX_FRAMES])
{
    if (symbols->names.count > MAX_NAMES)
        forget_names(symbols);
    size_t named = 0;
    for (size_t i = 0; i < count && named < STACK_MAX_FRAMES; i++) {
        /* A return address can lie in the next function; the call is just before it. */
        struct stack_frame frame = frame_at(symbols, addresses[i] - (i > 0));
        if (!named || frame.kind != FRAME_KERNEL || frames[named - 1].kind != FRAME_KERNEL)
            frames[named++] = frame;
    }
    return named;
}
