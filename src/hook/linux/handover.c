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
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook/linux/linux.h"

static struct invitation invitation;
static char standing_name[STANDING_NAME_BYTES];
/* The rest is guarded by the hook's lock. */
static pid_t collector_pid; /* that took the latest channel; 0 if it is in another namespace */
/* A thread may be held up in a retired channel, so its addresses stay mapped, and are used again
 * only for the channel after the next. Oldest first. */
static struct channel *retired[2];

static bool is_invited(void)
{
    return invitation.name[0] || standing_name[0];
}

bool handover_is_invited(void)
{
    if (is_invited())
        return true;
    /* It is copied, as the program may clear its environment or write its title over it. */
    const char *text = getenv(HANDOVER_VARIABLE);
    if (text && strlen(text) == sizeof invitation) {
        memcpy(&invitation, text, sizeof invitation);
        profile_files_read_order();
    } else if ((text = getenv(STANDING_VARIABLE)) && strlen(text) < sizeof standing_name) {
        memcpy(standing_name, text, strlen(text) + 1);
    }
    return is_invited();
}

bool platform_collector_is_standing(void)
{
    return standing_name[0] != '\0';
}

/* Whoever owns the socket's folder was chosen by the one who named it. */
static bool owns_socket_folder(uid_t user)
{
    char folder[sizeof standing_name];
    struct stat status;
    size_t length = standing_name[0] == '/' ? strlen(standing_name) : 0;
    while (length && standing_name[length - 1] != '/')
        length--;
    memcpy(folder, standing_name, length);
    folder[length] = '\0';
    return length && syscall(SYS_newfstatat, AT_FDCWD, folder, &status, 0) == 0 &&
           status.st_uid == user;
}

static int connect_to_collector(pid_t *pid)
{
    int connection =
        (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    struct sockaddr_un address;
    socklen_t address_size = standing_name[0] ? handover_standing_address(standing_name, &address)
                                              : handover_address(&invitation, &address);
    struct ucred peer = {0};
    socklen_t peer_size = sizeof peer;
    /* Once the collector is gone, another user could take its name. */
    if (syscall(SYS_connect, connection, &address, address_size) == 0 &&
        syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
        (peer.uid == 0 || peer.uid == geteuid() || peer.uid == getuid() ||
         owns_socket_folder(peer.uid))) {
        *pid = peer.pid;
        return connection;
    }
    syscall(SYS_close, connection);
    return -1;
}

bool platform_collector_may_be_gone(void)
{
    int saved_errno = errno;
    pid_t pid = 0;
    int connection = connect_to_collector(&pid);
    if (connection >= 0)
        syscall(SYS_close, connection);
    errno = saved_errno;
    return !pid || pid != collector_pid;
}

static void *map_blank(void *address)
{
    return mmap(address, sizeof(struct channel), PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

void platform_channel_retire(struct channel *channel)
{
    int saved_errno = errno;
    map_blank(channel);
    retired[retired[0] != NULL] = channel;
    errno = saved_errno;
}

static struct channel *map_channel(int memory)
{
    struct channel *spare = retired[1] ? retired[0] : NULL;
    if (spare) {
        retired[0] = retired[1];
        retired[1] = NULL;
    }
    return mmap(spare, sizeof *spare, PROT_READ | PROT_WRITE, MAP_SHARED | (spare ? MAP_FIXED : 0),
                memory, 0);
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
    struct channel *channel = map_channel(*memory);
    if (channel == MAP_FAILED)
        return NULL;
    madvise(channel, sizeof *channel, MADV_DONTDUMP);
    channel->created_ns = platform_clock_ns();
    channel->pid = getpid();
    channel->parent_pid = getppid();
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
    int connection = connect_to_collector(&collector_pid);
    if (connection >= 0) {
        int memory = -1;
        channel = make_channel(&memory);
        if (!send_handover(connection, memory, channel ? 0 : errno) && channel) {
            (standing_name[0] ? platform_channel_retire : platform_channel_close)(channel);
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
