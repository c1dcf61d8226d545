/*
 * Makes the channel and sends it to the collector. It uses bare system calls, as the C library's
 * are points of cancellation or need a new glibc. No descriptor stays open.
 */
#include "hook/linux/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook/linux/linux.h"

static struct invitation invitation;

bool handover_is_invited(void)
{
    /* It is copied, as the program may clear its environment or write its title over it. */
    const char *text = invitation.name[0] ? NULL : getenv(HANDOVER_VARIABLE);
    if (text && strlen(text) == sizeof invitation) {
        memcpy(&invitation, text, sizeof invitation);
        profile_files_read_order();
    }
    return invitation.name[0] != '\0';
}

static int connect_to_collector(void)
{
    int connection =
        (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    struct sockaddr_un address;
    socklen_t address_size = handover_address(&invitation, &address);
    struct ucred peer = {0};
    socklen_t peer_size = sizeof peer;
    /* Once the collector is gone, another user could take its name. */
    if (syscall(SYS_connect, connection, &address, address_size) == 0 &&
        syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
        (peer.uid == 0 || peer.uid == geteuid() || peer.uid == getuid()))
        return connection;
    syscall(SYS_close, connection);
    return -1;
}

/* NULL with errno set. The caller closes `*memory` if it is not -1. */
static struct channel *make_channel(int *memory)
{
    /* Going past this limit would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct channel)) {
        errno = EFBIG;
        return NULL;
    }
    *memory = (int)syscall(SYS_memfd_create, "inferspy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*memory < 0 || syscall(SYS_ftruncate, *memory, sizeof(struct channel)) != 0 ||
        syscall(SYS_fcntl, *memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    struct channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, *memory, 0);
    if (channel == MAP_FAILED)
        return NULL;
    madvise(channel, sizeof *channel, MADV_DONTDUMP);
    channel->created_ns = platform_clock_ns();
    channel->pid = getpid();
    return channel;
}

static bool send_handover(int connection, int memory, int error)
{
    struct handover handover = {.version = CHANNEL_VERSION, .error = error};
    memcpy(handover.token, invitation.token, sizeof handover.token);
    struct iovec body = {&handover, sizeof handover};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    union descriptor_space control = {.bytes = {0}};
    if (!error) {
        control.header.cmsg_len = CMSG_LEN(sizeof memory);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &memory, sizeof memory);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) == sizeof handover;
}

struct channel *platform_channel_open(void)
{
    int saved_errno = errno;
    struct channel *channel = NULL;
    int connection = connect_to_collector();
    if (connection >= 0) {
        int memory = -1;
        channel = make_channel(&memory);
        if (!send_handover(connection, memory, channel ? 0 : errno) && channel) {
            platform_channel_close(channel);
            channel = NULL;
        }
        if (memory >= 0)
            syscall(SYS_close, memory);
        syscall(SYS_close, connection);
    }
    errno = saved_errno;
    return channel;
}

void platform_channel_close(struct channel *channel)
{
    munmap(channel, sizeof *channel);
}
