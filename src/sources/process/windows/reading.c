/* A process's counters. The thread source has just read its CPU time and its threads. */
#include "sources/process/reading.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/windows/cpu_time.h"
#include "sources/process/windows/native.h"
#include "sources/process/windows/tree.h"

/* A thread takes a call or two to read, so up to 32 are read at 100 Hz, and more are read slower.
 * Where a trace gives their times, only their number is wanted. */
#define PERIOD_FOR_EACH_THREAD_NS (10 * NS_PER_MS / 32)
#define TRACED_PERIOD_NS (100 * NS_PER_MS)
#define SLOWEST_PERIOD_NS NS_PER_S

const char process_reader_name[] = "process counters";

struct process_reader {
    struct process_tree *tree;
    struct member *member;
    unsigned left_out;
    int64_t page_faults;
    bool gave_last;
};

struct process_reader *process_reader_open(const struct source_context *context, int32_t pid)
{
    struct process_tree *tree = context->process_tree;
    struct member *member = tree ? map_get(&tree->members, (uint64_t)pid) : NULL;
    struct process_reader *reader = member ? malloc(sizeof *reader) : NULL;
    if (reader)
        *reader = (struct process_reader){
            .tree = tree, .member = member, .left_out = context->options.process_left_out};
    else if (member)
        tree_release(tree, member);
    return reader;
}

static void read_memory(struct process_reader *reader, int64_t *values)
{
    struct native_memory memory = {0};
    if (native_memory(reader->member->handle, &memory) && reader->tree->can[CAN_FAULTS]) {
        /* The difference holds across a wrap of the 32-bit counter. A fall is left out. */
        int32_t more = (int32_t)(memory.page_faults - (uint32_t)reader->page_faults);
        values[METRIC_PAGE_FAULTS] = reader->page_faults += max_i64(0, more);
    }
    /* What is left while a process is torn down is not its size. */
    bool known =
        memory.virtual_bytes > 0 && reader->tree->can[CAN_MEMORY] && !reader->member->has_ended;
    values[METRIC_RSS] = known ? memory.working_set_bytes : UNKNOWN;
    values[METRIC_PRIVATE_BYTES] = known ? memory.private_bytes : UNKNOWN;
    values[METRIC_VMS] = known ? memory.virtual_bytes : UNKNOWN;
}

static void read_details(const struct process_reader *reader, struct process_reading *reading)
{
    const struct member *member = reader->member;
    const bool *can = reader->tree->can;
    int64_t *values = reading->values;
    IO_COUNTERS io;
    if (can[CAN_IO] && !(reader->left_out & PROCESS_FIGURE_IO) &&
        GetProcessIoCounters(member->handle, &io)) {
        values[METRIC_IO_READ] = (int64_t)io.ReadTransferCount;
        values[METRIC_IO_WRITE] = (int64_t)io.WriteTransferCount;
    }
    bool wants_handles = can[CAN_HANDLES] && !(reader->left_out & PROCESS_FIGURE_HANDLES);
    values[METRIC_HANDLES] =
        wants_handles && !member->has_ended ? native_handle_count(member->handle) : UNKNOWN;
    values[METRIC_THREADS] =
        member->threads.alive && !member->has_ended ? member->threads.alive : UNKNOWN;
    reading->parent_pid = member->parent_pid;
    text_copy(reading->name, sizeof reading->name, member->name);
}

enum process_life process_reader_read(struct process_reader *reader, enum reading_parts parts,
                                      struct process_reading *reading)
{
    const struct member *member = reader->member;
    if (reader->gave_last)
        return PROCESS_GONE;
    if (!(reader->left_out & PROCESS_FIGURE_MEMORY))
        read_memory(reader, reading->values);
    if ((parts & READ_DETAILS) || member->has_ended)
        read_details(reader, reading);
    reading->values[METRIC_CPU_TIME] = member->cpu_ns;
    /* No parent inherits a child's counters here, so the target stands in for those never read. */
    if (member->pid == reader->tree->target_pid)
        memcpy(reading->inherited, reader->tree->ledger.unseen.values, sizeof reading->inherited);
    reader->gave_last = member->has_ended;
    return member->has_ended ? PROCESS_ZOMBIE : PROCESS_ALIVE;
}

void process_reader_close(struct process_reader *reader)
{
    if (reader)
        tree_release(reader->tree, reader->member);
    free(reader);
}

void process_reader_probe(const struct probe_sink *sink)
{
    bool can[ABILITIES];
    abilities_test(can);
    for (enum ability ability = 0; ability < ABILITIES; ability++) {
        struct probe_result result = ability_describe(ability, can[ability]);
        sink->report(sink->context, &result);
    }
}

int64_t process_reader_cpu_step_ns(void)
{
    return windows_cycle_kind() == CYCLES_STEADY ? 0 : windows_clock_step_ns();
}

int64_t process_reader_details_period_ns(const struct source_context *context, int64_t threads)
{
    int64_t period_ns = min_i64(threads * PERIOD_FOR_EACH_THREAD_NS, SLOWEST_PERIOD_NS);
    return max_i64(period_ns, context->has_switches ? TRACED_PERIOD_NS : 0);
}
