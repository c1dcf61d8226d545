#include "sources/uprobes/linux/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "formats/scan.h"
#include "os/thread.h"
#include "sources/linux/kernel_file.h"

#define RING_BYTES ((size_t)4 << 20)
/* The kernel offers the ring twice in a row. Of the second copy, one record that wraps is needed.
 */
#define MAPPED_RING_BYTES                                                                          \
    (RING_BYTES + BPF_RINGBUF_HDR_SZ + sizeof(struct probe_record) + PROBE_BYTES_MAX)
#define CALLS_MAX 16384
#define SITES_MAX (ORT_FUNCTIONS * (1 + SITE_EXITS_MAX))
/* Removing a probe waits for the kernel's readers, and such waits can overlap. */
#define CLOSERS 4

struct loaded_program {
    struct program_plan plan;
    int descriptor;
};

struct probes {
    int ring, calls, losses;
    bool has_multi;
    int64_t perf_type;
    size_t page_bytes;
    uint64_t *consumer;
    uint8_t *producer; /* a page, then the data twice over */
    ARRAY(struct loaded_program) programs;
    int closing[2]; /* a pipe of descriptors for the closers */
    struct os_thread *closers[CLOSERS];
};

/* The part of union bpf_attr that makes a uprobe_multi link, which older headers lack. */
struct multi_link {
    uint32_t program, target, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags;
    int32_t pid;
    uint32_t padding;
};

struct site_list {
    uint64_t offsets[SITES_MAX], roles[SITES_MAX];
    uint32_t count;
};

static int create_map(uint32_t type, uint32_t key_bytes, uint32_t value_bytes, uint32_t entries)
{
    uint32_t attributes[] = {type, key_bytes, value_bytes, entries};
    return bpf_call(BPF_MAP_CREATE, attributes, sizeof attributes);
}

/* `sites` is NULL for the registers that this machine's calling convention leads one to expect. */
static int program_for(struct probes *probes, struct pid_space space, const struct ort_sites *sites,
                       int role)
{
    struct program_plan plan = {probes->ring, probes->calls, probes->losses, space, {0}, role};
#if defined(__x86_64__)
    plan.session_arguments[ORT_INITIALIZE] = plan.session_arguments[ORT_RUN] = 1;
#endif
    for (int i = 0; sites && i < ORT_FUNCTIONS; i++)
        if (sites->functions[i].entry)
            plan.session_arguments[i] = sites->functions[i].session_argument;
    for (size_t i = 0; i < probes->programs.count; i++) {
        const struct program_plan *other = &probes->programs.items[i].plan;
        if (other->role == role && other->space.inode == space.inode &&
            !memcmp(other->session_arguments, plan.session_arguments,
                    sizeof plan.session_arguments))
            return probes->programs.items[i].descriptor;
    }
    if (!ARRAY_RESERVE(probes->programs, probes->programs.count + 1))
        return -1;
    int descriptor = program_load(&plan);
    if (descriptor >= 0)
        probes->programs.items[probes->programs.count++] =
            (struct loaded_program){plan, descriptor};
    return descriptor;
}

static int link_sites(int program, const char *path, const struct site_list *list, int32_t pid)
{
    struct multi_link link = {.program = (uint32_t)program,
                              .attach_type = ATTACH_UPROBE_MULTI,
                              .path = (uintptr_t)path,
                              .offsets = (uintptr_t)list->offsets,
                              .cookies = (uintptr_t)list->roles,
                              .count = list->count,
                              .pid = pid};
    return bpf_call(BPF_LINK_CREATE, &link, sizeof link);
}

/* A kernel that has these links refuses a folder with EBADF. At first their filter matched one
 * thread, not the process; the change that mended it also made a negative pid EINVAL. */
static bool multi_works(struct probes *probes, struct pid_space own)
{
    const char *wanted = getenv("INFERSPY_UPROBES");
    if (wanted && strcmp(wanted, "perf") == 0)
        return false;
    const struct site_list list = {.count = 1};
    int program = program_for(probes, own, NULL, ROLE_FROM_COOKIE);
    return program >= 0 && link_sites(program, "/", &list, 0) < 0 && errno == EBADF &&
           link_sites(program, "/", &list, -1) < 0 && errno == EINVAL;
}

static bool prepare_perf(struct probes *probes, struct pid_space own)
{
    char text[32] = "";
    const char *number = text;
    kernel_file_read_once(text, sizeof text, "/sys/bus/event_source/devices/uprobe/type");
    probes->perf_type = scan_number(&number);
    errno = ENOSYS;
    bool works = probes->perf_type != UNKNOWN;
    for (int role = 0; works && role < PROBE_ROLES; role++)
        works = program_for(probes, own, NULL, role) >= 0;
    return works;
}

static void run_closer(void *argument)
{
    const struct probes *probes = argument;
    for (int link; read(probes->closing[0], &link, sizeof link) == sizeof link;)
        close(link);
}

static void *map_ring(const struct probes *probes, size_t size, int access, size_t offset)
{
    void *memory = mmap(NULL, size, access, MAP_SHARED, probes->ring, (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool prepare(struct probes *probes, struct pid_space own)
{
    size_t page = probes->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    if ((probes->ring = create_map(BPF_MAP_TYPE_RINGBUF, 0, 0, RING_BYTES)) < 0 ||
        (probes->calls = create_map(BPF_MAP_TYPE_LRU_HASH, CALL_KEY_BYTES, CALL_BYTES, CALLS_MAX)) <
            0 ||
        (probes->losses = create_map(BPF_MAP_TYPE_ARRAY, 4, sizeof(struct probe_losses), 1)) < 0 ||
        !(probes->consumer = map_ring(probes, page, PROT_READ | PROT_WRITE, 0)) ||
        !(probes->producer = map_ring(probes, page + MAPPED_RING_BYTES, PROT_READ, page)))
        return false;
    probes->has_multi = multi_works(probes, own);
    if ((!probes->has_multi && !prepare_perf(probes, own)) || pipe2(probes->closing, O_CLOEXEC))
        return false;
    for (int i = 0; i < (probes->has_multi ? 1 : CLOSERS); i++)
        probes->closers[i] = os_thread_start("probe closer", run_closer, probes);
    return probes->closers[0] != NULL;
}

struct probes *probes_open(struct pid_space own, struct error *error)
{
    struct probes *probes = malloc(sizeof *probes);
    if (!probes) {
        error_no_memory(error);
        return NULL;
    }
    *probes = (struct probes){.ring = -1, .calls = -1, .losses = -1, .closing = {-1, -1}};
    if (prepare(probes, own))
        return probes;
    int cause = errno;
    if (cause == EPERM || cause == EACCES)
        error_set(error, "inference events need BPF uprobes, which need root, or the capabilities "
                         "BPF and PERFMON");
    else
        error_set(error, "BPF uprobes do not work here (%s); they need Linux 5.8 or later",
                  strerror(cause));
    probes_close(probes);
    errno = cause;
    return NULL;
}

void probes_close(struct probes *probes)
{
    if (!probes)
        return;
    kernel_file_close(&probes->closing[1]);
    for (int i = 0; i < CLOSERS; i++)
        os_thread_join(probes->closers[i]);
    kernel_file_close(&probes->closing[0]);
    for (size_t i = 0; i < probes->programs.count; i++)
        close(probes->programs.items[i].descriptor);
    if (probes->consumer)
        munmap(probes->consumer, probes->page_bytes);
    if (probes->producer)
        munmap(probes->producer, probes->page_bytes + MAPPED_RING_BYTES);
    kernel_file_close(&probes->ring);
    kernel_file_close(&probes->calls);
    kernel_file_close(&probes->losses);
    free(probes->programs.items);
    free(probes);
}

const char *probes_method(const struct probes *probes)
{
    return probes->has_multi ? "uprobe_multi" : "perf events";
}

static void add_site(struct site_list *list, uint64_t offset, int role)
{
    list->offsets[list->count] = offset;
    list->roles[list->count++] = (uint64_t)role;
}

/* Probes go in one by one. In this order, all that follows an entry that was seen is seen too. */
static void list_sites(const struct ort_sites *sites, const struct quick_exits *quick,
                       struct site_list *list)
{
    for (int i = ORT_FUNCTIONS; i-- > 0;) {
        const struct function_sites *function = &sites->functions[i];
        for (size_t at = 0; i != ORT_DESTROY && at < function->exit_count; at++) {
            if (i == ORT_RUN && quick->branches[at])
                add_site(list, quick->branches[at], PROBE_QUICK_EXIT);
            else
                add_site(list, function->exits[at], 2 * i + 1);
        }
        if (function->entry)
            add_site(list, function->entry, 2 * i);
    }
}

/* The event is one thread's, but its program runs for all that share the thread's memory. */
static int open_perf_probe(const struct probes *probes, int program, const char *path,
                           uint64_t offset, int32_t pid)
{
    struct perf_event_attr attributes = {.type = (uint32_t)probes->perf_type,
                                         .size = sizeof attributes,
                                         .config1 = (uintptr_t)path,
                                         .config2 = offset};
    int event = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0)
        return event;
    int cause = errno;
    close(event);
    errno = cause;
    return -1;
}

static void disarm_from(struct probes *probes, struct probe_links *links, size_t first)
{
    while (links->descriptors.count > first) {
        int link = links->descriptors.items[--links->descriptors.count];
        if (write(probes->closing[1], &link, sizeof link) != sizeof link)
            close(link);
    }
}

bool probes_arm(struct probes *probes, int32_t pid, struct pid_space space, int file,
                const struct ort_sites *sites, const struct quick_exits *quick,
                struct probe_links *links, struct error *error)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct site_list list = {.count = 0};
    list_sites(sites, quick, &list);
    size_t first = links->descriptors.count, wanted = probes->has_multi ? 1 : list.count;
    if (!ARRAY_RESERVE(links->descriptors, first + wanted))
        return error_no_memory(error);
    for (size_t i = 0; i < wanted; i++) {
        int role = probes->has_multi ? ROLE_FROM_COOKIE : (int)list.roles[i];
        int link = -1, program = program_for(probes, space, sites, role);
        if (program >= 0)
            link = probes->has_multi ? link_sites(program, path, &list, pid)
                                     : open_perf_probe(probes, program, path, list.offsets[i], pid);
        if (link < 0) {
            int cause = errno;
            disarm_from(probes, links, first);
            error_set(error, "the kernel refused its probes: %s", strerror(cause));
            errno = cause;
            return false;
        }
        links->descriptors.items[links->descriptors.count++] = link;
    }
    return true;
}

void probes_disarm(struct probes *probes, struct probe_links *links)
{
    disarm_from(probes, links, 0);
    free(links->descriptors.items);
    *links = (struct probe_links){0};
}

int probes_descriptor(const struct probes *probes)
{
    return probes->ring;
}

uint64_t probes_start(const struct probes *probes)
{
    return *probes->consumer;
}

uint64_t probes_end(const struct probes *probes)
{
    return __atomic_load_n((const uint64_t *)probes->producer, __ATOMIC_ACQUIRE);
}

const struct probe_record *probes_next(const struct probes *probes, uint64_t *position,
                                       uint64_t end)
{
    if (*position >= end)
        return NULL;
    const uint8_t *at = probes->producer + probes->page_bytes + (*position & (RING_BYTES - 1));
    uint32_t length = __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
    if (length & BPF_RINGBUF_BUSY_BIT)
        return NULL;
    *position += BPF_RINGBUF_HDR_SZ + length; /* ours are multiples of 8, and never discarded */
    return (const struct probe_record *)(at + BPF_RINGBUF_HDR_SZ);
}

void probes_release(struct probes *probes, uint64_t position)
{
    __atomic_store_n(probes->consumer, position, __ATOMIC_RELEASE);
}

struct probe_losses probes_losses(const struct probes *probes)
{
    struct probe_losses losses = {0};
    uint32_t key = 0;
    uint64_t attributes[] = {(uint64_t)probes->losses, (uintptr_t)&key, (uintptr_t)&losses};
    bpf_call(BPF_MAP_LOOKUP_ELEM, attributes, sizeof attributes);
    return losses;
}
