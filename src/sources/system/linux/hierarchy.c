#include "sources/system/linux/hierarchy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/scan.h"
#include "sources/linux/kernel_file.h"

/* Stands for a descriptor where the file is there, but cannot be opened. */
#define UNREADABLE (-2)

int hierarchy_open_file(const struct hierarchy *hierarchy, size_t level, const char *name)
{
    return kernel_file_open("%.*s/%s", hierarchy->levels.items[level].length,
                            hierarchy->place.folder, name);
}

int64_t hierarchy_read_number(int descriptor)
{
    char text[32];
    const char *at = text;
    return descriptor >= 0 && kernel_file_read(descriptor, text, sizeof text) > 0 ? scan_number(&at)
                                                                                  : UNKNOWN;
}

static bool add_level(struct hierarchy *hierarchy, size_t length)
{
    static const char *const limit_files[][2] = {
        [CONTROLLER_CPU] = {"cpu.cfs_quota_us", "cpu.max"},
        [CONTROLLER_MEMORY] = {"memory.limit_in_bytes", "memory.max"},
    };
    size_t index = hierarchy->levels.count;
    if (!ARRAY_PUSH(hierarchy->levels, (struct hierarchy_level){(int)length, -1, -1}))
        return false;
    struct hierarchy_level *level = &hierarchy->levels.items[index];
    int version = hierarchy->place.version;
    level->limit =
        hierarchy_open_file(hierarchy, index, limit_files[hierarchy->controller][version - 1]);
    if (level->limit < 0 && errno != ENOENT)
        level->limit = UNREADABLE;
    if (hierarchy->controller == CONTROLLER_CPU && version == 1)
        level->period = hierarchy_open_file(hierarchy, index, "cpu.cfs_period_us");
    return true;
}

bool hierarchy_open(struct hierarchy *hierarchy, enum controller controller, const char *membership,
                    const char *mountinfo)
{
    struct cgroup_place *place = &hierarchy->place;
    hierarchy->controller = controller;
    if (!cgroup_locate(membership, mountinfo, controller == CONTROLLER_CPU ? "cpu" : "memory",
                       place))
        return false;
    int folder = kernel_file_open("%s/", place->folder);
    bool fine = folder >= 0;
    kernel_file_close(&folder);
    for (size_t end = strlen(place->folder) + 1; fine && end-- > place->mount_length;)
        if (place->folder[end] == '/' || !place->folder[end])
            fine = add_level(hierarchy, end);
    if (!fine)
        hierarchy_close(hierarchy);
    return fine;
}

void hierarchy_close(struct hierarchy *hierarchy)
{
    for (size_t i = 0; i < hierarchy->levels.count; i++) {
        kernel_file_close(&hierarchy->levels.items[i].limit);
        kernel_file_close(&hierarchy->levels.items[i].period);
    }
    free(hierarchy->levels.items);
    memset(&hierarchy->levels, 0, sizeof hierarchy->levels);
}

static int64_t read_limit(const struct hierarchy *hierarchy, const struct hierarchy_level *level)
{
    char text[64];
    const char *at = text;
    if (level->limit == UNREADABLE || kernel_file_read(level->limit, text, sizeof text) < 0)
        return UNKNOWN;
    int64_t limit = cgroup_parse_limit(&at);
    if (hierarchy->controller == CONTROLLER_MEMORY || limit == CGROUP_NO_LIMIT)
        return limit;
    return cgroup_millicores(limit, level->period >= 0 ? hierarchy_read_number(level->period)
                                                       : scan_number(&at));
}

int64_t hierarchy_tightest_limit(const struct hierarchy *hierarchy, size_t *level)
{
    int64_t tightest = CGROUP_NO_LIMIT;
    bool found = false;
    *level = 0;
    for (size_t i = 0; i < hierarchy->levels.count; i++) {
        if (hierarchy->levels.items[i].limit == -1)
            continue;
        int64_t limit = read_limit(hierarchy, &hierarchy->levels.items[i]);
        if (limit == UNKNOWN)
            return UNKNOWN;
        if (!found || limit < tightest) {
            tightest = limit;
            *level = i;
        }
        found = true;
    }
    return tightest;
}
