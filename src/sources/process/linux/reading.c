/* A process's counters, from files under /proc that stay open. */
#include "sources/process/reading.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/proc_task.h"
#include "formats/scan.h"
#include "os/processes.h"
#include "sources/linux/kernel_file.h"

/* The kernel sums some counters over all threads at each read, so they are read less often as the
 * threads grow in number. */
#define DETAILS_LANE_THREADS 256
#define DETAILS_PERIOD_NS (100 * NS_PER_MS)
#define SLOWEST_PERIOD_NS NS_PER_S

#define KERNEL_NAME_BYTES 15

const char process_reader_name[] = "procfs";

struct process_reader {
    struct recorder *recorder;
    /* An open file stays with its process, so a reused pid is never mistaken for it. */
    int statm, stat, io;
    int32_t pid;
    clockid_t cpu_clock;
    bool has_cpu_clock, wants_io, is_zombie;
    int64_t page_bytes, tick_ns;
};

static bool means_gone(int cause)
{
    return cause == ENOENT || cause == ESRCH;
}

static bool exists(int32_t pid)
{
    return kill(pid, 0) == 0 || errno == EPERM;
}

static void report_unreadable(struct recorder *recorder, int cause)
{
    struct error why;
    error_set(&why, "their files under /proc cannot be opened: %s", strerror(cause));
    const char *fix = cause == EMFILE ? KERNEL_FILE_LIMIT_FIX
                      : means_gone(cause)
                          ? "mount this PID namespace's /proc, also under INFERSPY_SYSROOT"
                          : "run inferspy as the user that they run as";
    recorder_unavailable(recorder, "some processes", why.text, fix);
}

struct process_reader *process_reader_open(const struct source_context *context, int32_t pid)
{
    struct process_reader *reader = malloc(sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (struct process_reader){.recorder = context->recorder,
                                      .pid = pid,
                                      .stat = -1,
                                      .io = -1,
                                      .page_bytes = sysconf(_SC_PAGESIZE),
                                      .tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK)};
    reader->statm = kernel_file_keep(kernel_file_open("/proc/%d/statm", pid));
    if (reader->statm >= 0)
        reader->stat = kernel_file_keep(kernel_file_open("/proc/%d/stat", pid));
    if (reader->stat < 0) {
        int cause = errno;
        if (exists(pid)) {
            report_unreadable(context->recorder, cause);
            return reader; /* its sessions and threads can still be followed */
        }
        process_reader_close(reader);
        return NULL;
    }
    reader->wants_io = !(context->options.process_left_out & PROCESS_FIGURE_IO);
    if (reader->wants_io)
        reader->io = kernel_file_keep(kernel_file_open("/proc/%d/io", pid));
    if (reader->wants_io && reader->io < 0 && errno == EMFILE) {
        report_unreadable(context->recorder, errno);
        reader->wants_io = false;
    }
    reader->has_cpu_clock = clock_getcpuclockid(pid, &reader->cpu_clock) == 0;
    return reader;
}

static bool read_memory(const struct process_reader *reader, struct process_reading *reading)
{
    char text[128];
    struct proc_statm statm;
    if (kernel_file_read(reader->statm, text, sizeof text) < 0 || !proc_statm_parse(text, &statm))
        return false;
    /* All zeros is what the kernel says once the main thread has let go of its memory. */
    bool known = statm.virtual_pages > 0;
    reading->values[METRIC_RSS] =
        known ? scan_scale(statm.resident_pages, reader->page_bytes) : UNKNOWN;
    reading->values[METRIC_VMS] =
        known ? scan_scale(statm.virtual_pages, reader->page_bytes) : UNKNOWN;
    return true;
}

/* The kernel cuts a name short, and the program's file may have the rest. */
static void take_name(const struct process_reader *reader, const char *name,
                      struct process_reading *reading)
{
    bool is_cut = strlen(name) == KERNEL_NAME_BYTES;
    if (is_cut && text_starts_with(reading->name, name))
        return;
    char path[OS_PATH_BYTES];
    if (is_cut && os_process_program(reader->pid, path) &&
        text_starts_with(text_file_name(path), name))
        name = text_file_name(path);
    text_copy(reading->name, sizeof reading->name, name);
}

static bool read_details(struct process_reader *reader, struct process_reading *reading)
{
    char text[1024];
    struct proc_stat stat;
    if (kernel_file_read(reader->stat, text, sizeof text) < 0 || !proc_stat_parse(text, &stat) ||
        stat.state == 'X' || stat.threads == 0)
        return false;
    /* A main thread that has exited is a zombie too, while the others run on. */
    reader->is_zombie = stat.state == 'Z' && stat.threads == 1;
    take_name(reader, stat.name, reading);
    reading->parent_pid = (int32_t)stat.parent_pid;
    reading->inherits = !stat.ignores_children;
    reading->values[METRIC_THREADS] = reader->is_zombie ? UNKNOWN : stat.threads;
    reading->values[METRIC_PAGE_FAULTS] = stat.minor_faults + stat.major_faults;
    reading->values[METRIC_MAJOR_FAULTS] = stat.major_faults;
    reading->inherited[METRIC_PAGE_FAULTS] =
        stat.children_minor_faults + stat.children_major_faults;
    reading->inherited[METRIC_MAJOR_FAULTS] = stat.children_major_faults;
    reading->inherited[METRIC_CPU_TIME] =
        max_i64(0, scan_scale(stat.children_cpu_ticks, reader->tick_ns));
    return true;
}

static void read_io(const struct process_reader *reader, struct process_reading *reading)
{
    char text[256];
    struct proc_io io;
    if (kernel_file_read(reader->io, text, sizeof text) >= 0 && proc_io_parse(text, &io)) {
        reading->values[METRIC_IO_READ] = io.read_bytes;
        reading->values[METRIC_IO_WRITE] = io.write_bytes;
        reading->values[METRIC_DISK_READ] = io.disk_read_bytes;
        reading->values[METRIC_DISK_WRITE] = io.disk_write_bytes;
    } else if (!means_gone(errno) && reading->values[METRIC_RSS] != UNKNOWN) {
        recorder_unavailable(reader->recorder, "process I/O",
                             "/proc/PID/io cannot be read for a process that is setuid or another "
                             "user's, or where the kernel has no I/O accounting",
                             "run inferspy as root");
    }
}

static void read_cpu(const struct process_reader *reader, struct process_reading *reading)
{
    struct timespec time;
    if (reader->has_cpu_clock && clock_gettime(reader->cpu_clock, &time) == 0)
        reading->values[METRIC_CPU_TIME] = time.tv_sec * NS_PER_S + time.tv_nsec;
}

enum process_life process_reader_read(struct process_reader *reader, enum reading_parts parts,
                                      struct process_reading *reading)
{
    if (reader->stat < 0)
        return exists(reader->pid) ? PROCESS_ALIVE : PROCESS_GONE;
    if (!read_memory(reader, reading))
        return PROCESS_GONE;
    if (reader->is_zombie)
        return PROCESS_ZOMBIE;
    if (reading->values[METRIC_VMS] == UNKNOWN)
        parts = READ_ALL;
    if ((parts & READ_DETAILS) && !read_details(reader, reading))
        return PROCESS_GONE;
    if ((parts & READ_DETAILS) && reader->wants_io)
        read_io(reader, reading);
    if (parts & READ_CPU)
        read_cpu(reader, reading);
    return reader->is_zombie ? PROCESS_ZOMBIE : PROCESS_ALIVE;
}

void process_reader_close(struct process_reader *reader)
{
    if (!reader)
        return;
    kernel_file_close(&reader->statm);
    kernel_file_close(&reader->stat);
    kernel_file_close(&reader->io);
    free(reader);
}

void process_reader_probe(const struct probe_sink *sink)
{
    char text[1024];
    struct proc_stat stat;
    bool works = kernel_file_read_once(text, sizeof text, "/proc/self/stat") > 0 &&
                 proc_stat_parse(text, &stat);
    sink->report(sink->context,
                 &(struct probe_result){"process counters", works,
                                        works ? "CPU time, memory, threads and faults from /proc"
                                              : "/proc/self/stat cannot be read",
                                        works ? NULL : "mount /proc"});
    struct proc_io io;
    works =
        kernel_file_read_once(text, sizeof text, "/proc/self/io") > 0 && proc_io_parse(text, &io);
    sink->report(sink->context, &(struct probe_result){
                                    "process I/O", works,
                                    works ? "from /proc/PID/io" : "/proc/self/io cannot be read",
                                    works ? NULL : "use a kernel with CONFIG_TASK_IO_ACCOUNTING"});
}

int64_t process_reader_cpu_step_ns(void)
{
    /* The coarse clock moves once a scheduler tick, as a running thread's CPU time does. */
    struct timespec step;
    return clock_getres(CLOCK_MONOTONIC_COARSE, &step) == 0 ? step.tv_nsec : 10 * NS_PER_MS;
}

int64_t process_reader_details_period_ns(const struct source_context *context, int64_t threads)
{
    (void)context;
    return min_i64(DETAILS_PERIOD_NS * (1 + threads / DETAILS_LANE_THREADS), SLOWEST_PERIOD_NS);
}
