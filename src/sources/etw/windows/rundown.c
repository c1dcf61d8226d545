#include "sources/etw/windows/rundown.h"

#include "os/processes.h"
#include "sources/etw/windows/controller.h"
#include "sources/etw/windows/runtime.h"

#define FIRST_SAFE_VERSION (1U << 16 | 30)
#define DANGER "asking for them can deadlock ONNX Runtime up to 1.29, and "

/* A safe version passes over a session that is locked at that instant. */
#define ASKS 3
#define PAUSE_MS 10

static bool is_safe(struct loaded_runtime runtime, int32_t pid, struct error *why_not)
{
    if (runtime.version >= FIRST_SAFE_VERSION)
        return true;
    if (!runtime.version)
        return error_set(why_not, DANGER "the version in process %d cannot be read", (int)pid);
    return error_set(why_not, DANGER "process %d has %u.%u", (int)pid,
                     (unsigned)(runtime.version >> 16), (unsigned)(runtime.version & 0xFFFF));
}

/* Windows does not promise that a rundown keeps to the processes that it names. */
static void spare_bystander(void *context, const struct os_process_info *info)
{
    struct rundown *rundown = context;
    if (!rundown->pids.count)
        return;
    struct loaded_runtime runtime = runtime_of_process(info->pid);
    if (runtime.presence == RUNTIME_LOADED && !is_safe(runtime, info->pid, &rundown->why_not))
        rundown->pids.count = 0;
}

static ULONG send_to_all(const struct rundown *rundown)
{
    ULONG status = ERROR_SUCCESS;
    for (size_t at = 0; !status && at < rundown->pids.count; at += CONTROLLER_MAX_PIDS)
        status = controller_ask_for_rundown(
            &rundown->provider, rundown->pids.items + at,
            (size_t)min_i64((int64_t)(rundown->pids.count - at), CONTROLLER_MAX_PIDS));
    return status;
}

void rundown_ask(struct rundown *rundown)
{
    for (size_t i = rundown->pids.count; i-- > 0;) {
        int32_t pid = rundown->pids.items[i];
        struct loaded_runtime runtime = runtime_of_process(pid);
        rundown->may_have_runtime |= runtime.presence != RUNTIME_ABSENT;
        if (!rundown->is_forced &&
            (runtime.presence == RUNTIME_ABSENT || !is_safe(runtime, pid, &rundown->why_not)))
            ARRAY_SWAP_REMOVE(rundown->pids, i);
    }
    if (!rundown->is_forced && rundown->pids.count &&
        !os_processes_each(spare_bystander, rundown, &rundown->why_not))
        rundown->pids.count = 0;

    ULONG status = send_to_all(rundown);
    if (status) {
        error_set(&rundown->why_not, "cannot ask for them: %s", windows_message(status).text);
        rundown->pids.count = 0;
    }
    for (int ask = 1; ask < ASKS && rundown->pids.count && !rundown->is_forced; ask++) {
        Sleep(PAUSE_MS);
        send_to_all(rundown);
    }
}
