#include "sources/stacks/py_spy_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "sources/linux/kernel_file.h"

#define MAX_ARGUMENTS 32
#define READ_BYTES 65536
#define OUTPUT_DESCRIPTOR 3
#define OUTPUT_PATH "/proc/self/fd/3"

const char py_spy_permission_fix[] = "py-spy must be allowed to trace the program: run inferspy "
                                     "with sudo env \"PATH=$PATH\", and in "
                                     "a container add --cap-add SYS_PTRACE";

struct py_spy_process {
    pid_t pid;
    int output, complaints;
    bool has_ended; /* the main thread may then have reaped it, so its pid takes no signal */
};

bool py_spy_find(char path[OS_PATH_BYTES])
{
    return os_find_program("py-spy", path, OS_PATH_BYTES, NULL) == LAUNCH_OK;
}

bool py_spy_suits(int32_t pid)
{
    int descriptor = kernel_file_open("/proc/%d/maps", pid);
    FILE *maps = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (!maps) {
        kernel_file_close(&descriptor);
        return false;
    }
    bool found = false;
    for (char line[OS_PATH_BYTES]; !found && fgets(line, sizeof line, maps);) {
        const char *name = text_file_name(line);
        found = strstr(line, " r-xp ") &&
                (text_starts_with(name, "libpython3") || text_starts_with(name, "python3") ||
                 strcmp(name, "python\n") == 0);
    }
    fclose(maps);
    return found;
}

/* In a fork of a program with threads, so it calls only what a signal handler may. */
static _Noreturn void become_py_spy(char **words, char **environment, pid_t parent, int output,
                                    int complaints)
{
    /* Out of the terminal's reach: a Ctrl-C that the target survives must not end the sampling. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int wanted[] = {nothing, nothing, complaints, output};
    for (int i = 0; i <= OUTPUT_DESCRIPTOR; i++)
        wanted[i] = fcntl(wanted[i], F_DUPFD_CLOEXEC, OUTPUT_DESCRIPTOR + 1);
    for (int i = 0; i <= OUTPUT_DESCRIPTOR; i++)
        if (wanted[i] < 0 || dup2(wanted[i], i) < 0)
            _exit(EXIT_FAILURE);
    if (getppid() == parent)
        execve(words[0], words, environment);
    static const char failure[] = "its file could not be run";
    _exit(write(STDERR_FILENO, failure, sizeof failure - 1) < 0 ? EXIT_FAILURE : 127);
}

/* Ours holds what loads the hook, so it gets only what a launcher script may need. */
static void choose_environment(char *chosen[3])
{
    size_t count = 0;
    for (char **entry = environ; *entry && count < 2; entry++)
        if (text_starts_with(*entry, "PATH=") || text_starts_with(*entry, "HOME="))
            chosen[count++] = *entry;
    chosen[count] = NULL;
}

struct py_spy_process *py_spy_process_start(const char *path, const char *const *arguments,
                                            bool pauses, struct error *error)
{
    (void)pauses; /* the kernel lets a target go when its tracer dies */
    char *words[MAX_ARGUMENTS + 4] = {(char *)path}, *environment[3];
    size_t count = 1;
    while (*arguments && count <= MAX_ARGUMENTS)
        words[count++] = (char *)*arguments++;
    words[count++] = (char *)"--output";
    words[count] = (char *)OUTPUT_PATH;
    choose_environment(environment);

    struct py_spy_process *process = malloc(sizeof *process);
    int output[2] = {-1, -1}, complaints[2] = {-1, -1};
    pid_t parent = getpid(), pid = -1;
    if (process && pipe2(output, O_CLOEXEC) == 0 && pipe2(complaints, O_CLOEXEC | O_NONBLOCK) == 0)
        pid = fork();
    if (pid == 0)
        become_py_spy(words, environment, parent, output[1], complaints[1]);
    int cause = errno;
    kernel_file_close(&output[1]);
    kernel_file_close(&complaints[1]);
    if (pid > 0) {
        *process = (struct py_spy_process){pid, output[0], complaints[0], false};
        return process;
    }
    error_set(error, "it could not start: %s", strerror(cause));
    kernel_file_close(&output[0]);
    kernel_file_close(&complaints[0]);
    free(process);
    return NULL;
}

bool py_spy_process_read(struct py_spy_process *process, struct buffer *output, int64_t deadline_ns)
{
    int64_t wait_ns = max_i64(0, deadline_ns - os_clock_ns());
    struct timespec wait = {wait_ns / NS_PER_S, wait_ns % NS_PER_S};
    if (ppoll(&(struct pollfd){process->output, POLLIN, 0}, 1, &wait, NULL) <= 0)
        return true;
    uint8_t *room = buffer_reserve(output, READ_BYTES);
    ssize_t size = room ? read(process->output, room, READ_BYTES) : -1;
    if (size > 0)
        output->size += (size_t)size;
    process->has_ended = size == 0;
    return size > 0;
}

bool py_spy_process_interrupt(struct py_spy_process *process)
{
    return !process->has_ended && kill(process->pid, SIGINT) == 0;
}

void py_spy_process_finish(struct py_spy_process *process, struct error *complaint)
{
    if (!process->has_ended)
        kill(process->pid, SIGKILL);
    waitpid(process->pid, NULL, 0);
    ssize_t size = read(process->complaints, complaint->text, sizeof complaint->text - 1);
    complaint->text[max_i64(0, size)] = '\0';
    kernel_file_close(&process->output);
    kernel_file_close(&process->complaints);
    free(process);
}
