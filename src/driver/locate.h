/* Finds an ONNX Runtime library, without loading it. */
#pragma once

#include "driver/job.h"

/* `chosen` is a file, a folder or NULL. `path` is "" when only the system is left to ask. False if
 * the user's choice holds none. */
bool locate_runtime(const char *chosen, char path[JOB_PATH_BYTES], struct error *error);
