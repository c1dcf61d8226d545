/* Lists and describes processes, from /proc. */
#include "os/linux/processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/scan.h"

#define ARGUMENT_BYTES ((size_t)128 << 10)
#define PIDS_TRIED 1024 /* beyond this, listing them all is quicker */

_Static_assert(OS_PATH_BYTES >= PATH_MAX, "realpath needs this much");

static int open_file(int32_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int64_t read_and_close(int file, char *text, size_t capacity)
{
    if (file < 0)
        return -1;
    ssize_t length = read(file, text, capacity - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length;
}

int64_t process_read_file(int32_t pid, const char *name, char *text, size_t capacity)
{
    return read_and_close(open_file(pid, name), text, capacity);
}

bool process_read_link(int32_t pid, const char *name, char path[OS_PATH_BYTES])
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/%s", (int)pid, name);
    ssize_t length = readlink(link, path, OS_PATH_BYTES - 1);
    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool process_read_stat(int32_t pid, struct proc_stat *stat)
{
    char text[2048];
    return process_read_file(pid, "stat", text, sizeof text) > 0 && proc_stat_parse(text, stat);
}

bool process_is_zombie(const struct proc_stat *stat)
{
    return stat->state == 'X' || (stat->state == 'Z' && stat->threads <= 1);
}

bool os_pids_each(void (*visit)(void *context, int32_t pid, int64_t birth), void *context,
                  struct error *error)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return error_set(error, "cannot list processes in /proc: %s", strerror(errno));
    int32_t own_pid = os_own_pid();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        int64_t pid = scan_number(&name);
        if (pid > 0 && pid <= INT32_MAX && pid != own_pid)
            visit(context, (int32_t)pid, UNKNOWN);
    }
    closedir(folder);
    return true;
}

struct listing {
    void (*visit)(void *context, const struct os_process_info *info);
    void *context;
};

static void describe(void *context, int32_t pid, int64_t birth)
{
    (void)birth;
    const struct listing *listing = context;
    struct proc_stat stat;
    if (!process_read_stat(pid, &stat) || stat.is_kernel_thread || process_is_zombie(&stat))
        return;
    listing->visit(listing->context, &(struct os_process_info){
                                         .pid = pid,
                                         .parent_pid = (int32_t)stat.parent_pid,
                                         .birth = stat.start_ticks,
                                         .name = stat.name,
                                         .lineage = max_i64(stat.stack_start, 0),
                                     });
}

bool os_processes_each(void (*visit)(void *context, const struct os_process_info *info),
                       void *context, struct error *error)
{
    return os_pids_each(describe, &(struct listing){visit, context}, error);
}

void os_process_visit(int32_t pid, void (*visit)(void *context, const struct os_process_info *info),
                      void *context)
{
    describe(&(struct listing){visit, context}, pid, UNKNOWN);
}

bool os_new_pids_each(struct os_pid_cursor *cursor,
                      void (*visit)(void *context, int32_t pid, int64_t birth), void *context,
                      struct error *error)
{
    /* A pid is handed out a while before its process can be found, so each is tried twice. */
    int64_t older = cursor->older, previous = cursor->previous;
    char text[32];
    const char *at = text;
    int file = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    int64_t newest = read_and_close(file, text, sizeof text) > 0 ? scan_number(&at) : UNKNOWN;
    *cursor = (struct os_pid_cursor){previous, newest};
    if (older <= 0 || previous < older || newest < previous || newest - older > PIDS_TRIED)
        return os_pids_each(visit, context, error);
    clockid_t clock; /* a thread's id has no such clock */
    for (int32_t pid = (int32_t)older + 1; pid <= newest; pid++)
        if (clock_getcpuclockid(pid, &clock) == 0 && pid != os_own_pid())
            visit(context, pid, UNKNOWN);
    return true;
}

int32_t os_own_pid(void)
{
    return getpid();
}

int32_t os_own_parent_pid(void)
{
    return getppid();
}

bool os_process_has_runtime(int32_t pid)
{
    int descriptor = open_file(pid, "maps");
    FILE *maps = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!maps) {
        if (descriptor >= 0)
            close(descriptor);
        return false;
    }
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getline(&line, &capacity, maps) > 0) {
        const char *name = text_file_name(line);
        found = text_starts_with(name, "libonnxruntime.") ||
                text_starts_with(name, "onnxruntime_pybind11_state");
    }
    free(line);
    fclose(maps);
    return found;
}

int64_t os_process_mapped_size(int32_t pid)
{
    char text[256];
    struct proc_statm statm;
    return process_read_file(pid, "statm", text, sizeof text) > 0 && proc_statm_parse(text, &statm)
               ? statm.virtual_pages
               : UNKNOWN;
}

/* Each exec puts the stack at a random address, which forks keep even if their parent ends. */
int64_t os_process_forked_from(int32_t pid)
{
    struct proc_stat stat;
    return process_read_stat(pid, &stat) && stat.is_fork ? max_i64(stat.stack_start, 0) : 0;
}

bool os_process_program(int32_t pid, char path[OS_PATH_BYTES])
{
    static const char deleted[] = " (deleted)";
    if (!process_read_link(pid, "exe", path))
        return false;
    size_t length = strlen(path);
    if (length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
        path[length - strlen(deleted)] = '\0';
    return true;
}

bool os_process_folder(int32_t pid, char path[OS_PATH_BYTES])
{
    return process_read_link(pid, "cwd", path);
}

void os_process_arguments(int32_t pid, struct buffer *arguments)
{
    char *text = (char *)buffer_reserve(arguments, ARGUMENT_BYTES);
    int64_t length = text ? process_read_file(pid, "cmdline", text, ARGUMENT_BYTES) : 0;
    if (length > 0)
        arguments->size += (size_t)length + (text[length - 1] != '\0');
}

bool os_real_path(const char *folder, const char *path, char real[OS_PATH_BYTES])
{
    char whole[OS_PATH_BYTES];
    const char *start = path[0] == '/' ? "/" : folder ? folder : ".";
    if ((size_t)snprintf(whole, sizeof whole, "%s/%s", start, path) >= sizeof whole)
        return false;
    if (realpath(whole, real))
        return true;
    char *slash = strrchr(whole, '/');
    if (!slash)
        return false;
    *slash = '\0';
    if (!realpath(whole, real))
        return false;
    size_t length = real[1] ? strlen(real) : 0, room = OS_PATH_BYTES - length;
    return (size_t)snprintf(real + length, room, "/%s", slash + 1) < room;
}
