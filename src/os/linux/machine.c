#include "os/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

void os_machine_describe(struct os_machine *machine)
{
    struct utsname names = {0};
    uname(&names);
    machine->os = "linux";
    text_copy(machine->release, sizeof machine->release, names.release);
    text_copy(machine->architecture, sizeof machine->architecture, names.machine);
    machine->cpu_count = (int)max_i64(1, sysconf(_SC_NPROCESSORS_ONLN));
}

bool os_is_windows(void)
{
    return false;
}

void os_host_name(char *out, size_t capacity)
{
    struct utsname names = {0};
    uname(&names);
    text_copy(out, capacity, names.nodename);
}

int64_t os_own_resident_bytes(void)
{
    char text[128];
    int descriptor = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return UNKNOWN;
    ssize_t size = read(descriptor, text, sizeof text - 1);
    close(descriptor);
    text[size > 0 ? size : 0] = '\0';
    const char *pages = strchr(text, ' ');
    return pages ? strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : UNKNOWN;
}

char **os_program_start(char **arguments)
{
    /* Were a standard stream closed, the next file opened would receive what is printed to it. */
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
    return arguments;
}

bool os_program_folder(char *out, size_t capacity, struct error *error)
{
    ssize_t length = readlink("/proc/self/exe", out, capacity);
    if (length <= 0 || (size_t)length == capacity)
        return error_set(error, "cannot find inferspy's own folder: /proc/self/exe: %s",
                         strerror(length < 0 ? errno : ENAMETOOLONG));
    while (length > 0 && out[--length] != '/')
        continue;
    out[length] = '\0';
    return true;
}

const char *os_environment_get(const char *name)
{
    return getenv(name);
}

bool os_environment_set(const char *name, const char *value, struct error *error)
{
    return setenv(name, value, 1) == 0 ||
           error_set(error, "cannot set %s: %s", name, strerror(errno));
}

void os_environment_remove(const char *name)
{
    unsetenv(name);
}

void os_trim_heap(void)
{
#ifdef __GLIBC__
    /* Left to itself, glibc moves large arrays into the heap, where they pin what lies below. */
    mallopt(M_MMAP_THRESHOLD, 64 * 1024);
    malloc_trim(0);
#endif
}
