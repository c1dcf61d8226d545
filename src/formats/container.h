/* Which container, pod and service a Linux process is in, from its own files' text. */
#pragma once

#include "base/common.h"

#define CONTAINER_ID_DIGITS 64
#define CONTAINER_NAME_BYTES 256

/* What is not known is "". Each is plain ASCII. */
struct container_facts {
    char id[CONTAINER_ID_DIGITS + 1], name[CONTAINER_NAME_BYTES];
    char pod[CONTAINER_NAME_BYTES], pod_uid[40], pod_namespace[64];
    char unit[CONTAINER_NAME_BYTES];
};

/* The id, the pod's UID and the unit, from /proc/PID/cgroup. The innermost of each counts. */
void container_read_cgroups(struct container_facts *facts, const char *membership);
/* A pod's container's name, from one line of /proc/PID/mountinfo. False if it is not there. */
bool container_read_mount(struct container_facts *facts, const char *line);
/* The pod's name and namespace, from its /etc/hostname and /etc/resolv.conf. */
void container_read_hostname(struct container_facts *facts, const char *text);
void container_read_resolver(struct container_facts *facts, const char *text);

/* True if /proc/PID/cgroup puts it in `group`, or below. That is a path from the root, or any
 * whole parts of one, or at least 12 digits of a container's id. */
bool container_is_in_cgroup(const char *membership, const char *group);
