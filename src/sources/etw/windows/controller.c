#include "sources/etw/windows/controller.h"

#include <evntprov.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf16.h"
#include "formats/kernel_event.h"
#include "formats/tracelogging.h"

#define NAME_PREFIX L"inferspy-"
#define TEXT_UNITS 1024 /* the most for a session's name, and for its file's */
#define MOST_SESSIONS 64
#define BUFFER_KB 64
#define CLOCK_QPC 1
#define OPCODE_SAMPLE 46
#define FILTER_BY_PID 0x80000004 /* EVENT_FILTER_TYPE_PID, which mingw-w64 10 lacks */

struct properties {
    EVENT_TRACE_PROPERTIES head;
    wchar_t name[TEXT_UNITS], file[TEXT_UNITS];
};

/* Not in a struct, since the handlers for a sudden end take no argument. */
static wchar_t own_name[32];
static TRACEHANDLE own_handle;
static HANDLE own_sign;
static atomic_bool is_running, outlasts_interrupts;
static LPTOP_LEVEL_EXCEPTION_FILTER earlier_filter;

static void prepare(struct properties *properties)
{
    memset(properties, 0, sizeof *properties);
    properties->head.Wnode.BufferSize = sizeof *properties;
    properties->head.Wnode.Flags = WNODE_FLAG_TRACED_GUID;
    properties->head.LoggerNameOffset = offsetof(struct properties, name);
    properties->head.LogFileNameOffset = offsetof(struct properties, file);
}

/* By name, since Windows gives a stopped session's handle to the next one. */
static ULONG control(const wchar_t *name, ULONG code, struct controller_losses *losses)
{
    struct properties properties;
    prepare(&properties);
    ULONG status = ControlTraceW(0, name, &properties.head, code);
    if (!status && losses)
        *losses = (struct controller_losses){properties.head.EventsLost,
                                             properties.head.RealTimeBuffersLost,
                                             properties.head.LogBuffersLost};
    return status;
}

/* A session's owner holds an object of this name. A pid would not do: it is used again. */
static void name_sign(wchar_t out[TEXT_UNITS + 8], const wchar_t *session)
{
    wcscpy(out, L"Global\\");
    wcscat(out, session);
}

static bool is_stale(const wchar_t *name)
{
    const size_t length = COUNT_OF(NAME_PREFIX) - 1;
    if (wcsncmp(name, NAME_PREFIX, length) != 0 || !name[length] ||
        name[length + wcsspn(name + length, L"0123456789")])
        return false;
    wchar_t sign_name[TEXT_UNITS + 8];
    name_sign(sign_name, name);
    HANDLE sign = OpenEventW(SYNCHRONIZE, FALSE, sign_name);
    bool is_gone = !sign && GetLastError() == ERROR_FILE_NOT_FOUND;
    windows_close(&sign);
    return is_gone;
}

void controller_stop_stale_sessions(void)
{
    struct properties *all = malloc(MOST_SESSIONS * sizeof *all);
    EVENT_TRACE_PROPERTIES *heads[MOST_SESSIONS];
    if (!all)
        return;
    for (size_t i = 0; i < MOST_SESSIONS; i++) {
        prepare(&all[i]);
        heads[i] = &all[i].head;
    }
    ULONG count = 0, status = QueryAllTracesW(heads, MOST_SESSIONS, &count);
    for (size_t i = 0; (!status || status == ERROR_MORE_DATA) && i < count && i < MOST_SESSIONS;
         i++) {
        all[i].name[TEXT_UNITS - 1] = L'\0';
        if (is_stale(all[i].name))
            control(all[i].name, EVENT_TRACE_CONTROL_STOP, NULL);
    }
    free(all);
}

ULONG controller_stop(struct controller_losses *losses)
{
    if (!atomic_load(&is_running))
        return ERROR_WMI_INSTANCE_NOT_FOUND;
    ULONG status = control(own_name, EVENT_TRACE_CONTROL_STOP, losses);
    atomic_store(&is_running, false);
    return status;
}

static void stop_at_exit(void)
{
    controller_stop(NULL);
}

static BOOL WINAPI stop_with_console(DWORD event)
{
    if (!atomic_load(&outlasts_interrupts) || (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT))
        controller_stop(NULL);
    return FALSE;
}

static LONG WINAPI stop_in_crash(EXCEPTION_POINTERS *exception)
{
    controller_stop(NULL);
    return earlier_filter ? earlier_filter(exception) : EXCEPTION_CONTINUE_SEARCH;
}

void controller_outlast_interrupts(void)
{
    atomic_store(&outlasts_interrupts, true);
    /* The newest handler is called first, and the other does not return when the console closes. */
    if (own_sign && SetConsoleCtrlHandler(stop_with_console, FALSE))
        SetConsoleCtrlHandler(stop_with_console, TRUE);
}

/* Once, before the first session. */
static ULONG take_name(const char *name)
{
    wchar_t sign_name[TEXT_UNITS + 8];
    utf16_from_text((uint16_t *)own_name, COUNT_OF(own_name), name);
    name_sign(sign_name, own_name);
    own_sign = CreateEventW(NULL, FALSE, FALSE, sign_name);
    if (!own_sign)
        return GetLastError();
    atexit(stop_at_exit);
    SetConsoleCtrlHandler(stop_with_console, TRUE);
    earlier_filter = SetUnhandledExceptionFilter(stop_in_crash);
    return ERROR_SUCCESS;
}

static GUID windows_guid(const struct guid *guid)
{
    GUID out;
    _Static_assert(sizeof out == sizeof *guid, "the two have one layout");
    memcpy(&out, guid, sizeof out);
    return out;
}

static ULONG set_file(struct properties *properties, const char *path)
{
    wchar_t *wide = windows_wide(path);
    if (!wide)
        return ERROR_OUTOFMEMORY;
    DWORD length = GetFullPathNameW(wide, TEXT_UNITS, properties->file, NULL);
    free(wide);
    properties->head.LogFileMode |= EVENT_TRACE_FILE_MODE_SEQUENTIAL;
    properties->head.LogFileNameOffset = offsetof(struct properties, file);
    return length && length < TEXT_UNITS ? ERROR_SUCCESS : ERROR_FILENAME_EXCED_RANGE;
}

ULONG controller_start(const struct controller_settings *settings)
{
    char name[COUNT_OF(own_name)];
    snprintf(name, sizeof name, "%ls%lu", NAME_PREFIX, GetCurrentProcessId());
    struct guid guid;
    tracelogging_guid_of_name(name, &guid);

    struct properties properties;
    EVENT_TRACE_PROPERTIES *head = &properties.head;
    prepare(&properties);
    head->Wnode.Guid = windows_guid(&guid);
    head->Wnode.ClientContext = CLOCK_QPC;
    head->BufferSize = BUFFER_KB;
    head->MinimumBuffers = head->MaximumBuffers = (ULONG)settings->buffer_mb * (1024 / BUFFER_KB);
    head->FlushTimer = 1;
    head->EnableFlags = settings->kernel_flags;
    head->LogFileMode =
        EVENT_TRACE_REAL_TIME_MODE | (settings->kernel_flags ? EVENT_TRACE_SYSTEM_LOGGER_MODE : 0);
    head->LogFileNameOffset = 0;
    ULONG status = settings->file ? set_file(&properties, settings->file) : ERROR_SUCCESS;
    if (!status && !own_sign)
        status = take_name(name);
    if (status)
        return status;
    /* Set first, so that an end in the middle of the call still tries to stop it. */
    atomic_store(&is_running, true);
    status = StartTraceW(&own_handle, own_name, head);
    atomic_store(&is_running, status == ERROR_SUCCESS);
    return status;
}

static ULONG send_to_provider(const struct etw_provider *provider, ULONG code,
                              ENABLE_TRACE_PARAMETERS *parameters)
{
    GUID guid = windows_guid(&provider->guid);
    /* With no time-out it does not wait for the provider's processes, which may be stuck. */
    return EnableTraceEx2(own_handle, &guid, code, provider->level, provider->keywords, 0, 0,
                          parameters);
}

ULONG controller_enable(const struct etw_provider *provider)
{
    return send_to_provider(provider, EVENT_CONTROL_CODE_ENABLE_PROVIDER, NULL);
}

ULONG controller_ask_for_rundown(const struct etw_provider *provider, const int32_t *pids,
                                 size_t count)
{
    EVENT_FILTER_DESCRIPTOR filter = {
        .Ptr = (uintptr_t)pids, .Size = (ULONG)(count * sizeof *pids), .Type = FILTER_BY_PID};
    ENABLE_TRACE_PARAMETERS parameters = {.Version = ENABLE_TRACE_PARAMETERS_VERSION_2,
                                          .EnableFilterDesc = &filter,
                                          .FilterDescCount = 1};
    return send_to_provider(provider, EVENT_CONTROL_CODE_CAPTURE_STATE, count ? &parameters : NULL);
}

ULONG controller_add_stacks_to_samples(void)
{
    struct guid provider = kernel_provider_of(KERNEL_GROUP_PERFINFO, OPCODE_SAMPLE);
    CLASSIC_EVENT_ID sample = {.EventGuid = windows_guid(&provider), .Type = OPCODE_SAMPLE};
    return TraceSetInformation(own_handle, TraceStackTracingInfo, &sample, sizeof sample);
}

ULONG controller_flush(struct controller_losses *losses)
{
    return control(own_name, EVENT_TRACE_CONTROL_FLUSH, losses);
}

const wchar_t *controller_session_name(void)
{
    return own_name;
}

bool controller_may_sample(void)
{
    HANDLE token = NULL;
    TOKEN_PRIVILEGES wanted = {.PrivilegeCount = 1};
    wanted.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    /* The adjustment succeeds also for a privilege that the user lacks, and says so apart. */
    bool may = OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token) &&
               LookupPrivilegeValueW(NULL, SE_SYSTEM_PROFILE_NAME, &wanted.Privileges[0].Luid) &&
               AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL) &&
               GetLastError() != ERROR_NOT_ALL_ASSIGNED;
    windows_close(&token);
    return may;
}

void controller_find_registered(struct etw_provider *provider)
{
    /* Each provider with a manifest has a key here, named by its GUID and holding its name. */
    HKEY publishers;
    if (!provider->guid_is_derived ||
        RegOpenKeyExW(HKEY_LOCAL_MACHINE,
                      L"SOFTWARE\\Microsoft\\Windows\\CurrentVersion\\WINEVT\\Publishers", 0,
                      KEY_READ, &publishers))
        return;
    wchar_t key[256], name[ETW_NAME_BYTES];
    for (DWORD i = 0; provider->guid_is_derived && !RegEnumKeyW(publishers, i, key, COUNT_OF(key));
         i++) {
        char text[ETW_NAME_BYTES];
        DWORD size = sizeof name;
        if (RegGetValueW(publishers, key, NULL, RRF_RT_REG_SZ, NULL, name, &size))
            continue;
        windows_copy_text(text, sizeof text, name);
        if (_stricmp(text, provider->name) != 0)
            continue;
        windows_copy_text(text, sizeof text, key);
        provider->guid_is_derived = !guid_parse(text, &provider->guid);
    }
    RegCloseKey(publishers);
}
