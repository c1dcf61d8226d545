/* The sources that run on Windows. */
#include "sources/devices/devices.h"
#include "sources/etw/etw.h"
#include "sources/onnxruntime/onnxruntime.h"
#include "sources/onnxruntime/own_hook.h"
#include "sources/process/process.h"
#include "sources/stacks/stacks.h"
#include "sources/system/system.h"

const struct source *const *sources_of_this_os(size_t *count)
{
    /* The trace comes early: the others work differently where it gives context switches. The
     * process source reads what the thread source has found. Devices come last: their last tick may
     * wait. */
    static const struct source *const sources[] = {
        &own_hook_source, &etw_source,    &threads_source, &onnxruntime_source, &process_source,
        &system_source,   &rivals_source, &stacks_source,  &devices_source,
    };
    *count = COUNT_OF(sources);
    return sources;
}
