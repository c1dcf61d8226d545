/* Puts probes into processes, and reads the ring that they write to. Not for two threads at once.
 */
#pragma once

#include "base/array.h"
#include "sources/uprobes/linux/program.h"
#include "sources/uprobes/linux/quick_exit.h"

struct probes;

/* What keeps one process's probes in place. */
struct probe_links {
    ARRAY(int) descriptors;
};

/* `own` is the namespace to have programs ready for. NULL with the reason, and errno set. */
struct probes *probes_open(struct pid_space own, struct error *error);
/* Takes NULL. Waits until all that was disarmed is out. */
void probes_close(struct probes *probes);

/* "uprobe_multi" or "perf events". */
const char *probes_method(const struct probes *probes);

/* Probes an open file in one process: at all of its sites or, with errno set, at none. */
bool probes_arm(struct probes *probes, int32_t pid, struct pid_space space, int file,
                const struct ort_sites *sites, const struct quick_exits *quick,
                struct probe_links *links, struct error *error);
/* Returns at once, and leaves `links` empty. */
void probes_disarm(struct probes *probes, struct probe_links *links);

/* For an edge-triggered epoll. Runs of a known session do not wake it. */
int probes_descriptor(const struct probes *probes);

/* Positions in the ring: of the first record that is not released, and after the last. */
uint64_t probes_start(const struct probes *probes);
uint64_t probes_end(const struct probes *probes);
/* The record at `*position`, which is moved past it; NULL at `end` or if it is not yet whole. */
const struct probe_record *probes_next(const struct probes *probes, uint64_t *position,
                                       uint64_t end);
void probes_release(struct probes *probes, uint64_t position);

/* Since it was opened. */
struct probe_losses probes_losses(const struct probes *probes);
