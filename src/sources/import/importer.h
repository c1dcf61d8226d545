/* An importer reads another tool's file, and gives what a live run's sources would have given. */
#pragma once

#include <stdio.h>

#include "sources/source.h"

/* A file's format is told from this many of its first bytes. */
#define IMPORT_HEAD_SIZE 512

struct import_input {
    FILE *stream; /* the caller's; it can seek */
    const char *path;
    const char *process; /* a pid or a name, as --process gave it; or NULL */
};

/* Its text lasts until the importer is closed. */
struct import_facts {
    struct recording_definition recording; /* all but the version */
    int64_t end_ns;                        /* it may grow during `read`, while anything is left */
    int64_t start_wall_ns;
    int64_t events;
    const char *covers, *damage; /* as in struct trace_definition */
    const char *repaired;        /* what was invalid but could be read; or "" or NULL */
};

struct importer {
    bool (*recognises)(const uint8_t *head, size_t size);
    /* Looks the file through and fills in `facts` and the context's settings, but records nothing.
     * Returns its state, or NULL. */
    void *(*open)(const struct import_input *input, struct source_context *context,
                  struct import_facts *facts, struct error *error);
    /* Gives what happened up to `until_ns`, or the next part of it if that is much, and returns
     * how far it came. `*done` says that nothing is left until then. UNKNOWN on failure. */
    int64_t (*read)(void *state, int64_t until_ns, bool *done, struct error *error);
    /* Records what it still holds. */
    void (*finish)(void *state);
    void (*close)(void *state);
};

extern const struct importer etl_importer, profile_importer;

/* The importer for the file's content; or NULL, with what the file is instead in `error`. */
const struct importer *importer_for(const struct import_input *input, struct error *error);
