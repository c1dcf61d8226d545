/* The fuzz targets, and what they share. README.md gives the form of each one's input. */
#pragma once

#include <stdio.h>

#include "base/common.h"

/* Each is true if the input was taken as sound, and aborts if a promise is broken. */
bool fuzz_configuration(const uint8_t *bytes, size_t size);
bool fuzz_elf(const uint8_t *bytes, size_t size);
bool fuzz_etl(const uint8_t *bytes, size_t size);
bool fuzz_fdinfo(const uint8_t *bytes, size_t size);
bool fuzz_http(const uint8_t *bytes, size_t size);
bool fuzz_ort_profile(const uint8_t *bytes, size_t size);
bool fuzz_recording(const uint8_t *bytes, size_t size);
bool fuzz_tracelogging(const uint8_t *bytes, size_t size);
bool fuzz_trades(const uint8_t *bytes, size_t size);

#define FUZZ_PATH_BYTES 4096

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* In a folder of this process's own, which is removed at exit. */
void fuzz_path(char path[FUZZ_PATH_BYTES], const char *name);
/* Makes these bytes that folder's one input file, and gives its path. */
const char *fuzz_file(const void *bytes, size_t size);
/* Throws away what is written to it. */
FILE *fuzz_sink(void);
/* A block of its own, so that a sanitizer sees a read past it; with a NUL added if `is_text`. */
void *fuzz_copy(const void *bytes, size_t size, bool is_text);
void fuzz_require_json(const uint8_t *bytes, size_t size);
/* Writes a recording's report, as text and as JSON. False if it is refused. */
bool fuzz_report(const char *path, bool by_session);
