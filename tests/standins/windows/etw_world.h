/* What the stand-in's processes share: the sessions that Windows would keep in its kernel. */
#pragma once

#include <windows.h>

#include <evntcons.h>
#include <evntprov.h>
#include <evntrace.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WORLD_SESSIONS = 4,
    PROGRAM_CPUS = 8,
    SESSION_PROVIDERS = 32,
    SESSION_BYTES = 4 << 20,
};

/* An event in a session or a capture. Its traits, schema and payload follow, padded to 8 bytes. */
struct stored_event {
    uint32_t size; /* of all that */
    uint32_t pid, tid;
    uint16_t traits_size, schema_size, payload_size, cpu;
    uint32_t is_classic;
    int64_t ticks;
    GUID provider;
    EVENT_DESCRIPTOR descriptor;
};

struct enabled_provider {
    GUID guid;
    ULONGLONG keywords;
    UCHAR level;
    LONG rundowns;
};

struct session {
    bool is_running;
    wchar_t name[128];
    ULONG kernel_flags, events_lost;
    size_t provider_count;
    struct enabled_provider providers[SESSION_PROVIDERS];
    size_t written, flushed; /* a consumer sees only what is flushed */
    _Alignas(8) uint8_t bytes[SESSION_BYTES];
};

/* NULL unless ETW_STANDIN names a file, in which they outlive every process. */
extern struct session *sessions;

/* Each program gets CPUs of its own. This gives the first of them. */
uint16_t world_take_cpus(void);

void world_lock(void);
void world_unlock(void);

/* True if ETW_STANDIN_FAULTS, a list with a space after each word, has this word. */
bool has_fault(const char *word);
/* Adds a line to the file ETW_STANDIN_LOG. */
void log_call(const char *format, ...);
/* Sends every later call of a DLL's function to `replacement`. */
void replace(const wchar_t *library, const char *name, void (*replacement)(void));
/* The conditional makes the compiler hold each replacement against the header's declaration. */
#define REPLACE(library, function, with)                                                           \
    replace(library, #function, (void (*)(void))(1 ? (with) : (function)))

struct enabled_provider *find_provider(struct session *session, const GUID *guid);
int64_t ticks_now(void);
const char *event_name_in(const uint8_t *schema);

/* Gives the event to the capture, and to each session that asked for its provider, or for
 * `kernel_flag` if that is not 0. The three parts may be NULL where their size is 0. */
void publish(struct stored_event event, ULONG kernel_flag, const void *traits, const void *schema,
             const void *payload);

void replace_controller_calls(void);
void replace_provider_calls(void);

/* Made-up kernel events, in the layouts that Microsoft documents for Thread_V2 and CSwitch. */
void kernel_switch(int64_t ticks, uint16_t cpu, DWORD from_tid, DWORD to_tid);
/* Comes before each of ONNX Runtime's events. */
void kernel_accompany(int64_t ticks, const char *event_name);
/* A CPU sample with the calling thread's real stack, if a session wants those. */
void kernel_sample(int64_t ticks);
void kernel_watch_threads(void);
