/*
 * Thread starts are the program's real ones. Context switches are made up: a thread that writes an
 * event is on a CPU from then on, and those that onnxruntime.dll started are on one for exactly
 * the length of each inference. CPU samples are taken when a thread writes an event.
 */
#include "etw_world.h"

#include <string.h>

enum {
    OPCODE_START = 1,
    OPCODE_SWITCH = 36,
    OPCODE_SAMPLE = 46,
    OPCODE_STACK = 32,
    STATE_WAITING = 5,
};

static const GUID thread_group = {
    0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};
static const GUID perfinfo_group = {
    0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}};
static const GUID stack_group = {
    0xdef2fe46, 0x7bd6, 0x4b80, {0xbd, 0x94, 0xf5, 0x7f, 0xe2, 0x0d, 0x0c, 0xe3}};

struct sample_event {
    void *address;
    uint32_t tid, count;
};

struct stack_event {
    int64_t ticks;
    uint32_t pid, tid;
    void *frames[64];
};

struct thread_event {
    uint32_t pid, tid;
    uint64_t stack_base, stack_limit, user_stack_base, user_stack_limit, affinity, start, teb;
    uint32_t service_tag;
    uint8_t base_priority, page_priority, io_priority, flags;
};

struct switch_event {
    uint32_t new_tid, old_tid;
    int8_t new_priority, old_priority, previous_c_state, spare;
    int8_t old_wait_reason, old_wait_mode, old_state, old_ideal_cpu;
    uint32_t new_wait_time, reserved;
};

static DWORD workers[64], running_tid;
static size_t worker_count;
static uint16_t first_cpu;
static bool is_inferring;

static void thread_start(int64_t ticks, DWORD tid, void *start)
{
    struct thread_event payload = {
        .pid = GetCurrentProcessId(), .tid = tid, .start = (uintptr_t)start};
    publish((struct stored_event){.pid = GetCurrentProcessId(),
                                  .tid = GetCurrentThreadId(),
                                  .payload_size = sizeof payload,
                                  .is_classic = true,
                                  .ticks = ticks,
                                  .provider = thread_group,
                                  .descriptor = {.Version = 3, .Opcode = OPCODE_START}},
            EVENT_TRACE_FLAG_THREAD, NULL, NULL, &payload);
}

void kernel_switch(int64_t ticks, uint16_t cpu, DWORD from_tid, DWORD to_tid)
{
    struct switch_event payload = {
        .new_tid = to_tid, .old_tid = from_tid, .old_state = STATE_WAITING};
    publish((struct stored_event){.pid = UINT32_MAX,
                                  .tid = UINT32_MAX,
                                  .payload_size = sizeof payload,
                                  .cpu = cpu,
                                  .is_classic = true,
                                  .ticks = ticks,
                                  .provider = thread_group,
                                  .descriptor = {.Version = 2, .Opcode = OPCODE_SWITCH}},
            EVENT_TRACE_FLAG_CSWITCH, NULL, NULL, &payload);
}

void kernel_sample(int64_t ticks)
{
    static DWORD announced_tid;
    bool is_wanted = false;
    for (size_t i = 0; sessions && i < WORLD_SESSIONS; i++)
        is_wanted |= sessions[i].is_running && sessions[i].kernel_flags & EVENT_TRACE_FLAG_PROFILE;
    if (!is_wanted || has_fault("no-samples"))
        return;
    struct stack_event stack = {ticks, GetCurrentProcessId(), GetCurrentThreadId(), {0}};
    if (announced_tid != stack.tid)
        thread_start(ticks - 1, announced_tid = stack.tid, NULL);
    size_t depth = RtlCaptureStackBackTrace(0, ARRAYSIZE(stack.frames), stack.frames, NULL);
    struct sample_event sample = {stack.frames[0], stack.tid, 1};
    struct stored_event event = {.pid = UINT32_MAX,
                                 .tid = UINT32_MAX,
                                 .payload_size = sizeof sample,
                                 .is_classic = true,
                                 .ticks = ticks,
                                 .provider = perfinfo_group,
                                 .descriptor = {.Version = 2, .Opcode = OPCODE_SAMPLE}};
    publish(event, EVENT_TRACE_FLAG_PROFILE, NULL, NULL, &sample);
    event.payload_size = (uint16_t)(offsetof(struct stack_event, frames) + depth * sizeof(void *));
    event.provider = stack_group;
    event.descriptor.Opcode = OPCODE_STACK;
    publish(event, EVENT_TRACE_FLAG_PROFILE, NULL, NULL, &stack);
}

void kernel_accompany(int64_t ticks, const char *event_name)
{
    if (!running_tid) {
        running_tid = GetCurrentThreadId();
        thread_start(ticks - 2, running_tid, NULL);
        first_cpu = world_take_cpus();
        kernel_switch(ticks - 1, first_cpu, 0, running_tid);
    }
    bool starts = strcmp(event_name, "EvaluationStart") == 0;
    bool ends = strcmp(event_name, "EvaluationStop") == 0 || strstr(event_name, "Error");
    if (is_inferring ? !ends : !starts)
        return;
    is_inferring = starts;
    for (size_t i = 0; i < worker_count; i++)
        kernel_switch(ticks, (uint16_t)(first_cpu + i + 1), starts ? 0 : workers[i],
                      starts ? workers[i] : 0);
}

static HANDLE WINAPI create_thread(SECURITY_ATTRIBUTES *security, SIZE_T stack_bytes,
                                   LPTHREAD_START_ROUTINE start, void *argument, DWORD flags,
                                   DWORD *tid)
{
    DWORD created;
    HANDLE thread = CreateRemoteThread(GetCurrentProcess(), security, stack_bytes, start, argument,
                                       flags, &created);
    if (!thread)
        return NULL;
    if (tid)
        *tid = created;
    thread_start(ticks_now(), created, (void *)start);
    if (GetModuleHandleW(L"onnxruntime.dll") && worker_count < ARRAYSIZE(workers))
        workers[worker_count++] = created;
    return thread;
}

void kernel_watch_threads(void)
{
    REPLACE(L"kernel32.dll", CreateThread, create_thread);
}
