/* Turns ONNX Runtime's ETW events, of any version, into session and run activity. */
#pragma once

#include "formats/etw_event.h"
#include "sources/source.h"

#define ORT_PROVIDER_NAME "Microsoft.ML.ONNXRuntime"

/* No event marks a session's release, so a process keeps this many, and those used last. */
#define ORT_EVENTS_MAX_SESSIONS 256

/* From 1.23 on, a session starts its pool just before it writes its first event. */
#define ORT_POOL_LEAD_NS (100 * NS_PER_MS)

extern const struct guid ort_provider;

/* Both take any event. A creation may write several that could be its first. */
bool ort_event_begins_creation(const struct etw_event *event);
bool ort_event_is_replay(const struct etw_event *event);

struct ort_events;

/* NULL when out of memory. It gives ACTIVITY_PROCESS_START for each process that it meets. */
struct ort_events *ort_events_create(struct source_context *context);
/* The same, for a caller that passes on only the events of processes that are watched already. */
struct ort_events *ort_events_create_for_watched(struct source_context *context);

/* Takes any event, and uses ONNX Runtime's unless their process is in context->hooked. One
 * process's events must come in time order. */
void ort_events_take(struct ort_events *events, const struct etw_event *event);

/* For a caller that can read its events twice: give them all here first. A trace file names the
 * sessions that are older than it only at its end. It gives no activity. */
void ort_events_preview(struct ort_events *events, const struct etw_event *event);

/* That process has ended, and its pid may be used again. */
void ort_events_forget(struct ort_events *events, int32_t pid);

/* True once it has given a session. */
bool ort_events_saw_session(const struct ort_events *events);

/* Takes NULL. It gives no activity. */
void ort_events_destroy(struct ort_events *events);
