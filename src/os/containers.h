/* Where a running process lives. No container engine is asked. Windows has no answers. */
#pragma once

#include "formats/container.h"

/* What its control groups say. Cheap. False if they cannot be read. */
bool os_container_identify(int32_t pid, struct container_facts *facts);
/* Adds the names that a pod's own files give. It can block. */
void os_container_name(int32_t pid, struct container_facts *facts);
/* `group` is as for container_is_in_cgroup(). */
bool os_process_is_in_cgroup(int32_t pid, const char *group);
