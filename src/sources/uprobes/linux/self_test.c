#include "sources/uprobes/linux/self_test.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "sources/linux/kernel_file.h"
#include "sources/uprobes/linux/notices.h"
#include "sources/uprobes/linux/traced.h"

static volatile int calls;

static void probed_function(void)
{
    calls = calls + 1;
}

/* Turns an address into an offset in the file. The program is the first object to be visited. */
static int find_offset(struct dl_phdr_info *program, size_t size, void *place)
{
    (void)size;
    uint64_t address = *(uint64_t *)place - program->dlpi_addr;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            *(uint64_t *)place = address - segment->p_vaddr + segment->p_offset;
    }
    return 1;
}

static bool probe_fires(struct probes *probes, struct error *detail)
{
    void (*volatile function)(void) = probed_function;
    struct ort_sites sites = {.functions[ORT_DESTROY].entry = (uintptr_t)function};
    dl_iterate_phdr(find_offset, &sites.functions[ORT_DESTROY].entry);
    struct probe_links links = {0};
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    bool works = probes_arm(probes, getpid(), own_pid_space(), file, &sites,
                            &(struct quick_exits){{0}}, &links, detail);
    int cause = works ? EIO : errno;
    function();
    uint64_t position = probes_start(probes);
    const struct probe_record *record = probes_next(probes, &position, probes_end(probes));
    if (works && (!record || record->pid != getpid()))
        works = error_set(detail, "a probe was put in place, but did not report");
    probes_disarm(probes, &links);
    kernel_file_close(&file);
    errno = cause;
    return works;
}

bool self_test(struct error *detail)
{
    struct notices notices = {0};
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct probes *probes = probes_open(own_pid_space(), detail);
    bool works = probes && notices_open(&notices, epoll, detail) && probe_fires(probes, detail);
    int cause = errno;
    if (works)
        error_set(detail, "BPF uprobes, through %s", probes_method(probes));
    notices_close(&notices);
    probes_close(probes);
    kernel_file_close(&epoll);
    errno = cause;
    return works;
}
