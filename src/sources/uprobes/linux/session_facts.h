/* Learns a session's model, from the process's memory or from what the probe copied of it. */
#pragma once

#include "formats/ort_memory.h"
#include "sources/uprobes/linux/traced.h"

/* Keeps a PROBE_MEMORY or PROBE_MESSAGE record, for the functions below. */
void copied_add(struct buffer *copied, const struct probe_record *record);
/* The last message among them, or NULL. */
const char *copied_message(const struct buffer *copied);

/* Adds to `facts`. */
void session_facts_from_copy(const struct buffer *copied, const struct ort_sites *sites,
                             uint64_t session, struct ort_session_facts *facts);

/* Improves `facts` from the session itself, unless the ring shows, after `position`, that it may
 * have been gone by the time that it was read. */
void session_facts_from_process(const struct traced *process, const struct probes *probes,
                                uint64_t position, const struct ort_sites *sites, uint64_t session,
                                struct ort_session_facts *facts);
