/* The sources that run on Linux. */
#include "sources/devices/devices.h"
#include "sources/onnxruntime/onnxruntime.h"
#include "sources/onnxruntime/own_hook.h"
#include "sources/process/process.h"
#include "sources/stacks/stacks.h"
#include "sources/system/system.h"
#include "sources/uprobes/linux/uprobes.h"

const struct source *const *sources_of_this_os(size_t *count)
{
    /* Switches come early: the others work differently where there are none. Devices come last:
     * their last tick may wait. */
    static const struct source *const sources[] = {
        &own_hook_source, &switches_source, &threads_source,   &onnxruntime_source,
        &uprobes_source,  &process_source,  &footprint_source, &system_source,
        &cgroup_source,   &rivals_source,   &stacks_source,    &devices_source,
    };
    *count = COUNT_OF(sources);
    return sources;
}
