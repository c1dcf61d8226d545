/* Lists and describes processes. */
#include "os/processes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"
#include "formats/nt_system.h"
#include "os/windows/processes.h"

#include <psapi.h>
#include <shellapi.h>
#include <winternl.h>

#define LENGTH_MISMATCH ((NTSTATUS)0xC0000004)
#define NOT_IMPLEMENTED ((NTSTATUS)0xC0000002)
#define NO_SUCH_CLASS ((NTSTATUS)0xC0000003)
#define NO_MORE_ENTRIES ((NTSTATUS)0x8000001A)
#define COMMAND_LINE_CLASS ((PROCESSINFOCLASS)60)
#define CURRENT_FOLDER_OFFSET 0x38 /* in RTL_USER_PROCESS_PARAMETERS */
#define FIRST_LIST_BYTES ((size_t)256 << 10)
#define LIST_LIMIT_BYTES ((size_t)256 << 20)
#define SYSTEM_PID 4
#define MODULES_MAX 1024
#define LINE_UNITS 32768

_Static_assert(sizeof(SYSTEM_PROCESS_INFORMATION) == NT_PROCESS_BYTES, "a 64-bit layout");
_Static_assert(sizeof(SYSTEM_THREAD_INFORMATION) == NT_THREAD_BYTES, "a 64-bit layout");

typedef NTSTATUS NTAPI process_query(HANDLE, PROCESSINFOCLASS, void *, ULONG, ULONG *);
typedef NTSTATUS NTAPI system_query(SYSTEM_INFORMATION_CLASS, void *, ULONG, ULONG *);
typedef NTSTATUS NTAPI process_walk(HANDLE, ACCESS_MASK, ULONG, ULONG, HANDLE *);

static struct calls {
    process_query *query_process;
    system_query *query_system;
    process_walk *next_process;
} found;

static BOOL WINAPI look_up(INIT_ONCE *once, void *argument, void **result)
{
    (void)once, (void)argument, (void)result;
    found = (struct calls){
        (process_query *)windows_function(L"ntdll.dll", "NtQueryInformationProcess"),
        (system_query *)windows_function(L"ntdll.dll", "NtQuerySystemInformation"),
        (process_walk *)windows_function(L"ntdll.dll", "NtGetNextProcess"),
    };
    return TRUE;
}

static const struct calls *calls(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, look_up, NULL, NULL);
    return &found;
}

static NTSTATUS query(HANDLE process, PROCESSINFOCLASS what, void *out, ULONG size)
{
    process_query *call = calls()->query_process;
    return call ? call(process, what, out, size, NULL) : NOT_IMPLEMENTED;
}

bool windows_list_processes(struct buffer *list)
{
    size_t room = list->size ? list->size : FIRST_LIST_BYTES;
    buffer_clear(list);
    while (calls()->query_system && room <= LIST_LIMIT_BYTES) {
        room += room / 4; /* the list may have grown */
        uint8_t *bytes = buffer_reserve(list, room);
        if (!bytes)
            return false;
        ULONG size = 0;
        NTSTATUS status =
            calls()->query_system(SystemProcessInformation, bytes, (ULONG)room, &size);
        if (status != LENGTH_MISMATCH) {
            list->size = status >= 0 && size <= room ? size : 0;
            return list->size > 0;
        }
        room = size > room ? size : room;
    }
    return false;
}

static void copy_name(char *out, size_t capacity, const UNICODE_STRING *name)
{
    wchar_t units[MAX_PATH] = {0};
    if (name->Buffer)
        memcpy(units, name->Buffer, (size_t)min_i64(name->Length, sizeof units - sizeof *units));
    windows_copy_text(out, capacity, units);
}

bool os_processes_each(void (*visit)(void *context, const struct os_process_info *info),
                       void *context, struct error *error)
{
    struct buffer list = {0};
    bool listed = windows_list_processes(&list);
    struct nt_process process;
    for (size_t at = 0, next = 0; nt_process_next(list.bytes, list.size, &next, &process);
         at = next) {
        if (process.pid <= SYSTEM_PID || process.pid == os_own_pid() || !process.thread_count)
            continue;
        char name[3 * MAX_PATH];
        UNICODE_STRING image;
        memcpy(&image, list.bytes + at + offsetof(SYSTEM_PROCESS_INFORMATION, ImageName),
               sizeof image);
        copy_name(name, sizeof name, &image);
        visit(context, &(struct os_process_info){.pid = process.pid,
                                                 .parent_pid = process.parent_pid,
                                                 .birth = process.created,
                                                 .name = name});
    }
    buffer_free(&list);
    return listed || error_set(error, "Windows does not list its processes");
}

void os_process_visit(int32_t pid, void (*visit)(void *context, const struct os_process_info *info),
                      void *context)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    PROCESS_BASIC_INFORMATION basic;
    FILETIME created, ended, kernel, user;
    char path[OS_PATH_BYTES];
    if (process && query(process, ProcessBasicInformation, &basic, sizeof basic) >= 0 &&
        basic.ExitStatus == STILL_ACTIVE &&
        GetProcessTimes(process, &created, &ended, &kernel, &user) && os_process_program(pid, path))
        visit(context,
              &(struct os_process_info){.pid = pid,
                                        .parent_pid = (int32_t)basic.InheritedFromUniqueProcessId,
                                        .birth = windows_filetime(created),
                                        .name = text_file_name(path)});
    windows_close(&process);
}

struct listing {
    void (*visit)(void *context, int32_t pid, int64_t birth);
    void *context;
};

static void give_pid(void *context, const struct os_process_info *info)
{
    const struct listing *listing = context;
    listing->visit(listing->context, info->pid, info->birth);
}

bool os_pids_each(void (*visit)(void *context, int32_t pid, int64_t birth), void *context,
                  struct error *error)
{
    return os_processes_each(give_pid, &(struct listing){visit, context}, error);
}

/* The kernel keeps its processes in order of creation, so only the newest need be held. */
static bool any_may_be_new(void)
{
    static HANDLE newest;
    static bool had_changed;
    process_walk *walk = calls()->next_process;
    if (!walk || windows_wine_version()) /* Wine's order is not the kernel's */
        return true;
    bool changed = false;
    NTSTATUS status;
    for (HANDLE next; (status = walk(newest, PROCESS_QUERY_LIMITED_INFORMATION, 0, 0, &next)) >= 0;
         newest = next) {
        windows_close(&newest);
        changed = true;
    }
    /* A process is not listed until it has a thread, so each change counts twice. */
    bool may_be_new = changed || had_changed || status != NO_MORE_ENTRIES;
    had_changed = changed;
    return may_be_new;
}

bool os_new_pids_each(struct os_pid_cursor *cursor,
                      void (*visit)(void *context, int32_t pid, int64_t birth), void *context,
                      struct error *error)
{
    (void)cursor;
    return !any_may_be_new() || os_pids_each(visit, context, error);
}

int32_t os_own_pid(void)
{
    return (int32_t)GetCurrentProcessId();
}

int32_t os_own_parent_pid(void)
{
    PROCESS_BASIC_INFORMATION basic;
    return query(GetCurrentProcess(), ProcessBasicInformation, &basic, sizeof basic) >= 0
               ? (int32_t)basic.InheritedFromUniqueProcessId
               : 0;
}

bool os_process_has_runtime(int32_t pid)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, (DWORD)pid);
    HMODULE modules[MODULES_MAX];
    DWORD size = 0;
    if (!process || !K32EnumProcessModules(process, modules, sizeof modules, &size))
        size = 0;
    bool has_it = false;
    for (size_t i = 0; !has_it && i < COUNT_OF(modules) && i < size / sizeof(HMODULE); i++) {
        wchar_t name[MAX_PATH];
        has_it = K32GetModuleBaseNameW(process, modules[i], name, COUNT_OF(name)) &&
                 (_wcsicmp(name, L"onnxruntime.dll") == 0 ||
                  _wcsicmp(name, L"onnxruntime_pybind11_state.pyd") == 0);
    }
    windows_close(&process);
    return has_it;
}

int64_t os_process_mapped_size(int32_t pid)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    VM_COUNTERS counters;
    bool known = process && query(process, ProcessVmCounters, &counters, sizeof counters) >= 0;
    windows_close(&process);
    /* The loader lists a DLL a moment after mapping it, and faults its pages in after that. */
    return known && !windows_wine_version()
               ? (int64_t)counters.VirtualSize + (int64_t)counters.PageFaultCount
               : UNKNOWN;
}

int64_t os_process_forked_from(int32_t pid)
{
    (void)pid;
    return 0; /* Windows has no fork */
}

bool os_process_program(int32_t pid, char path[OS_PATH_BYTES])
{
    wchar_t units[OS_PATH_BYTES];
    DWORD length = COUNT_OF(units);
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    bool known = process && QueryFullProcessImageNameW(process, 0, units, &length);
    windows_copy_text(path, OS_PATH_BYTES, known ? units : L"");
    windows_close(&process);
    return known;
}

static bool read_at(HANDLE process, const void *base, size_t offset, void *out, size_t size)
{
    return base && ReadProcessMemory(process, (const char *)base + offset, out, size, NULL);
}

/* Reads one string of the process's own RTL_USER_PROCESS_PARAMETERS. */
static bool read_parameter(int32_t pid, size_t offset, wchar_t *units, size_t capacity)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, (DWORD)pid);
    PROCESS_BASIC_INFORMATION basic;
    void *parameters;
    UNICODE_STRING text;
    bool known = process && query(process, ProcessBasicInformation, &basic, sizeof basic) >= 0 &&
                 read_at(process, basic.PebBaseAddress, offsetof(PEB, ProcessParameters),
                         (void *)&parameters, sizeof parameters) &&
                 read_at(process, parameters, offset, &text, sizeof text) &&
                 text.Length < capacity * sizeof *units &&
                 read_at(process, text.Buffer, 0, units, text.Length);
    units[known ? text.Length / sizeof *units : 0] = L'\0';
    windows_close(&process);
    return known;
}

bool os_process_folder(int32_t pid, char path[OS_PATH_BYTES])
{
    wchar_t units[OS_PATH_BYTES];
    bool known = read_parameter(pid, CURRENT_FOLDER_OFFSET, units, COUNT_OF(units));
    windows_copy_text(path, OS_PATH_BYTES, units);
    return known;
}

void os_process_arguments(int32_t pid, struct buffer *arguments)
{
    struct {
        UNICODE_STRING text;
        wchar_t units[LINE_UNITS + 1];
    } *line = calloc(1, sizeof *line);
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    int count = 0;
    wchar_t **words = NULL;
    if (line && process) {
        NTSTATUS status = query(process, COMMAND_LINE_CLASS, line, sizeof *line - sizeof(wchar_t));
        if (status == NOT_IMPLEMENTED || status == NO_SUCH_CLASS)
            read_parameter(pid, offsetof(RTL_USER_PROCESS_PARAMETERS, CommandLine), line->units,
                           LINE_UNITS);
        if (*line->units) /* an empty line would give this program's own path */
            words = CommandLineToArgvW(line->units, &count);
    }
    for (int i = 0; words && i < count; i++) {
        char *word = windows_narrow(words[i]);
        buffer_add(arguments, word ? word : "", word ? strlen(word) + 1 : 1);
        free(word);
    }
    LocalFree((void *)words);
    windows_close(&process);
    free(line);
}

static bool final_path(const wchar_t *path, char real[OS_PATH_BYTES])
{
    wchar_t units[OS_PATH_BYTES];
    HANDLE file = CreateFileW(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    DWORD length = file == INVALID_HANDLE_VALUE
                       ? 0
                       : GetFinalPathNameByHandleW(file, units, COUNT_OF(units), 0);
    windows_close(&file);
    if (!length || length >= COUNT_OF(units))
        return false;
    windows_copy_text(real, OS_PATH_BYTES, units);
    return true;
}

bool os_real_path(const char *folder, const char *path, char real[OS_PATH_BYTES])
{
    char whole[OS_PATH_BYTES];
    bool is_absolute = path[0] == '\\' || path[0] == '/' || (path[0] && path[1] == ':');
    bool joins = folder && !is_absolute;
    snprintf(whole, sizeof whole, "%s%s%s", joins ? folder : "", joins ? "\\" : "", path);
    wchar_t *wide = windows_wide(whole), full[OS_PATH_BYTES], *name = NULL;
    DWORD length = wide ? GetFullPathNameW(wide, COUNT_OF(full), full, &name) : 0;
    free(wide);
    if (!length || length >= COUNT_OF(full))
        return false;
    if (final_path(full, real))
        return true;
    if (!name)
        return false;
    *name = L'\0';
    if (!final_path(full, real))
        return false;
    size_t end = strlen(real) - !*text_file_name(real), room = OS_PATH_BYTES - end;
    return (size_t)snprintf(real + end, room, "\\%s", text_file_name(path)) < room;
}
