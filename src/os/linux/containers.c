#include "os/containers.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/linux/processes.h"

#define MEMBERSHIP_BYTES 8192
#define MOUNTS_MAX 4096

bool os_container_identify(int32_t pid, struct container_facts *facts)
{
    char text[MEMBERSHIP_BYTES];
    *facts = (struct container_facts){0};
    if (process_read_file(pid, "cgroup", text, sizeof text) <= 0)
        return false;
    container_read_cgroups(facts, text);
    return true;
}

bool os_process_is_in_cgroup(int32_t pid, const char *group)
{
    char text[MEMBERSHIP_BYTES];
    return process_read_file(pid, "cgroup", text, sizeof text) > 0 &&
           container_is_in_cgroup(text, group);
}

/* The container decides what is there, so no link is followed and only a plain file is opened. */
static const char *read_own_file(int folder, const char *name, char *text, size_t capacity)
{
    int handle = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return "";
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    int file = fstat(handle, &status) == 0 && S_ISREG(status.st_mode)
                   ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    close(handle);
    if (file < 0)
        return "";
    ssize_t length = read(file, text, capacity - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

static void read_mounts(int32_t pid, struct container_facts *facts)
{
    char path[64], *line = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/mountinfo", (int)pid);
    FILE *mounts = fopen(path, "re");
    if (!mounts)
        return;
    for (int i = 0; i < MOUNTS_MAX && getline(&line, &capacity, mounts) > 0; i++)
        if (container_read_mount(facts, line))
            break;
    free(line);
    fclose(mounts);
}

void os_container_name(int32_t pid, struct container_facts *facts)
{
    if (!*facts->pod_uid)
        return;
    read_mounts(pid, facts);
    char path[64], text[4096];
    snprintf(path, sizeof path, "/proc/%d/root/etc", (int)pid);
    int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    container_read_hostname(facts, read_own_file(folder, "hostname", text, sizeof text));
    container_read_resolver(facts, read_own_file(folder, "resolv.conf", text, sizeof text));
    close(folder);
}
