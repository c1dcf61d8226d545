/* Streams an .etl file's events in time order, holding about one buffer for each CPU. */
#pragma once

#include "formats/etl.h"
#include "sources/import/importer.h"

/* Of the buffers whose times overlap. */
#define ETL_MAX_OPEN_BYTES ((size_t)1 << 30)
/* Where the trace's start is put on the timeline, which leaves room for what came before it. */
#define ETL_START_NS (3600 * NS_PER_S)
#define ETL_LONGEST_HOURS 24

struct etl_reader;

/* True if the bytes begin with a buffer whose first event is a trace's header. */
bool etl_reader_recognises(const uint8_t *head, size_t size);

/* `input` must outlive it. NULL on failure. */
struct etl_reader *etl_reader_open(const struct import_input *input, struct error *error);
const struct etl_trace *etl_reader_trace(const struct etl_reader *reader);

/* The next event, which stays the next, and valid, until etl_reader_step(). Where a buffer's own
 * events are out of order, so are these. NULL at the end, and after a failure. */
const struct etw_event *etl_reader_peek(struct etl_reader *reader);
void etl_reader_step(struct etl_reader *reader);

/* False if reading has failed. Damage is no failure. */
bool etl_reader_is_sound(const struct etl_reader *reader, struct error *error);
/* Once all is read: what was not whole, in words, or "". */
void etl_reader_describe_damage(const struct etl_reader *reader, char *out, size_t capacity);

/* Takes NULL too. */
void etl_reader_close(struct etl_reader *reader);
