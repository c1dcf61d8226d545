#include "sources/uprobes/linux/session_facts.h"

#include <string.h>
#include <sys/uio.h>

/* Pieces pile up only while the events that they belong to are being dropped. */
#define COPIED_MAX ((size_t)512 * 1024)

static size_t stored_size(const struct probe_record *record)
{
    return sizeof *record + (record->memory.size + 7) / 8 * 8;
}

void copied_add(struct buffer *copied, const struct probe_record *record)
{
    if (copied->size > COPIED_MAX)
        buffer_clear(copied);
    if (record->memory.size)
        buffer_add(copied, record, stored_size(record));
}

/* The last of that kind, and for memory the last that holds `address`. */
static const struct probe_record *find(const struct buffer *copied, enum probe_kind kind,
                                       uint64_t address)
{
    const struct probe_record *found = NULL;
    for (size_t at = 0; at < copied->size;) {
        const struct probe_record *record = (const struct probe_record *)(copied->bytes + at);
        if (record->kind == kind &&
            (kind == PROBE_MESSAGE || address - record->memory.address < record->memory.size))
            found = record;
        at += stored_size(record);
    }
    return found;
}

const char *copied_message(const struct buffer *copied)
{
    const struct probe_record *record = find(copied, PROBE_MESSAGE, 0);
    return record ? (const char *)(record + 1) : NULL;
}

/* An object may be asked for past its copied start; the rest is then zeros, which are no member. */
static bool read_copy(void *copied, uint64_t address, void *out, size_t size)
{
    memset(out, 0, size);
    for (size_t done = 0; done < size;) {
        const struct probe_record *piece = find(copied, PROBE_MEMORY, address + done);
        if (!piece)
            return done > 0;
        size_t offset = address + done - piece->memory.address;
        size_t part =
            (size_t)min_i64((int64_t)(size - done), (int64_t)(piece->memory.size - offset));
        memcpy((char *)out + done, (const char *)(piece + 1) + offset, part);
        done += part;
    }
    return true;
}

static void add_facts(struct ort_session_facts *facts, const struct ort_session_facts *found)
{
    if (!facts->path[0])
        memcpy(facts->path, found->path, sizeof facts->path);
    if (!facts->name[0])
        memcpy(facts->name, found->name, sizeof facts->name);
    if (found->providers[0]) /* Initialize adds to them */
        memcpy(facts->providers, found->providers, sizeof facts->providers);
    facts->intra_op_threads = max_i64(facts->intra_op_threads, found->intra_op_threads);
}

void session_facts_from_copy(const struct buffer *copied, const struct ort_sites *sites,
                             uint64_t session, struct ort_session_facts *facts)
{
    struct buffer view = *copied;
    struct ort_session_facts found;
    ort_session_read(sites, &(struct memory_reader){read_copy, &view}, session, &found);
    add_facts(facts, &found);
}

static bool read_process(void *pid, uint64_t address, void *out, size_t size)
{
    struct iovec here = {out, size}, there = {.iov_len = size};
    memcpy((void *)&there.iov_base, &address, sizeof there.iov_base);
    return process_vm_readv(*(int32_t *)pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool ends_later(const struct traced *process, const struct probes *probes, uint64_t position,
                       uint64_t session)
{
    uint64_t end = probes_end(probes);
    for (const struct probe_record *record; (record = probes_next(probes, &position, end));)
        if ((record->kind == PROBE_DESTROY || record->kind == PROBE_CONSTRUCT) &&
            record->pid == process->inner_pid && record->entry.session == session)
            return true;
    return false;
}

void session_facts_from_process(const struct traced *process, const struct probes *probes,
                                uint64_t position, const struct ort_sites *sites, uint64_t session,
                                struct ort_session_facts *facts)
{
    struct ort_session_facts live;
    int32_t pid = process->pid;
    ort_session_read(sites, &(struct memory_reader){read_process, &pid}, session, &live);
    if (!ends_later(process, probes, position, session))
        add_facts(facts, &live);
}
