#include "sources/gpu/linux/drm_descriptors.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/scan.h"
#include "sources/linux/kernel_file.h"

/* A link takes a few microseconds to read, so this keeps scans well under 1% of a core. */
#define PAUSE_PER_LINK_NS NS_PER_MS
#define LINKS_PER_FOLDER 10
#define PAUSE_MIN_NS (250 * NS_PER_MS)
#define PAUSE_MAX_NS (10 * NS_PER_S)

struct scan {
    struct drm_descriptors *descriptors;
    int32_t pid;
    int folder;
    bool is_incomplete;
};

static bool read_node(int folder, int32_t number, char node[DRM_NODE_SIZE])
{
    char name[16], target[64];
    snprintf(name, sizeof name, "%d", number);
    ssize_t length = readlinkat(folder, name, target, sizeof target - 1);
    target[length > 0 ? length : 0] = '\0';
    text_copy(node, DRM_NODE_SIZE, text_file_name(target));
    return text_starts_with(target, "/dev/dri/") || text_starts_with(target, "/dev/accel/") ||
           strcmp(target, "/dev/kfd") == 0;
}

static void visit(void *context, int32_t number)
{
    struct scan *scan = context;
    struct drm_descriptor descriptor = {.pid = scan->pid, .number = number};
    if (read_node(scan->folder, number, descriptor.node) &&
        !ARRAY_PUSH(scan->descriptors->found, descriptor))
        scan->is_incomplete = true;
}

/* One that is ending has no memory left, and its descriptors are then refused to its own user. */
static bool is_alive(int32_t pid)
{
    char text[32];
    kernel_file_read_once(text, sizeof text, "/proc/%d/statm", pid);
    const char *pages = text;
    return scan_number(&pages) > 0;
}

void drm_descriptors_refresh(struct drm_descriptors *descriptors,
                             const struct device_request *request)
{
    if (request->now_ns < descriptors->next_scan_ns)
        return;
    descriptors->found.count = 0;
    descriptors->hidden_count = 0;
    int64_t links = 0;
    for (size_t i = 0; i < request->pid_count; i++) {
        struct scan scan = {.descriptors = descriptors, .pid = request->pids[i]};
        scan.folder = kernel_file_open("/proc/%d/fd", scan.pid);
        int64_t count = kernel_folder_each_number(scan.folder, visit, &scan);
        if (scan.is_incomplete || (count == UNKNOWN && is_alive(scan.pid)))
            descriptors->hidden_count++;
        links += LINKS_PER_FOLDER + max_i64(count, 0);
    }
    descriptors->next_scan_ns =
        request->now_ns + min_i64(max_i64(links * PAUSE_PER_LINK_NS, PAUSE_MIN_NS), PAUSE_MAX_NS);
}

bool drm_descriptor_is_current(const struct drm_descriptor *descriptor,
                               const struct device_request *request)
{
    size_t i = 0;
    while (i < request->pid_count && request->pids[i] != descriptor->pid)
        i++;
    int folder = i < request->pid_count ? kernel_file_open("/proc/%d/fd", descriptor->pid) : -1;
    char node[DRM_NODE_SIZE];
    bool is_current = folder >= 0 && read_node(folder, descriptor->number, node) &&
                      strcmp(node, descriptor->node) == 0;
    kernel_file_close(&folder);
    return is_current;
}
