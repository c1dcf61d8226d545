#include "os/containers.h"

bool os_container_identify(int32_t pid, struct container_facts *facts)
{
    (void)pid;
    *facts = (struct container_facts){0};
    return false;
}

void os_container_name(int32_t pid, struct container_facts *facts)
{
    (void)pid, (void)facts;
}

bool os_process_is_in_cgroup(int32_t pid, const char *group)
{
    (void)pid, (void)group;
    return false;
}
