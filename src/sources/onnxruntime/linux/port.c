#include "sources/onnxruntime/port.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hook/linux/handover.h"
#include "os/machine.h"
#include "sources/linux/kernel_file.h"
#include "sources/onnxruntime/linux/hook_socket.h"

#define BACKLOG 4096
#define WAITING_MAX 64
#define ACCEPTS_PER_CALL BACKLOG

struct caller {
    int connection;
    int32_t pid;
};

struct port {
    int listener;
    struct invitation invitation;       /* zeros for a standing port, which has no secret */
    const char *standing_name;          /* or NULL */
    struct caller waiting[WAITING_MAX]; /* connected, but yet to send; oldest first */
    size_t waiting_count;
};

struct taker {
    void (*take)(void *context, const struct arrival *arrival);
    void *context;
};

static const struct obstacle out_of_descriptors = {{"inferspy has too many open files"},
                                                   KERNEL_FILE_LIMIT_FIX};

static bool invent_invitation(struct invitation *invitation)
{
    uint8_t *bytes = (uint8_t *)invitation;
    if (getrandom(bytes, sizeof *invitation, 0) != sizeof *invitation)
        return false;
    for (size_t i = 0; i < sizeof *invitation; i++)
        bytes[i] = (uint8_t) "0123456789abcdef"[bytes[i] & 15];
    return true;
}

struct port *port_open(struct error *error)
{
    struct port *port = calloc(1, sizeof *port);
    if (!port) {
        error_no_memory(error);
        return NULL;
    }
    port->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (port->listener >= 0 && invent_invitation(&port->invitation)) {
        struct sockaddr_un address;
        socklen_t size = handover_address(&port->invitation, &address);
        if (bind(port->listener, (struct sockaddr *)&address, size) == 0 &&
            listen(port->listener, BACKLOG) == 0)
            return port;
    }
    error_set(error, "cannot make a local socket for the hook: %s", strerror(errno));
    port_close(port);
    return NULL;
}

struct port *port_open_standing(const char *name, struct error *error)
{
    struct port *port = calloc(1, sizeof *port);
    if (!port) {
        error_no_memory(error);
        return NULL;
    }
    port->standing_name = name;
    port->listener = hook_socket_listen(name, BACKLOG, error);
    if (port->listener >= 0)
        return port;
    free(port);
    return NULL;
}

static bool is_file(const struct port *port)
{
    return port->standing_name && *port->standing_name == '/';
}

bool port_announce(struct port *port, const struct profile_order *order, struct error *error)
{
    char words[sizeof order->folder + 16];
    snprintf(words, sizeof words, "%u%s", (unsigned)order->run_limit, order->folder);
    if (!order->folder[0])
        os_environment_remove(PROFILE_VARIABLE); /* an outer inferspy's */
    else if (!os_environment_set(PROFILE_VARIABLE, words, error))
        return false;
    char text[sizeof port->invitation + 1] = {0};
    memcpy(text, &port->invitation, sizeof port->invitation);
    return os_environment_set(HANDOVER_VARIABLE, text, error);
}

void port_close(struct port *port)
{
    if (!port)
        return;
    for (size_t i = 0; i < port->waiting_count; i++)
        close(port->waiting[i].connection);
    if (is_file(port))
        unlink(port->standing_name);
    if (port->listener >= 0)
        close(port->listener);
    free(port);
}

static struct channel *map_channel(int memory, struct error *error)
{
    /* Memory that could shrink would kill the collector with SIGBUS. */
    struct stat status;
    int seals = fcntl(memory, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memory, &status) != 0 ||
        status.st_size != sizeof(struct channel)) {
        error_set(error, "no sealed shared memory of the right size came from it");
        return NULL;
    }
    void *channel =
        mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (channel != MAP_FAILED)
        return channel;
    error_set(error, "its shared memory cannot be mapped: %s", strerror(errno));
    return NULL;
}

void port_close_channel(struct channel *channel)
{
    munmap(channel, sizeof *channel);
}

/* The first descriptor that came with a message, or -1. Any others are closed. */
static int descriptor_of(const struct msghdr *message)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return -1;
    int first = -1;
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof first) <= control->cmsg_len; i++) {
        int descriptor = -1;
        memcpy(&descriptor, CMSG_DATA(control) + i * sizeof descriptor, sizeof descriptor);
        if (i == 0)
            first = descriptor;
        else
            close(descriptor);
    }
    return first;
}

/* False if the caller has yet to send. Otherwise its connection is closed. */
static bool hear(const struct port *port, struct caller caller, const struct taker *taker)
{
    struct handover handover = {0};
    union descriptor_space control;
    struct iovec body = {&handover, sizeof handover};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(caller.connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    close(caller.connection);

    int memory = size >= 0 ? descriptor_of(&message) : -1;
    if (size == sizeof handover &&
        memcmp(handover.token, port->invitation.token, sizeof handover.token) == 0) {
        struct arrival arrival = {.pid = caller.pid};
        if (handover.version != CHANNEL_VERSION)
            error_set(&arrival.problem.why, "its hook comes from another version of inferspy");
        else if (handover.error)
            error_set(&arrival.problem.why, "it cannot make shared memory: %s",
                      handover.error == EFBIG ? "its file size limit (ulimit -f) is too low"
                                              : strerror(handover.error));
        else if (memory < 0 && (message.msg_flags & MSG_CTRUNC))
            arrival.problem = out_of_descriptors;
        else
            arrival.channel = map_channel(memory, &arrival.problem.why);
        taker->take(taker->context, &arrival);
    }
    if (memory >= 0)
        close(memory);
    return true;
}

static void greet(struct port *port, int connection, const struct taker *taker)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    uid_t own = geteuid();
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != own && own != 0 && peer.uid != 0 && !is_file(port))) {
        close(connection);
        return;
    }
    if (peer.pid <= 0) {
        struct arrival arrival = {
            .problem = {{"it is in a PID namespace that inferspy cannot see into"},
                        "share the PID namespace with inferspy, or run inferspy outside it"}};
        if (port->standing_name)
            taker->take(taker->context, &arrival);
        close(connection);
        return;
    }
    struct caller caller = {connection, peer.pid};
    if (hear(port, caller, taker))
        return;
    if (port->waiting_count == WAITING_MAX) {
        close(port->waiting[0].connection);
        memmove(port->waiting, port->waiting + 1, --port->waiting_count * sizeof caller);
    }
    port->waiting[port->waiting_count++] = caller;
}

void port_accept(struct port *port, void (*take)(void *context, const struct arrival *arrival),
                 void *context)
{
    const struct taker taker = {take, context};
    size_t kept = 0;
    for (size_t i = 0; i < port->waiting_count; i++) {
        if (!hear(port, port->waiting[i], &taker))
            port->waiting[kept++] = port->waiting[i];
    }
    port->waiting_count = kept;

    /* An accept that finds nobody still makes and frees a socket, so it is cheaper to ask first. */
    struct pollfd listener = {.fd = port->listener, .events = POLLIN};
    for (int i = 0; i < ACCEPTS_PER_CALL && poll(&listener, 1, 0) > 0; i++) {
        int connection = accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (connection < 0 && (errno == EMFILE || errno == ENFILE))
            take(context, &(struct arrival){.problem = out_of_descriptors});
        if (connection < 0)
            break;
        greet(port, connection, &taker);
    }
}

bool port_probe(struct error *error)
{
    struct port *port = port_open(error);
    if (!port)
        return false;
    port_close(port);

    struct channel *channel = NULL;
    int memory = memfd_create("inferspy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0 || ftruncate(memory, sizeof *channel) != 0 ||
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
        error_set(error, "cannot make shared memory: %s", strerror(errno));
    else
        channel = map_channel(memory, error);
    if (memory >= 0)
        close(memory);
    if (channel)
        port_close_channel(channel);
    return channel != NULL;
}
