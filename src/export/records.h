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
};

/* The output is created only once there is something to write, and is removed after a failure. */
bool export_records(const struct export_options *options, struct losses *losses,
                    struct error *error);
