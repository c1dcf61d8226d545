#include "os/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/linux/descriptors.h"
#include "os/linux/processes.h"
#include "os/linux/witness.h"

struct os_child {
    pid_t pid;
    const char *path;
    int gate; /* a byte lets the child go on; it answers with errno if its exec fails */
    sigset_t handled;
    struct witness witness;
    bool was_interrupted;
};

static bool children_are_workers;

void os_children_are_workers(void)
{
    children_are_workers = true;
}

static enum os_launch refuse(const char *name, int cause, struct error *error)
{
    error_set(error, "cannot run %s: %s", name, strerror(cause));
    return cause == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_NOT_EXECUTABLE;
}

/* 0, or the errno that says why the file cannot be run. */
static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

enum os_launch os_find_program(const char *name, char *path, size_t capacity, struct error *error)
{
    if (strchr(name, '/')) {
        bool fits = (size_t)snprintf(path, capacity, "%s", name) < capacity;
        int cause = fits ? check_program(path) : ENAMETOOLONG;
        return cause ? refuse(name, cause, error) : LAUNCH_OK;
    }
    const char *folder = getenv("PATH");
    bool denied = false;
    for (folder = folder ? folder : "/usr/local/bin:/usr/bin:/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        int size =
            snprintf(path, capacity, "%.*s/%s", length ? length : 1, length ? folder : ".", name);
        int cause = (size_t)size < capacity ? check_program(path) : ENAMETOOLONG;
        if (!cause)
            return LAUNCH_OK;
        denied |= cause == EACCES && access(path, F_OK) == 0;
        folder += length;
        if (!*folder)
            break;
    }
    if (denied)
        return refuse(name, EACCES, error);
    if (check_program(name) == 0)
        error_set(error, "%s: command not found; for the one in this folder, write ./%s", name,
                  name);
    else
        error_set(error, "%s: command not found", name);
    return LAUNCH_NOT_FOUND;
}

static void fill_with_handled_signals(sigset_t *signals)
{
    static const int usual[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                SIGALRM, SIGABRT, SIGPWR,  SIGTSTP, SIGCHLD, SIGWINCH};
    sigemptyset(signals);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        sigaddset(signals, usual[i]);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++)
        sigaddset(signals, signal);
}

static _Noreturn void become_program(int gate, const char *path, char **arguments)
{
    char go;
    if (children_are_workers) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    if (read(gate, &go, 1) == 1) {
        /* Unlike execv, this hands a script with no #! line to the shell. */
        execvp(path, arguments);
        int cause = errno;
        send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(EXIT_FAILURE);
}

/* Changes that the child must not inherit. */
static void settle_as_parent(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!children_are_workers)
        descriptors_release_inherited();
    descriptors_raise_limit();
}

enum os_launch os_child_create(const char *path, char **arguments, struct os_child **created,
                               struct error *error)
{
    struct os_child *child = calloc(1, sizeof *child);
    int gate[2];
    if (!child || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) != 0) {
        error_set(error, "cannot start %s: %s", path, strerror(errno));
        free(child);
        return LAUNCH_FAILED;
    }
    /* A later child gets the mask that the first one got, and not ours. */
    static sigset_t inherited_mask;
    static bool has_had_child;
    fill_with_handled_signals(&child->handled);
    sigprocmask(SIG_BLOCK, &child->handled, has_had_child ? NULL : &inherited_mask);
    has_had_child = true;
    /* While SIGCHLD is ignored, the kernel throws exit statuses away. */
    void (*inherited_action)(int) = signal(SIGCHLD, SIG_DFL);
    child->witness = witness_start();
    child->path = path;
    child->gate = gate[0];
    child->pid = fork();
    if (child->pid == 0) {
        close(gate[0]);
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        become_program(gate[1], path, arguments);
    }
    if (child->pid < 0)
        error_set(error, "cannot start %s: %s", path, strerror(errno));
    close(gate[1]);
    if (child->pid < 0) {
        os_child_destroy(child);
        return LAUNCH_FAILED;
    }
    settle_as_parent();
    *created = child;
    return LAUNCH_OK;
}

int32_t os_child_pid(const struct os_child *child)
{
    return child->pid;
}

enum os_launch os_child_start(struct os_child *child, struct error *error)
{
    int cause = 0;
    /* A child that was killed at the gate is waited for like any other. */
    if (send(child->gate, "", 1, MSG_NOSIGNAL) != 1 && errno != EPIPE && errno != ECONNRESET) {
        error_set(error, "cannot start %s: %s", child->path, strerror(errno));
        return LAUNCH_FAILED;
    }
    if (recv(child->gate, &cause, sizeof cause, 0) != sizeof cause)
        return LAUNCH_OK;
    if (cause != ENOENT)
        return refuse(child->path, cause, error);
    error_set(error, "cannot run %s: the interpreter or loader that it names does not exist",
              child->path);
    return LAUNCH_NOT_FOUND;
}

void ending_name_signal(struct os_ending *ending)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
        [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
        [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
        [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };
    size_t number = (size_t)ending->signal;
    if (number < COUNT_OF(names) && names[number])
        snprintf(ending->signal_name, sizeof ending->signal_name, "SIG%s", names[number]);
    else
        snprintf(ending->signal_name, sizeof ending->signal_name, "SIG%d", ending->signal);
}

/* As a container's first process we are handed every orphan, so those are reaped here too. */
static bool has_ended(struct os_child *child, struct os_ending *ending)
{
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
            return false;
        if (info.si_pid == child->pid) {
            *ending = (struct os_ending){.was_interrupted = child->was_interrupted};
            if (info.si_code == CLD_EXITED) {
                ending->code = info.si_status;
            } else {
                ending->signal = info.si_status;
                ending_name_signal(ending);
            }
            return true;
        }
        if (waitpid(info.si_pid, NULL, 0) == child->witness.pid)
            child->witness.pid = -1;
    }
}

static void pass_on(const struct os_child *child, const siginfo_t *info)
{
    bool reached_group = witness_saw(&child->witness, info->si_signo);
    bool reached_child = reached_group && getpgid(child->pid) == getpgrp();
    /* A child that signals its parent does not expect the signal back. */
    if (!reached_child && info->si_pid != child->pid)
        kill(child->pid, info->si_signo);
}

enum os_child_state os_child_wait(struct os_child *child, int64_t deadline_ns,
                                  struct os_ending *ending)
{
    while (!has_ended(child, ending)) {
        int64_t left_ns = min_i64(deadline_ns - os_clock_ns(), 3600 * NS_PER_S);
        if (left_ns <= 0)
            return CHILD_RUNNING;
        siginfo_t info;
        struct timespec timeout = {left_ns / NS_PER_S, left_ns % NS_PER_S};
        int signal = sigtimedwait(&child->handled, &info, &timeout);
        if (signal > 0 && signal != SIGCHLD)
            pass_on(child, &info);
        child->was_interrupted |=
            signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
        if (signal == SIGTSTP)
            return CHILD_SUSPENDING;
    }
    return CHILD_ENDED;
}

static void take_default_action(int number)
{
    sigset_t only, previous;
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, &previous);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void os_suspend(void)
{
    take_default_action(SIGTSTP);
}

void os_child_destroy(struct os_child *child)
{
    if (!child)
        return;
    close(child->gate);
    if (child->pid > 0)
        waitpid(child->pid, NULL, 0);
    witness_stop(&child->witness);
    free(child);
}

int os_end_like(const struct os_ending *ending)
{
    if (!ending->signal)
        return (int)ending->code;
    /* A core file of ours would replace the child's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(ending->signal, SIG_DFL);
    take_default_action(ending->signal);
    return 128 + ending->signal;
}
