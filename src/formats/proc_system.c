#include "formats/proc_system.h"

#include <string.h>

#include "base/text.h"
#include "formats/scan.h"

/* diskstats counts in these, whatever the disk's own sector size is. */
#define SECTOR_BYTES 512

static const char *take_line(const char **text)
{
    const char *line = *text;
    if (line)
        *text = scan_next_line(line);
    return line;
}

static bool parse_cpu(const char *line, struct proc_cpu *cpu)
{
    /* Guest time, which follows these, is already part of user and nice. */
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        STEAL,
        FIELDS
    };
    bool all = *line == ' ';
    int64_t number = all ? 0 : scan_number(&line);
    if (number == UNKNOWN || number >= PROC_CPU_LIMIT)
        return false;
    int64_t busy = 0;
    for (int field = USER; field < FIELDS; field++) {
        if (field > IDLE && (*line == '\n' || !*line))
            break; /* an emulated kernel may give fewer fields */
        int64_t ticks = scan_number(&line);
        if (field == IDLE || field == IOWAIT)
            continue;
        if (ticks == UNKNOWN || ticks > INT64_MAX - busy)
            return false;
        busy += ticks;
    }
    cpu->number = all ? PROC_ALL_CPUS : (int32_t)number;
    cpu->busy_ns = scan_scale(busy, PROC_CPU_STEP_NS);
    return cpu->busy_ns != UNKNOWN;
}

bool proc_stat_next_cpu(const char **text, struct proc_cpu *cpu)
{
    /* The CPUs come first, and the long lines after them are not looked at. */
    while (*text && text_starts_with(*text, "cpu"))
        if (parse_cpu(take_line(text) + strlen("cpu"), cpu))
            return true;
    return false;
}

bool proc_meminfo_parse(const char *text, struct proc_memory *memory)
{
    int64_t total = scan_scale(scan_keyed_number(text, "MemTotal:"), 1024);
    int64_t available = scan_scale(scan_keyed_number(text, "MemAvailable:"), 1024);
    if (total <= 0 || available == UNKNOWN)
        return false;
    *memory =
        (struct proc_memory){.total_bytes = total, .used_bytes = max_i64(0, total - available)};
    return true;
}

static bool take_name(const char **line, const char *ends, struct proc_device *device)
{
    *line += strspn(*line, " ");
    size_t length = strcspn(*line, ends);
    if (length == 0 || length >= sizeof device->name)
        return false;
    memcpy(device->name, *line, length);
    device->name[length] = '\0';
    *line += length;
    return true;
}

bool proc_diskstats_next(const char **text, struct proc_device *device)
{
    for (const char *line; (line = take_line(text));) {
        scan_skip_words(&line, 2);
        if (!take_name(&line, " \n", device))
            continue;
        for (char *slash = device->name; (slash = strchr(slash, '/'));)
            *slash = '!';
        scan_skip_words(&line, 2);
        device->bytes[0] = scan_scale(scan_number(&line), SECTOR_BYTES);
        scan_skip_words(&line, 3);
        device->bytes[1] = scan_scale(scan_number(&line), SECTOR_BYTES);
        if (device->bytes[0] != UNKNOWN && device->bytes[1] != UNKNOWN)
            return true;
    }
    return false;
}

bool proc_net_dev_next(const char **text, struct proc_device *device)
{
    for (const char *line; (line = take_line(text));) {
        if (!take_name(&line, ":\n", device) || *line++ != ':')
            continue;
        device->bytes[0] = scan_number(&line);
        scan_skip_words(&line, 7);
        device->bytes[1] = scan_number(&line);
        if (device->bytes[0] != UNKNOWN && device->bytes[1] != UNKNOWN)
            return true;
    }
    return false;
}
