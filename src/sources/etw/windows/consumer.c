#include "sources/etw/windows/consumer.h"

#include <evntcons.h>
#include <evntprov.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "formats/kernel_event.h"
#include "formats/tracelogging.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sources/etw/windows/controller.h"

/* EVENT_HEADER_EXT_TYPE_EVENT_SCHEMA_TL and _PROV_TRAITS, which mingw-w64 10 lacks. */
#define ITEM_SCHEMA 11
#define ITEM_TRAITS 12

#define LAST_EVENTS_PATIENCE_NS (3 * NS_PER_S)

struct consumer {
    struct event_queue *queue;
    TRACEHANDLE trace;
    REGHANDLE marker;
    struct guid marker_provider;
    struct os_thread *thread;
    struct os_event *ended;
    int64_t ticks_per_s;
    int64_t marker_ns; /* of the latest that arrived */
    atomic_bool saw_marker, saw_switch, saw_sample, has_ended;
};

static struct etw_event translate(const EVENT_RECORD *record, int64_t ticks_per_s)
{
    const EVENT_HEADER *header = &record->EventHeader;
    struct etw_event event = {
        .time_ns = ticks_to_ns(header->TimeStamp.QuadPart, ticks_per_s),
        .pid = (int32_t)header->ProcessId,
        .tid = (int32_t)header->ThreadId,
        .id = header->EventDescriptor.Id,
        .cpu = (uint16_t)GetEventProcessorIndex(record),
        .opcode = header->EventDescriptor.Opcode,
        .version = header->EventDescriptor.Version,
        .level = header->EventDescriptor.Level,
        .pointer_size = header->Flags & EVENT_HEADER_FLAG_32_BIT_HEADER ? 4 : 8,
        .keywords = header->EventDescriptor.Keyword,
        .payload = record->UserData,
        .payload_size = record->UserDataLength,
    };
    memcpy(&event.provider, &header->ProviderId, sizeof event.provider);
    for (USHORT i = 0; i < record->ExtendedDataCount; i++) {
        const EVENT_HEADER_EXTENDED_DATA_ITEM *item = &record->ExtendedData[i];
        const uint8_t *bytes = (const uint8_t *)(uintptr_t)item->DataPtr;
        if (item->ExtType == ITEM_SCHEMA) {
            event.schema = bytes;
            event.schema_size = item->DataSize;
        } else if (item->ExtType == ITEM_TRAITS) {
            event.provider_traits = bytes;
            event.provider_traits_size = item->DataSize;
        }
    }
    return event;
}

static void WINAPI take_record(EVENT_RECORD *record)
{
    struct consumer *consumer = record->UserContext;
    struct etw_event event = translate(record, consumer->ticks_per_s);
    if (guid_equal(&event.provider, &consumer->marker_provider)) {
        if (record->EventHeader.ProcessId != GetCurrentProcessId())
            return;
        event_queue_complete(consumer->queue, consumer->marker_ns);
        consumer->marker_ns = event.time_ns;
        atomic_store(&consumer->saw_marker, true);
        return;
    }
    /* These describe the session itself, and are no events of any provider's. */
    if (kernel_group_of(&event.provider) == KERNEL_GROUP_TRACE)
        return;
    struct kernel_event kernel;
    if (!atomic_load(&consumer->saw_switch) && kernel_event_read(&event, &kernel) &&
        kernel.kind == KERNEL_SWITCH)
        atomic_store(&consumer->saw_switch, true);
    if (!atomic_load(&consumer->saw_sample) &&
        kernel_group_of(&event.provider) == KERNEL_GROUP_PERFINFO &&
        kernel_event_read(&event, &kernel) && kernel.kind == KERNEL_SAMPLE)
        atomic_store(&consumer->saw_sample, true);
    event_queue_push(consumer->queue, &event);
}

static void consume(void *argument)
{
    struct consumer *consumer = argument;
    /* The watched program may keep every CPU busy, and Windows drops what is not read in time. */
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_ABOVE_NORMAL);
    ProcessTrace(&consumer->trace, 1, NULL, NULL);
    atomic_store(&consumer->has_ended, true);
    os_event_signal(consumer->ended);
}

static ULONG register_marker(struct consumer *consumer)
{
    struct etw_provider provider = {.level = TRACE_LEVEL_VERBOSE};
    tracelogging_guid_of_name("inferspy.marker", &provider.guid);
    consumer->marker_provider = provider.guid;
    GUID guid;
    memcpy(&guid, &provider.guid, sizeof guid);
    ULONG status = controller_enable(&provider);
    return status ? status : EventRegister(&guid, NULL, NULL, &consumer->marker);
}

static ULONG open_session(struct consumer *consumer)
{
    EVENT_TRACE_LOGFILEW log = {.Context = consumer};
    log.LoggerName = (wchar_t *)controller_session_name();
    log.ProcessTraceMode = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD |
                           PROCESS_TRACE_MODE_RAW_TIMESTAMP;
    log.EventRecordCallback = take_record;
    consumer->trace = OpenTraceW(&log);
    if (consumer->trace == INVALID_PROCESSTRACE_HANDLE)
        return GetLastError() ? GetLastError() : ERROR_NOT_SUPPORTED;
    consumer->thread = os_thread_start("etw events", consume, consumer);
    return consumer->thread ? ERROR_SUCCESS : ERROR_OUTOFMEMORY;
}

struct consumer *consumer_start(struct event_queue *queue, ULONG *cause)
{
    struct consumer *consumer = calloc(1, sizeof *consumer);
    *cause = ERROR_OUTOFMEMORY;
    if (!consumer)
        return NULL;
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    consumer->ticks_per_s = frequency.QuadPart;
    consumer->queue = queue;
    consumer->trace = INVALID_PROCESSTRACE_HANDLE;
    consumer->ended = os_event_create();
    if (consumer->ended && !(*cause = register_marker(consumer)) &&
        !(*cause = open_session(consumer)))
        return consumer;
    consumer_finish(consumer);
    return NULL;
}

void consumer_mark(struct consumer *consumer)
{
    static const EVENT_DESCRIPTOR marker = {.Id = 1, .Level = TRACE_LEVEL_VERBOSE};
    EventWrite(consumer->marker, &marker, 0, NULL);
}

bool consumer_saw_marker(struct consumer *consumer)
{
    return atomic_load(&consumer->saw_marker);
}

bool consumer_saw_switch(struct consumer *consumer)
{
    return atomic_load(&consumer->saw_switch);
}

bool consumer_saw_sample(struct consumer *consumer)
{
    return atomic_load(&consumer->saw_sample);
}

bool consumer_has_ended(struct consumer *consumer)
{
    return atomic_load(&consumer->has_ended);
}

bool consumer_finish(struct consumer *consumer)
{
    if (!consumer)
        return true;
    bool is_whole = !consumer->thread ||
                    os_event_wait(consumer->ended, os_clock_ns() + LAST_EVENTS_PATIENCE_NS);
    if (consumer->trace != INVALID_PROCESSTRACE_HANDLE)
        CloseTrace(consumer->trace);
    os_thread_join(consumer->thread);
    if (consumer->marker)
        EventUnregister(consumer->marker);
    os_event_destroy(consumer->ended);
    free(consumer);
    return is_whole;
}
