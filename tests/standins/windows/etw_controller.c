/* The calls that control and consume a session. They refuse what Microsoft's docs rule out. */
#include "etw_world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define ITEM_SCHEMA 11
#define ITEM_TRAITS 12
#define FILTER_BY_PID 0x80000004
#define MOST_FILTER_PIDS 8

static EVENT_TRACE_LOGFILEW consumer;
static volatile bool consumer_is_closed;

static struct session *find_session(TRACEHANDLE handle, const wchar_t *name)
{
    for (size_t i = 0; i < WORLD_SESSIONS; i++)
        if (sessions[i].is_running &&
            (handle ? handle == i + 1 : name && _wcsicmp(name, sessions[i].name) == 0))
            return &sessions[i];
    return NULL;
}

static ULONG check_properties(const wchar_t *name, const EVENT_TRACE_PROPERTIES *properties)
{
    bool is_system = properties->LogFileMode & EVENT_TRACE_SYSTEM_LOGGER_MODE;
    if (properties->LoggerNameOffset < sizeof *properties ||
        properties->Wnode.BufferSize < properties->LoggerNameOffset + 2 * (wcslen(name) + 1))
        return ERROR_BAD_LENGTH;
    if (!(properties->Wnode.Flags & WNODE_FLAG_TRACED_GUID) ||
        (properties->EnableFlags && !is_system) ||
        properties->MaximumBuffers < properties->MinimumBuffers)
        return ERROR_INVALID_PARAMETER;
    if (has_fault("deny") || (is_system && has_fault("deny-kernel")))
        return ERROR_ACCESS_DENIED;
    return find_session(0, name) ? ERROR_ALREADY_EXISTS : ERROR_SUCCESS;
}

static ULONG WINAPI start_trace(TRACEHANDLE *handle, const wchar_t *name,
                                EVENT_TRACE_PROPERTIES *properties)
{
    const wchar_t *file = properties->LogFileNameOffset
                              ? (wchar_t *)((char *)properties + properties->LogFileNameOffset)
                              : L"";
    world_lock();
    ULONG status = check_properties(name, properties);
    size_t i = 0;
    while (i < WORLD_SESSIONS && sessions[i].is_running)
        i++;
    if (!status && i == WORLD_SESSIONS)
        status = ERROR_NO_SYSTEM_RESOURCES;
    if (!status) {
        memset(&sessions[i], 0, offsetof(struct session, bytes));
        sessions[i].is_running = true;
        sessions[i].kernel_flags = properties->EnableFlags;
        wcsncpy(sessions[i].name, name, ARRAYSIZE(sessions[i].name) - 1);
        *handle = i + 1;
        log_call("start\tname=%ls\tmode=%lu\tclock=%lu\tflags=%lu\tkb=%lu\tfile=%ls", name,
                 properties->LogFileMode, properties->Wnode.ClientContext, properties->EnableFlags,
                 properties->BufferSize * properties->MaximumBuffers, file);
    }
    world_unlock();
    return status;
}

static ULONG WINAPI control_trace(TRACEHANDLE handle, const wchar_t *name,
                                  EVENT_TRACE_PROPERTIES *properties, ULONG code)
{
    if (properties->Wnode.BufferSize < sizeof *properties)
        return ERROR_BAD_LENGTH;
    if (!has_fault("no-switches")) { /* the rest of the machine */
        kernel_switch(ticks_now(), 63, 0, 4);
        kernel_switch(ticks_now(), 63, 4, 0);
    }
    world_lock();
    struct session *session = find_session(handle, name);
    if (session) {
        properties->EventsLost = session->events_lost;
        properties->RealTimeBuffersLost = properties->LogBuffersLost = 0;
        if (code != EVENT_TRACE_CONTROL_QUERY && !has_fault("silent"))
            session->flushed = session->written;
        if (code == EVENT_TRACE_CONTROL_STOP) {
            session->is_running = false;
            log_call("stop\tname=%ls", session->name);
        }
    }
    world_unlock();
    return session ? ERROR_SUCCESS : ERROR_WMI_INSTANCE_NOT_FOUND;
}

static ULONG WINAPI query_all_traces(EVENT_TRACE_PROPERTIES **all, ULONG capacity, ULONG *count)
{
    if (!capacity || capacity > 64)
        return ERROR_INVALID_PARAMETER;
    *count = 0;
    for (size_t i = 0; i < WORLD_SESSIONS && *count < capacity; i++) {
        if (!sessions[i].is_running)
            continue;
        EVENT_TRACE_PROPERTIES *properties = all[(*count)++];
        properties->Wnode.HistoricalContext = i + 1;
        wcscpy((wchar_t *)((char *)properties + properties->LoggerNameOffset), sessions[i].name);
    }
    return ERROR_SUCCESS;
}

static bool describe_filter(const ENABLE_TRACE_PARAMETERS *parameters, char *text)
{
    const EVENT_FILTER_DESCRIPTOR *filter = parameters->EnableFilterDesc;
    if (parameters->Version != ENABLE_TRACE_PARAMETERS_VERSION_2 ||
        parameters->FilterDescCount != 1 || filter->Type != FILTER_BY_PID || !filter->Size ||
        filter->Size > MOST_FILTER_PIDS * sizeof(DWORD))
        return false;
    for (size_t i = 0; i < filter->Size / sizeof(DWORD); i++)
        text +=
            sprintf(text, "%s%lu", i ? "," : "\tpids=", ((const DWORD *)(uintptr_t)filter->Ptr)[i]);
    return true;
}

static ULONG WINAPI enable_trace(TRACEHANDLE handle, const GUID *guid, ULONG code, UCHAR level,
                                 ULONGLONG any, ULONGLONG all, ULONG timeout,
                                 ENABLE_TRACE_PARAMETERS *parameters)
{
    (void)all, (void)timeout;
    /* A filter is logged and not applied: no document says that it limits a rundown. */
    char pids[128] = "";
    if (parameters && !describe_filter(parameters, pids))
        return ERROR_INVALID_PARAMETER;
    world_lock();
    struct session *session = find_session(handle, NULL);
    struct enabled_provider *provider = session ? find_provider(session, guid) : NULL;
    bool is_rundown = code == EVENT_CONTROL_CODE_CAPTURE_STATE;
    if (session && !provider && !is_rundown && session->provider_count < SESSION_PROVIDERS)
        provider = &session->providers[session->provider_count++];
    if (provider && is_rundown)
        provider->rundowns++;
    else if (provider)
        *provider = (struct enabled_provider){*guid, any, level, 0};
    world_unlock();
    log_call("%s\tguid=%08lx\tlevel=%u\tkeywords=%llx%s", is_rundown ? "rundown" : "enable",
             guid->Data1, level, any, pids);
    return provider ? ERROR_SUCCESS : ERROR_INVALID_PARAMETER;
}

static ULONG WINAPI set_information(TRACEHANDLE handle, TRACE_INFO_CLASS what, void *information,
                                    ULONG size)
{
    if (!find_session(handle, NULL) || what != TraceStackTracingInfo ||
        size != sizeof(CLASSIC_EVENT_ID))
        return ERROR_INVALID_PARAMETER;
    const CLASSIC_EVENT_ID *event = information;
    log_call("stacks\tguid=%08lx\ttype=%u", event->EventGuid.Data1, event->Type);
    return ERROR_SUCCESS;
}

static TRACEHANDLE WINAPI open_trace(EVENT_TRACE_LOGFILEW *log)
{
    const ULONG needed = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD |
                         PROCESS_TRACE_MODE_RAW_TIMESTAMP;
    struct session *session = find_session(0, log->LoggerName);
    if (!session || log->ProcessTraceMode != needed) {
        SetLastError(ERROR_INVALID_PARAMETER);
        return INVALID_PROCESSTRACE_HANDLE;
    }
    consumer = *log;
    consumer_is_closed = false;
    return (TRACEHANDLE)(session - sessions) + 1;
}

static void deliver(const struct stored_event *event)
{
    const uint8_t *traits = (const uint8_t *)(event + 1), *schema = traits + event->traits_size;
    EVENT_HEADER_EXTENDED_DATA_ITEM items[] = {
        {.ExtType = ITEM_TRAITS, .DataSize = event->traits_size, .DataPtr = (uintptr_t)traits},
        {.ExtType = ITEM_SCHEMA, .DataSize = event->schema_size, .DataPtr = (uintptr_t)schema},
    };
    EVENT_RECORD record = {
        .EventHeader = {.Flags = EVENT_HEADER_FLAG_64_BIT_HEADER |
                                 (event->is_classic ? EVENT_HEADER_FLAG_CLASSIC_HEADER : 0) |
                                 (event->schema_size ? EVENT_HEADER_FLAG_EXTENDED_INFO : 0),
                        .ThreadId = event->tid,
                        .ProcessId = event->pid,
                        .TimeStamp.QuadPart = event->ticks,
                        .ProviderId = event->provider,
                        .EventDescriptor = event->descriptor},
        .BufferContext.ProcessorNumber = (UCHAR)event->cpu,
        .ExtendedDataCount = event->schema_size ? ARRAYSIZE(items) : 0,
        .ExtendedData = items,
        .UserDataLength = event->payload_size,
        .UserData = (void *)(schema + event->schema_size),
        .UserContext = consumer.Context,
    };
    consumer.EventRecordCallback(&record);
}

/* Windows keeps a buffer for each CPU, so one flush does not come in time order. */
static void deliver_by_cpu(const uint8_t *from, const uint8_t *to)
{
    for (int cpu = 63; cpu >= 0; cpu--)
        for (const uint8_t *at = from; at < to; at += ((const struct stored_event *)at)->size)
            if (((const struct stored_event *)at)->cpu == cpu)
                deliver((const struct stored_event *)at);
}

static ULONG WINAPI process_trace(TRACEHANDLE *handles, ULONG count, FILETIME *from, FILETIME *to)
{
    if (count != 1 || from || to)
        return ERROR_INVALID_PARAMETER;
    const struct session *session = &sessions[*handles - 1];
    for (size_t read = 0; !consumer_is_closed; Sleep(5)) {
        /* Nothing is delivered while this file exists. */
        const wchar_t *dam = _wgetenv(L"ETW_STANDIN_DAM");
        if (dam && GetFileAttributesW(dam) != INVALID_FILE_ATTRIBUTES)
            continue;
        world_lock();
        bool is_running = session->is_running;
        size_t flushed = session->flushed;
        world_unlock();
        deliver_by_cpu(session->bytes + read, session->bytes + flushed);
        read = flushed;
        if (!is_running)
            return ERROR_SUCCESS;
    }
    return ERROR_CANCELLED;
}

static ULONG WINAPI close_trace(TRACEHANDLE handle)
{
    (void)handle;
    consumer_is_closed = true;
    return ERROR_SUCCESS;
}

void replace_controller_calls(void)
{
    REPLACE(L"advapi32.dll", StartTraceW, start_trace);
    REPLACE(L"advapi32.dll", ControlTraceW, control_trace);
    REPLACE(L"advapi32.dll", QueryAllTracesW, query_all_traces);
    REPLACE(L"advapi32.dll", EnableTraceEx2, enable_trace);
    REPLACE(L"advapi32.dll", TraceSetInformation, set_information);
    REPLACE(L"advapi32.dll", OpenTraceW, open_trace);
    REPLACE(L"advapi32.dll", ProcessTrace, process_trace);
    REPLACE(L"advapi32.dll", CloseTrace, close_trace);
}
