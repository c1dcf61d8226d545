/* The calls with which a program registers a provider and writes its events. */
#include "etw_world.h"

#include <stdlib.h>
#include <string.h>

/* The kinds of data descriptor that hold no payload. */
enum {
    DESCRIPTOR_SCHEMA = 1,
    DESCRIPTOR_TRAITS = 2,
};

struct registration {
    GUID guid;
    PENABLECALLBACK callback;
    void *context;
    bool is_enabled;
    LONG rundowns;
};

static struct registration registrations[64];
static LONG registration_count;
static CRITICAL_SECTION callback_lock;

static void tell_of_changes(struct registration *registration)
{
    struct enabled_provider wanted = {0};
    bool is_enabled = getenv("ETW_STANDIN_CAPTURE") != NULL;
    if (is_enabled)
        wanted =
            (struct enabled_provider){.keywords = 0x400000000001, .level = TRACE_LEVEL_VERBOSE};
    world_lock();
    for (size_t i = 0; sessions && i < WORLD_SESSIONS; i++) {
        const struct enabled_provider *found = find_provider(&sessions[i], &registration->guid);
        if (found) {
            wanted = *found;
            is_enabled = true;
        }
    }
    world_unlock();

    static const GUID no_source;
    EnterCriticalSection(&callback_lock);
    if (registration->callback && is_enabled != registration->is_enabled)
        registration->callback(&no_source, is_enabled, wanted.level, wanted.keywords, 0, NULL,
                               registration->context);
    if (registration->callback && wanted.rundowns > registration->rundowns)
        registration->callback(&no_source, EVENT_CONTROL_CODE_CAPTURE_STATE, wanted.level,
                               wanted.keywords, 0, NULL, registration->context);
    if (registration->callback && is_enabled && !registration->is_enabled)
        log_call("told\tguid=%08lx\tpid=%lu", registration->guid.Data1, GetCurrentProcessId());
    registration->is_enabled = is_enabled;
    registration->rundowns = wanted.rundowns;
    LeaveCriticalSection(&callback_lock);
}

static DWORD WINAPI keep_telling(void *unused)
{
    (void)unused;
    for (;; Sleep(20))
        for (LONG i = 0; i < registration_count; i++)
            tell_of_changes(&registrations[i]);
    return 0;
}

static ULONG WINAPI event_register(const GUID *guid, PENABLECALLBACK callback, void *context,
                                   REGHANDLE *handle)
{
    LONG index = InterlockedIncrement(&registration_count) - 1;
    if (index >= (LONG)ARRAYSIZE(registrations))
        abort();
    registrations[index] =
        (struct registration){.guid = *guid, .callback = callback, .context = context};
    *handle = (REGHANDLE)index + 1;
    tell_of_changes(&registrations[index]);
    return ERROR_SUCCESS;
}

static ULONG WINAPI event_unregister(REGHANDLE handle)
{
    if (!handle)
        return ERROR_INVALID_HANDLE;
    EnterCriticalSection(&callback_lock);
    registrations[handle - 1].callback = NULL;
    LeaveCriticalSection(&callback_lock);
    return ERROR_SUCCESS;
}

static ULONG WINAPI event_write_transfer(REGHANDLE handle, const EVENT_DESCRIPTOR *descriptor,
                                         const GUID *activity, const GUID *related, ULONG count,
                                         EVENT_DATA_DESCRIPTOR *data)
{
    (void)activity, (void)related;
    if (!handle)
        return ERROR_INVALID_HANDLE;
    struct stored_event event = {.pid = GetCurrentProcessId(),
                                 .tid = GetCurrentThreadId(),
                                 .ticks = ticks_now(),
                                 .provider = registrations[handle - 1].guid,
                                 .descriptor = *descriptor};
    const void *traits = NULL, *schema = NULL;
    uint8_t payload[UINT16_MAX];
    for (ULONG i = 0; i < count; i++) {
        const void *bytes = (const void *)(uintptr_t)data[i].Ptr;
        if ((data[i].Reserved & 0xFF) == DESCRIPTOR_TRAITS) {
            traits = bytes;
            event.traits_size = (uint16_t)data[i].Size;
        } else if ((data[i].Reserved & 0xFF) == DESCRIPTOR_SCHEMA) {
            schema = bytes;
            event.schema_size = (uint16_t)data[i].Size;
        } else if (event.payload_size + data[i].Size > sizeof payload) {
            return ERROR_ARITHMETIC_OVERFLOW;
        } else if (data[i].Size) {
            memcpy(payload + event.payload_size, bytes, data[i].Size);
            event.payload_size += (uint16_t)data[i].Size;
        }
    }
    if (schema)
        kernel_accompany(event.ticks, event_name_in(schema));
    kernel_sample(event.ticks);
    publish(event, 0, traits, schema, payload);
    return ERROR_SUCCESS;
}

static ULONG WINAPI event_write(REGHANDLE handle, const EVENT_DESCRIPTOR *descriptor, ULONG count,
                                EVENT_DATA_DESCRIPTOR *data)
{
    return event_write_transfer(handle, descriptor, NULL, NULL, count, data);
}

void replace_provider_calls(void)
{
    InitializeCriticalSection(&callback_lock);
    REPLACE(L"advapi32.dll", EventRegister, event_register);
    REPLACE(L"advapi32.dll", EventUnregister, event_unregister);
    REPLACE(L"advapi32.dll", EventWriteTransfer, event_write_transfer);
    REPLACE(L"advapi32.dll", EventWrite, event_write);
    /* Started before threads are watched, so that it is no thread of the program's. */
    if (sessions)
        CloseHandle(CreateThread(NULL, 0, keep_telling, NULL, 0, NULL));
}
