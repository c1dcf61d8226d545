#include "formats/cgroup.h"

#include <string.h>

#include "base/text.h"
#include "formats/scan.h"

#define TASK_FLAG_EXITING 4

static bool list_has(const char *list, const char *end, const char *item)
{
    size_t length = strlen(item);
    for (const char *at = list; at < end;) {
        size_t found = strcspn(at, ",: \n");
        if (found == length && memcmp(at, item, length) == 0)
            return true;
        at += found + 1;
    }
    return false;
}

/* Lines are ID:CONTROLLERS:PATH. Version 2's names no controller, and has those that no other
 * line names. Returns the version, or 0. The root's path is "". */
static int find_group(const char *membership, const char *controller, char *path)
{
    int version = 0;
    for (const char *line = membership; line && version != 1; line = scan_next_line(line)) {
        const char *list = line + strcspn(line, ":\n");
        if (*list++ != ':')
            continue;
        const char *end = list + strcspn(list, ":\n");
        if (*end != ':' || end[1] != '/' || (end > list && !list_has(list, end, controller)))
            continue;
        size_t length = strcspn(end + 1, "\n");
        if (length >= CGROUP_PATH_MAX)
            return 0;
        memcpy(path, end + 1, length);
        path[length > 1 ? length : 0] = '\0';
        version = end > list ? 1 : 2;
    }
    return version;
}

/* Reads a path of mountinfo, where a blank is written as \040. "/" becomes "". */
static bool take_path(const char **line, char *out)
{
    const char *at = *line + strspn(*line, " ");
    size_t length = 0;
    for (; *at && *at != ' ' && *at != '\n' && length + 1 < CGROUP_PATH_MAX; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            out[length++] = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
            at += 3;
        } else {
            out[length++] = *at;
        }
    }
    out[length > 1 ? length : 0] = '\0';
    *line = at;
    return length > 0 && *at == ' ';
}

/* After a lone "-" come the type, the source and the options. */
static bool mounts_controller(const char *line, int version, const char *controller)
{
    while (*line && *line != '\n' && !text_starts_with(line, " - ")) {
        const char *before = line;
        scan_skip_words(&line, 1);
        if (line == before)
            return false;
    }
    if (!text_starts_with(line, version == 1 ? " - cgroup " : " - cgroup2 "))
        return false;
    scan_skip_words(&line, 3);
    return version == 2 || list_has(line, line + strcspn(line, "\n"), controller);
}

/* What `path` adds to `root`, or NULL if it is not within it. */
static const char *path_within(const char *path, const char *root)
{
    if (!text_starts_with(path, root))
        return NULL;
    const char *rest = path + strlen(root);
    bool climbs = strcmp(rest, "/..") == 0 || text_starts_with(rest, "/../");
    return (*rest == '/' || !*rest) && !climbs ? rest : NULL;
}

bool cgroup_locate(const char *membership, const char *mountinfo, const char *controller,
                   struct cgroup_place *place)
{
    char path[CGROUP_PATH_MAX], root[CGROUP_PATH_MAX], mount[CGROUP_PATH_MAX];
    place->version = find_group(membership, controller, path);
    bool found = false;
    size_t depth = 0;
    for (const char *line = mountinfo; line && place->version; line = scan_next_line(line)) {
        const char *at = line;
        scan_skip_words(&at, 3);
        if (!mounts_controller(at, place->version, controller) || !take_path(&at, root) ||
            !take_path(&at, mount))
            continue;
        const char *rest = path_within(path, root);
        if (!rest || strlen(mount) + strlen(rest) >= sizeof place->folder)
            continue;
        /* The mount that shows most ancestors is best, unless a later one hides it. */
        bool hides =
            found && strlen(mount) == place->mount_length && text_starts_with(place->folder, mount);
        if (found && !hides && strlen(rest) <= depth)
            continue;
        found = true;
        depth = strlen(rest);
        place->mount_length = strlen(mount);
        memcpy(place->folder, mount, place->mount_length);
        memcpy(place->folder + place->mount_length, rest, depth + 1);
    }
    return found;
}

int64_t cgroup_parse_limit(const char **text)
{
    if (text_starts_with(*text, "max") || text_starts_with(*text, "-1"))
        return CGROUP_NO_LIMIT;
    const char *start = *text;
    int64_t limit = scan_number(text);
    bool overflowed = limit == UNKNOWN && *text > start;
    return limit >= CGROUP_HUGE_LIMIT || overflowed ? CGROUP_NO_LIMIT : limit;
}

int64_t cgroup_millicores(int64_t quota_us, int64_t period_us)
{
    if (quota_us == CGROUP_NO_LIMIT)
        return CGROUP_NO_LIMIT;
    int64_t scaled = scan_scale(quota_us, 1000);
    return scaled <= 0 || period_us <= 0 ? UNKNOWN : max_i64(1, scaled / period_us);
}

struct cgroup_cpu_stat cgroup_parse_cpu_stat(const char *text)
{
    int64_t throttled_ns = scan_scale(scan_keyed_number(text, "throttled_usec"), NS_PER_US);
    return (struct cgroup_cpu_stat){
        .cpu_ns = scan_scale(scan_keyed_number(text, "usage_usec"), NS_PER_US),
        .periods = scan_keyed_number(text, "nr_periods"),
        .throttled_periods = scan_keyed_number(text, "nr_throttled"),
        .throttled_ns =
            throttled_ns != UNKNOWN ? throttled_ns : scan_keyed_number(text, "throttled_time"),
    };
}

int64_t cgroup_memory_used(int64_t usage_bytes, const char *memory_stat)
{
    int64_t inactive = scan_keyed_number(memory_stat, "total_inactive_file");
    if (inactive == UNKNOWN)
        inactive = scan_keyed_number(memory_stat, "inactive_file");
    /* The two files are not read at one moment, so the cache can seem larger than the whole. */
    return inactive == UNKNOWN || inactive > usage_bytes ? usage_bytes : usage_bytes - inactive;
}

bool cgroup_task_is_leaving(const char *stat)
{
    const char *at = strrchr(stat, ')');
    if (!at)
        return true;
    scan_skip_words(&at, 7);
    int64_t flags = scan_number(&at);
    return flags == UNKNOWN || flags & TASK_FLAG_EXITING;
}
