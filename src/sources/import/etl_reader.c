#include "sources/import/etl_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sources/import/etl_index.h"

/* A merged trace has events from outside the times in its header, such as the rundown. */
#define TIME_SLACK_NS (600 * NS_PER_S)

struct open_buffer {
    struct etl_record record; /* its next event */
    int64_t offset;
    size_t at, size;
    uint16_t cpu;
    bool is_cut;
    uint8_t bytes[];
};

struct etl_reader {
    struct etl_index index;
    struct etl_trace trace;
    struct etl_clock clock;
    int64_t latest_ns;                /* that a sound time stamp can give */
    ARRAY(struct open_buffer *) heap; /* by their next events */
    size_t open_bytes;
    struct buffer stored;
    int64_t damaged_buffers, untimely_events;
};

bool etl_reader_recognises(const uint8_t *head, size_t size)
{
    struct etl_buffer buffer;
    uint8_t first[8];
    if (!etl_read_buffer(head, size, &buffer) ||
        etl_unpack(&buffer, head, size, first, sizeof first) < sizeof first)
        return false;
    /* A system header of either width, with group and opcode 0. */
    return (first[2] == 1 || first[2] == 2) && first[3] == 0xC0 && !first[6] && !first[7];
}

/* NULL if its bytes cannot be trusted, or on failure. */
static struct open_buffer *load(struct etl_reader *reader, const struct etl_place *place)
{
    const struct etl_buffer *buffer = &place->buffer;
    size_t wanted =
        buffer->is_compressed ? buffer->stored_size : ETL_BUFFER_HEADER_SIZE + buffer->event_bytes;
    uint8_t *stored = buffer_reserve(&reader->stored, wanted);
    struct open_buffer *open = stored ? memory_allocate(sizeof *open + buffer->event_bytes) : NULL;
    if (!open) {
        etl_index_run_out_of_memory(&reader->index);
        return NULL;
    }
    size_t got = etl_index_read(&reader->index, place->offset, stored, wanted);
    *open =
        (struct open_buffer){.offset = place->offset, .cpu = buffer->cpu, .is_cut = got < wanted};
    if (got >= ETL_BUFFER_HEADER_SIZE)
        open->size = etl_unpack(buffer, stored, got, open->bytes, buffer->event_bytes);
    if (open->size == buffer->event_bytes || open->is_cut)
        return open;
    reader->damaged_buffers++;
    free(open);
    return NULL;
}

/* False when the buffer has no more events. */
static bool read_next(struct etl_reader *reader, struct open_buffer *open)
{
    struct etl_record *record = &open->record;
    while (open->at < open->size) {
        int64_t previous_ticks = open->at ? record->ticks : reader->trace.start_ticks;
        enum etl_status status =
            etl_read_record(open->bytes + open->at, open->size - open->at, record);
        if (status != ETL_RECORD) {
            reader->damaged_buffers += status == ETL_DAMAGED && !open->is_cut;
            return false;
        }
        open->at += record->size;
        if (record->ticks == ETL_NO_TICKS)
            record->ticks = previous_ticks;
        record->event.cpu = open->cpu;
        record->event.time_ns = etl_clock_ns(&reader->clock, record->ticks);
        if (record->event.time_ns >= ETL_START_NS - TIME_SLACK_NS &&
            record->event.time_ns <= reader->latest_ns)
            return true;
        reader->untimely_events++;
        record->ticks = previous_ticks;
    }
    return false;
}

static bool comes_before(const struct open_buffer *a, const struct open_buffer *b)
{
    if (a->record.ticks != b->record.ticks)
        return a->record.ticks < b->record.ticks;
    return a->offset < b->offset;
}

static void open_buffer(struct etl_reader *reader, const struct etl_place *place)
{
    if (reader->open_bytes + place->buffer.event_bytes > ETL_MAX_OPEN_BYTES) {
        reader->index.failed = true;
        error_set(&reader->index.error,
                  "cannot import %s: more than %d MiB of its buffers overlap in time",
                  reader->index.input->path, (int)(ETL_MAX_OPEN_BYTES >> 20));
        return;
    }
    struct open_buffer *open = load(reader, place);
    if (!open || !read_next(reader, open) ||
        !(ARRAY_PUSH(reader->heap, open) || etl_index_run_out_of_memory(&reader->index))) {
        free(open);
        return;
    }
    reader->open_bytes += open->size;
    struct open_buffer **heap = reader->heap.items;
    size_t at = reader->heap.count - 1;
    for (; at > 0 && comes_before(open, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = open;
}

const struct etw_event *etl_reader_peek(struct etl_reader *reader)
{
    for (const struct etl_place *place; (place = etl_index_peek(&reader->index));) {
        if (reader->heap.count && place->first_ticks >= reader->heap.items[0]->record.ticks)
            break;
        reader->index.next++;
        open_buffer(reader, place);
    }
    return reader->heap.count && !reader->index.failed ? &reader->heap.items[0]->record.event
                                                       : NULL;
}

void etl_reader_step(struct etl_reader *reader)
{
    struct open_buffer **heap = reader->heap.items, *moving = heap[0];
    if (!read_next(reader, moving)) {
        reader->open_bytes -= moving->size;
        free(moving);
        if (!--reader->heap.count)
            return;
        moving = heap[reader->heap.count];
    }
    size_t at = 0;
    for (size_t child = 1; child < reader->heap.count; child = 2 * at + 1) {
        child += child + 1 < reader->heap.count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], moving))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moving;
}

static bool read_header(struct etl_reader *reader, struct error *error)
{
    uint8_t head[ETL_BUFFER_HEADER_SIZE];
    struct etl_place place = {0};
    struct etl_record record;
    size_t size = etl_index_read(&reader->index, 0, head, sizeof head);
    struct open_buffer *first =
        etl_read_buffer(head, size, &place.buffer) ? load(reader, &place) : NULL;
    bool is_cut = first && first->is_cut;
    bool is_read = first && etl_read_record(first->bytes, first->size, &record) == ETL_RECORD &&
                   etl_read_trace(&record, &reader->trace);
    free(first);
    return etl_reader_is_sound(reader, error) &&
           (is_read || error_set(error, "cannot import %s: the trace's header is %s",
                                 reader->index.input->path,
                                 is_cut ? "cut short" : "damaged, or names no known clock"));
}

struct etl_reader *etl_reader_open(const struct import_input *input, struct error *error)
{
    struct etl_reader *reader = memory_zeroed(1, sizeof *reader);
    if (!reader) {
        error_no_memory(error);
        return NULL;
    }
    reader->index.input = input;
    if (fseeko(input->stream, 0, SEEK_END) == 0)
        reader->index.file_size = ftello(input->stream);
    if (!read_header(reader, error)) {
        etl_reader_close(reader);
        return NULL;
    }
    const struct etl_trace *trace = &reader->trace;
    reader->clock = (struct etl_clock){trace->ticks_per_s, trace->start_ticks, ETL_START_NS};
    bool has_length = trace->start_wall_ns && trace->end_wall_ns >= trace->start_wall_ns;
    int64_t length_ns = has_length ? trace->end_wall_ns - trace->start_wall_ns
                                   : NS_PER_S * 3600 * ETL_LONGEST_HOURS;
    reader->latest_ns = ETL_START_NS + length_ns + TIME_SLACK_NS;
    return reader;
}

const struct etl_trace *etl_reader_trace(const struct etl_reader *reader)
{
    return &reader->trace;
}

bool etl_reader_is_sound(const struct etl_reader *reader, struct error *error)
{
    return !reader->index.failed || error_set(error, "%s", reader->index.error.text);
}

void etl_reader_describe_damage(const struct etl_reader *reader, char *out, size_t capacity)
{
    const struct etl_trace *trace = &reader->trace;
    const struct etl_scan *scan = &reader->index.scan;
    const struct {
        int64_t count;
        bool is_shown;
        const char *words;
    } faults[] = {
        {scan->is_cut, false, "it is cut short inside a buffer"},
        {!trace->end_wall_ns, false, "it was never stopped, so its end is missing"},
        {trace->is_circular ? 0 : trace->buffers_written - scan->buffers, true, "missing buffers"},
        {reader->damaged_buffers, true, "damaged buffers"},
        {scan->skipped_bytes, true, "unreadable bytes"},
        {reader->untimely_events, true, "events with impossible times"},
    };
    *out = '\0';
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        char count[32] = "";
        if (faults[i].count <= 0)
            continue;
        if (faults[i].is_shown)
            snprintf(count, sizeof count, ": %" PRId64, faults[i].count);
        size_t length = strlen(out);
        snprintf(out + length, capacity - length, "%s%s%s", length ? "; " : "", faults[i].words,
                 count);
    }
}

void etl_reader_close(struct etl_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->heap.count; i++)
        free(reader->heap.items[i]);
    free((void *)reader->heap.items);
    free(reader->index.window.items);
    buffer_free(&reader->stored);
    free(reader);
}
