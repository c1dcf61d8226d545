/* A live ETW session: ONNX Runtime's events, the kernel's, and any provider's on request. */
#pragma once

#include "sources/source.h"

#define ETW_DEFAULT_BUFFER_MB 64
#define ETW_MAX_BUFFER_MB 4096

/* On Windows only. */
extern const struct source etw_source;

/* Checks the form of a list for source_options.etw, on any OS. */
bool etw_options_check(const char *list, struct error *error);
