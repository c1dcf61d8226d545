/* Where a live recording goes: to the analysis for the report, and to a file if one is wanted. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"

struct capture;

enum capture_report {
    CAPTURE_FULL,
    CAPTURE_STACKS, /* the hottest functions alone */
    CAPTURE_SILENT, /* only which stacks are missing, on standard error */
};

/* `path` may be NULL. */
struct capture *capture_open(const char *path, bool overwrite, struct error *error);
/* Chooses what capture_finish() prints. */
void capture_choose_report(struct capture *capture, enum capture_report report);
/* Until this says that the recording has begun, a file that it overwrites can still be put back. */
void capture_commit(struct capture *capture);
/* A spool_output, whose context is the capture. */
void capture_chunk(void *capture, const uint8_t *chunk, size_t size);
/* May be called while chunks arrive. */
void capture_status(struct capture *capture, struct analysis_status *status);
void capture_live_view(struct capture *capture, struct live_view *view);

/* Both free `capture`. The first prints the report, and any failure; it is false after one. The
 * second undoes capture_open(), and takes NULL. */
bool capture_finish(struct capture *capture, FILE *report);
void capture_discard(struct capture *capture);
