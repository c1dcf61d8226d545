/* The BPF program that runs at each probe, and the records that it writes. */
#pragma once

#include "formats/ort_sites.h"

/* A probe's role is twice its function, plus 1 at a return. */
enum probe_kind {
    PROBE_CONSTRUCT = 2 * ORT_CONSTRUCT,
    PROBE_CONSTRUCTED,
    PROBE_INITIALIZE = 2 * ORT_INITIALIZE,
    PROBE_INITIALIZED,
    PROBE_RUN = 2 * ORT_RUN,
    PROBE_RAN,
    PROBE_DESTROY = 2 * ORT_DESTROY,
    PROBE_QUICK_EXIT, /* see quick_exit.h; its record is a PROBE_RAN */
    PROBE_ROLES,
    /* These two have bytes after the record, and come before the event that they belong to. */
    PROBE_MEMORY = PROBE_ROLES, /* a piece of a session, at its first sight */
    PROBE_MESSAGE,              /* a failed Status's text */
};

#define PROBE_BYTES_MAX 1024

struct probe_record {
    uint32_t kind;
    uint32_t space; /* the PID namespace that the next two are in, as the program was told */
    int32_t tid, pid;
    int64_t time_ns;
    uint64_t stack;
    union {
        struct {
            uint64_t session, address;
        } entry;
        struct {
            int64_t began_ns; /* 0 if the entry was not seen */
            uint64_t failure; /* 0 if the Status is OK */
        } exit;
        struct {
            uint64_t address, size;
        } memory;
    };
};

/* Records that did not fit in the ring. */
struct probe_losses {
    uint64_t runs, others;
};

struct pid_space {
    uint64_t device, inode; /* of /proc/PID/ns/pid; an inode of 0 asks for the kernel's own ids */
};

/* The sizes in the map of calls in flight and of sessions that were seen. */
#define CALL_KEY_BYTES 16
#define CALL_BYTES 24

#define ROLE_FROM_COOKIE (-1)

struct program_plan {
    int ring, calls, losses; /* the maps */
    struct pid_space space;
    int session_arguments[ORT_FUNCTIONS];
    int role; /* or ROLE_FROM_COOKIE, for a uprobe_multi link */
};

/* As Linux 6.6 numbers it; older headers lack the name. */
#define ATTACH_UPROBE_MULTI 48

/* A descriptor, or -1 with errno set. */
int program_load(const struct program_plan *plan);

int bpf_call(int command, void *attributes, size_t size);
