/*
 * Preloaded into inferspy, and not into its children, this makes one call fail.
 *
 * FAIL_KIND is `allocation`, `read` or `write`, and FAIL_AT counts those calls from 1, over all
 * threads. With FAIL_ON set, every later one fails too. Standard error is spared. The file
 * FAIL_COUNT holds the number of calls so far, as 8 bytes.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

/* Each kind of call is named by the error that it gets. */
enum {
    ALLOCATION = ENOMEM,
    READ = EIO,
    WRITE = ENOSPC
};

static int chosen_kind;
static int64_t fail_at, *calls;
static bool fails_on;
static pid_t owner;

static bool fails(int kind)
{
    if (kind != chosen_kind || getpid() != owner)
        return false;
    int64_t number = __atomic_add_fetch(calls, 1, __ATOMIC_RELAXED);
    if (!fail_at || number < fail_at || (number > fail_at && !fails_on))
        return false;
    errno = kind;
    return true;
}

void *malloc(size_t size)
{
    return fails(ALLOCATION) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails(ALLOCATION) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return size && fails(ALLOCATION) ? NULL : __libc_realloc(memory, size);
}

/* No kernel fails these on the pipes and event counters that wake a thread. */
static bool transfer_fails(int kind, int descriptor)
{
    if (kind != chosen_kind || descriptor == STDERR_FILENO)
        return false;
    char link[64], target[16] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    bool wakes = readlink(link, target, sizeof target - 1) > 0 && descriptor > STDERR_FILENO &&
                 (strncmp(target, "pipe:", 5) == 0 || strncmp(target, "anon_inode:", 11) == 0);
    return !wakes && fails(kind);
}

#define TRANSFER(kind, call, descriptor, ...)                                                      \
    (transfer_fails(kind, descriptor) ? -1 : syscall(SYS_##call, descriptor, __VA_ARGS__))

ssize_t read(int from, void *bytes, size_t size)
{
    return TRANSFER(READ, read, from, bytes, size);
}

ssize_t pread(int from, void *bytes, size_t size, off_t at)
{
    return TRANSFER(READ, pread64, from, bytes, size, at);
}

ssize_t recv(int from, void *bytes, size_t size, int flags)
{
    return TRANSFER(READ, recvfrom, from, bytes, size, flags, NULL, NULL);
}

ssize_t recvmsg(int from, struct msghdr *message, int flags)
{
    return TRANSFER(READ, recvmsg, from, message, flags);
}

ssize_t write(int to, const void *bytes, size_t size)
{
    return TRANSFER(WRITE, write, to, bytes, size);
}

ssize_t pwrite(int to, const void *bytes, size_t size, off_t at)
{
    return TRANSFER(WRITE, pwrite64, to, bytes, size, at);
}

ssize_t send(int to, const void *bytes, size_t size, int flags)
{
    return TRANSFER(WRITE, sendto, to, bytes, size, flags, NULL, 0);
}

ssize_t sendmsg(int to, const struct msghdr *message, int flags)
{
    return TRANSFER(WRITE, sendmsg, to, message, flags);
}

ssize_t pread64(int from, void *bytes, size_t size, off64_t at) __attribute__((alias("pread")));
ssize_t pwrite64(int to, const void *bytes, size_t size, off64_t at)
    __attribute__((alias("pwrite")));

typedef ssize_t stream_call(FILE *stream, void *bytes, ssize_t size);
static stream_call *real_stream_read, *real_stream_write;

static ssize_t stream_read(FILE *stream, void *bytes, ssize_t size)
{
    return transfer_fails(READ, fileno(stream)) ? -1 : real_stream_read(stream, bytes, size);
}

static ssize_t stream_write(FILE *stream, void *bytes, ssize_t size)
{
    if (!transfer_fails(WRITE, fileno(stream)))
        return real_stream_write(stream, bytes, size);
    stream->_flags |= _IO_ERR_SEEN;
    return 0;
}

/* glibc's streams reach the kernel through a table, and not by a name that could be preloaded. */
static stream_call *replace_stream_call(const char *name, stream_call *replacement)
{
    enum {
        TABLE_SLOTS = 21
    };
    stream_call **slot = dlsym(RTLD_NEXT, "_IO_file_jumps"), *real = dlsym(RTLD_NEXT, name);
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; slot && real && i < TABLE_SLOTS; i++, slot++) {
        if (*slot == real &&
            mprotect((void *)((uintptr_t)slot & -page), page, PROT_READ | PROT_WRITE) == 0) {
            *slot = replacement;
            return real;
        }
    }
    abort();
}

__attribute__((constructor)) static void start(void)
{
    const char *kind = getenv("FAIL_KIND"), *at = getenv("FAIL_AT"), *path = getenv("FAIL_COUNT");
    int file = kind && at && path ? open(path, O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;
    if (file < 0 || ftruncate(file, sizeof *calls) != 0)
        abort();
    calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    real_stream_read = replace_stream_call("_IO_file_read", stream_read);
    real_stream_write = replace_stream_call("_IO_file_write", stream_write);
    unsetenv("LD_PRELOAD");
    owner = getpid();
    fail_at = strtoll(at, NULL, 10);
    fails_on = getenv("FAIL_ON") != NULL;
    chosen_kind = *kind == 'a' ? ALLOCATION : *kind == 'r' ? READ : WRITE;
}
