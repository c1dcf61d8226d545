/* The folder of saved snapshots, which stays within its quota. It counts and deletes only regular
 * files that bear its own kind of name. Any thread may call these. */
#pragma once

#include <stdio.h>

#include "export/profiles.h"
#include "os/processes.h"

#define SNAPSHOT_NAME_BYTES 80
#define SNAPSHOT_PATH_BYTES (OS_PATH_BYTES + 2 * SNAPSHOT_NAME_BYTES)

struct snapshot_store;

struct snapshot_file {
    char stem[SNAPSHOT_NAME_BYTES]; /* its name up to the extension */
    char path[SNAPSHOT_PATH_BYTES], profile_path[SNAPSHOT_PATH_BYTES];
    int64_t size;
    FILE *stream;
};

/* Touches no file. NULL when out of memory. */
struct snapshot_store *snapshot_store_create(const char *folder, int64_t quota_bytes);
/* Takes NULL. */
void snapshot_store_destroy(struct snapshot_store *store);
/* Makes the folder, and finds out whether it takes a file. */
bool snapshot_store_check(struct snapshot_store *store, struct error *error);

/* Until snapshot_file_release(), which follows every true result, the file is not deleted for
 * another's sake, and `file` must not move. */
bool snapshot_file_create(struct snapshot_store *store, const char *kind,
                          struct snapshot_file *file, struct error *error);
/* Deletes the oldest snapshots first, as far as the quota needs. */
bool snapshot_file_append(struct snapshot_store *store, struct snapshot_file *file,
                          const void *bytes, size_t size, struct error *error);
/* Gives it its final name, which is `path`. */
bool snapshot_file_finish(struct snapshot_file *file, struct error *error);
/* Exports a finished file's stacks to `profile_path`. */
bool snapshot_file_add_profile(struct snapshot_store *store, struct snapshot_file *file,
                               enum profile_format format, int64_t from_ns, struct error *error);
void snapshot_file_release(struct snapshot_store *store, struct snapshot_file *file);
