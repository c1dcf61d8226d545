/* Streams a recording's samples, spans and notes to a file, for other tools. */
#pragma once

#include "export/rows.h"
#include "timeline/decoder.h"

struct export_options {
    const char *recording;
    const char *output; /* NULL for standard output, which is then closed */
    bool overwrite;
    enum row_format format;
    int64_t from_ns, to_ns; /* from the recording's start; a to_ns of 0 is its end */
    row_taker *take_row;    /* if not NULL, it gets the rows and nothing is written */
    void *taker;
};

/* The output is created only once there is something to write, and is removed after a failure. */
bool export_records(const struct export_options *options, struct losses *losses,
                    struct error *error);

/* The same lines of JSON, added to a buffer as the caller decodes chunks. */
struct exporter;

/* NULL when out of memory. */
struct exporter *exporter_create(struct buffer *out, int64_t from_ns, int64_t to_ns);
struct consumer exporter_consumer(struct exporter *exporter);
/* Before the first line: while it is held, records only tell it what is alive. */
void exporter_hold(struct exporter *exporter, bool is_held);
/* Otherwise there has been no line, and `error` says why. */
bool exporter_has_reached_range(const struct exporter *exporter, struct error *error);
/* Takes NULL. */
void exporter_destroy(struct exporter *exporter);
