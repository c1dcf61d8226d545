#include "os/linux/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/linux/descriptors.h"

/* A service manager signals a cgroup's processes one by one, so ours may come a moment later. */
#define GRACE_NS (30 * NS_PER_MS)

/* Otherwise `pkill inferspy` would reach the witness too, and look like a signal to the group. */
static void take_own_name(void)
{
    static const char name[] = "signal-witness";
    prctl(PR_SET_NAME, name);
    int descriptor = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    char piece[4096];
    size_t size = 0;
    for (ssize_t got; descriptor >= 0 && (got = read(descriptor, piece, sizeof piece)) > 0;)
        size += (size_t)got;
    memset(program_invocation_name, 0, size);
    if (size >= sizeof name)
        memcpy(program_invocation_name, name, sizeof name);
}

static _Noreturn void answer_questions(int socket)
{
    take_own_name();
    descriptors_close_all_but(socket);
    for (int signal; read(socket, &signal, sizeof signal) == sizeof signal;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, signal);
        int seen = sigtimedwait(&wanted, NULL, &(struct timespec){.tv_nsec = GRACE_NS});
        send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct witness witness_start(void)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return (struct witness){.pid = -1, .socket = -1};
    pid_t pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        answer_questions(sockets[1]);
    }
    close(sockets[1]);
    struct timeval patience = {.tv_sec = 1};
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return (struct witness){.pid = pid, .socket = sockets[0]};
}

bool witness_saw(const struct witness *witness, int signal)
{
    int seen = 0;
    while (recv(witness->socket, &seen, sizeof seen, MSG_DONTWAIT) > 0)
        continue; /* an answer that came too late */
    return send(witness->socket, &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal &&
           recv(witness->socket, &seen, sizeof seen, 0) == sizeof seen && seen == signal;
}

void witness_stop(struct witness *witness)
{
    if (witness->socket >= 0)
        close(witness->socket);
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    *witness = (struct witness){.pid = -1, .socket = -1};
}
