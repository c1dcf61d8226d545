/* Makes a recording from another tool's file, through the same join as a live run. */
#pragma once

#include "sources/import/importer.h"

struct import;

/* Looks the file through, and outputs nothing yet. `input` must outlive it. NULL on failure. */
struct import *import_open(const struct import_input *input, recorder_output *output,
                           void *output_context, struct error *error);
const struct import_facts *import_facts(const struct import *import);
/* Outputs the whole recording. If the output refuses a chunk it stops, and leaves `error` alone. */
bool import_run(struct import *import, struct error *error);
/* Takes NULL too. */
void import_close(struct import *import);
