/* The dashboard with a recording inside it: one file that needs no server. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "base/buffer.h"

/* A browser holds the recording as one string, and V8's end at 512 MiB. */
#define HTML_MAX_RECORDING_BYTES ((size_t)256 << 20)

/* Reads a recording's bytes. The caller frees the buffer, also after a failure. */
bool html_read_recording(const char *path, struct buffer *recording, struct error *error);

/* False when out of memory. Write failures show on `stream`. */
bool html_write(FILE *stream, const struct buffer *recording, const struct summary *summary);
