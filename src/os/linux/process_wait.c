/* Holds on to a process that is not our child, and waits for its end or for a signal. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "formats/scan.h"
#include "os/clock.h"
#include "os/linux/descriptors.h"
#include "os/linux/processes.h"

#define POLL_NS (50 * NS_PER_MS) /* where there is no pidfd */
#define SYSCALL_PIDFD_OPEN 434   /* on x86-64 and arm64 */

/* The first version of struct pidfd_info, which has the exit status from Linux 6.15 on. */
struct pidfd_report {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_status;
};
#define PIDFD_REPORT _IOWR(0xFF, 11, struct pidfd_report)
#define PIDFD_REPORT_EXIT (UINT64_C(1) << 3)

struct os_process {
    int32_t pid;
    int64_t birth;
    int pidfd;           /* or -1 */
    int64_t exit_status; /* as wait(2) gives it; or UNKNOWN */
};

static int signals = -1;

/* The kernel puts the same test on this link as on a process's maps and exit status. */
static bool may_inspect(int32_t pid)
{
    char link[OS_PATH_BYTES];
    return process_read_link(pid, "ns/pid", link) || errno != EACCES;
}

static bool check(int32_t pid, int64_t *birth, struct error *error)
{
    char status[4096];
    struct proc_stat stat;
    if (process_read_file(pid, "status", status, sizeof status) <= 0 ||
        !process_read_stat(pid, &stat)) {
        if (kill(pid, 0) != 0 && errno == EPERM)
            return error_set(error, "process %d is hidden from this user; run inferspy with sudo",
                             pid);
        return error_set(error, "there is no process %d", pid);
    }
    int64_t owner = scan_keyed_number(status, "Tgid:");
    if (owner > 0 && owner != pid)
        return error_set(error, "%d is a thread of process %d; attach to that", pid, (int)owner);
    if (*birth != UNKNOWN && *birth != stat.start_ticks)
        return error_set(error, "process %d has exited, and its id now belongs to another", pid);
    if (stat.is_kernel_thread)
        return error_set(error, "%d (%s) is a thread of the kernel", pid, stat.name);
    if (process_is_zombie(&stat))
        return error_set(error, "process %d (%s) has exited: it is a zombie", pid, stat.name);
    if (scan_keyed_number(status, "Uid:") != geteuid() && !may_inspect(pid))
        return error_set(error, "process %d (%s) belongs to another user, and may not be read; %s",
                         pid, stat.name,
                         geteuid() ? "run inferspy with sudo" : "inferspy needs CAP_SYS_PTRACE");
    *birth = stat.start_ticks;
    return true;
}

struct os_process *os_process_open(int32_t pid, int64_t birth, struct error *error)
{
    struct os_process *process = malloc(sizeof *process);
    if (!process) {
        error_no_memory(error);
        return NULL;
    }
    /* Opened first, so that the check of the birth covers it. */
    *process = (struct os_process){pid, birth, (int)syscall(SYSCALL_PIDFD_OPEN, pid, 0), UNKNOWN};
    if (check(pid, &process->birth, error))
        return process;
    os_process_close(process);
    return NULL;
}

bool os_process_has_ended(struct os_process *process)
{
    if (process->pidfd >= 0 && poll(&(struct pollfd){process->pidfd, POLLIN, 0}, 1, 0) <= 0)
        return false;
    /* A zombie shows its status until its parent takes it; to a stranger it shows 0. */
    bool shows_status = may_inspect(process->pid);
    struct proc_stat stat;
    if (!process_read_stat(process->pid, &stat) || stat.start_ticks != process->birth)
        return true;
    if (shows_status && process_is_zombie(&stat))
        process->exit_status = stat.exit_status;
    return process->pidfd >= 0 || process_is_zombie(&stat);
}

bool os_process_ending(struct os_process *process, struct os_ending *ending)
{
    struct pidfd_report report = {.mask = PIDFD_REPORT_EXIT};
    int64_t status = process->exit_status;
    if (process->pidfd >= 0 && ioctl(process->pidfd, PIDFD_REPORT, &report) == 0 &&
        report.mask & PIDFD_REPORT_EXIT)
        status = report.exit_status;
    if (status < 0)
        return false;
    *ending = (struct os_ending){.code = WEXITSTATUS(status), .signal = WTERMSIG((int)status)};
    if (ending->signal)
        ending_name_signal(ending);
    return true;
}

void os_process_close(struct os_process *process)
{
    if (process && process->pidfd >= 0)
        close(process->pidfd);
    free(process);
}

bool os_wait_prepare(struct error *error)
{
    static const int usual[] = {SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        sigaddset(&handled, usual[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as by nohup */
        sigaddset(&handled, SIGHUP);
    signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return error_set(error, "cannot wait for signals: %s", strerror(errno));
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    descriptors_raise_limit();
    return true;
}

enum os_wake os_wait(struct os_process *process, int64_t deadline_ns)
{
    struct pollfd watched[] = {{signals, POLLIN, 0}, {process ? process->pidfd : -1, POLLIN, 0}};
    int64_t longest_ns = process && process->pidfd < 0 ? POLL_NS : 3600 * NS_PER_S;
    for (;;) {
        int64_t left_ns = min_i64(max_i64(deadline_ns - os_clock_ns(), 0), longest_ns);
        ppoll(watched, COUNT_OF(watched),
              &(struct timespec){left_ns / NS_PER_S, left_ns % NS_PER_S}, NULL);
        struct signalfd_siginfo info;
        if (watched[0].revents && read(signals, &info, sizeof info) == sizeof info) {
            if (info.ssi_signo == SIGWINCH || info.ssi_signo == SIGCONT)
                return WAKE_NOTHING;
            return info.ssi_signo == SIGTSTP ? WAKE_SUSPEND : WAKE_STOP;
        }
        if (process && os_process_has_ended(process))
            return WAKE_ENDED;
        if (os_clock_ns() >= deadline_ns)
            return WAKE_NOTHING;
    }
}
