#include "server/snapshot_store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/state.h"
#include "os/thread.h"

/* A 0 stands for any digit. The kind of cause and an extension follow. */
#define NAME_PATTERN "inferspy-00000000T000000-000Z-"
#define RECORDING ".ispy"
#define UNFINISHED ".ispy.part"

static const char *const profile_extensions[] = {
    [PROFILE_PERFETTO] = ".pftrace",
    [PROFILE_SPEEDSCOPE] = ".speedscope.json",
    [PROFILE_FLAMEGRAPH] = ".svg",
    [PROFILE_FOLDED] = ".folded",
};

struct snapshot_store {
    char folder[OS_PATH_BYTES];
    int64_t quota_bytes;
    struct os_mutex *lock; /* held from making room to filling it, and guards what follows */
    ARRAY(struct snapshot_file *) in_use;
    int64_t named_ms;
};

struct listed {
    char name[SNAPSHOT_NAME_BYTES];
    int64_t size;
};

struct listing {
    const struct snapshot_store *store;
    ARRAY(struct listed) files; /* those that may go */
    int64_t size, size_in_use;
    bool failed;
};

static bool is_our_name(const char *name)
{
    static const char *const kinds[] = {"manual", "latency", "memory", "exit"};
    for (const char *wanted = NAME_PATTERN; *wanted; wanted++, name++)
        if (*wanted == '0' ? *name < '0' || *name > '9' : *name != *wanted)
            return false;
    const char *extension = "";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_starts_with(name, kinds[i]))
            extension = name + strlen(kinds[i]);
    for (size_t i = 0; i < COUNT_OF(profile_extensions); i++)
        if (strcmp(extension, profile_extensions[i]) == 0)
            return true;
    return strcmp(extension, RECORDING) == 0 || strcmp(extension, UNFINISHED) == 0;
}

static void write_path(char path[SNAPSHOT_PATH_BYTES], const struct snapshot_store *store,
                       const char *name, const char *extension)
{
    /* A real path on Windows takes no forward slash. */
    char slash = text_starts_with(store->folder, "\\\\") ? '\\' : '/';
    snprintf(path, SNAPSHOT_PATH_BYTES, "%s%c%.79s%.32s", store->folder, slash, name, extension);
}

static void list_entry(void *context, const char *name)
{
    struct listing *listing = context;
    const struct snapshot_store *store = listing->store;
    if (!is_our_name(name))
        return;
    char path[SNAPSHOT_PATH_BYTES];
    write_path(path, store, name, "");
    struct listed file = {.size = os_state_file_size(path)};
    if (file.size == UNKNOWN)
        return;
    for (size_t i = 0; i < store->in_use.count; i++) {
        const struct snapshot_file *busy = store->in_use.items[i];
        if (text_starts_with(name, busy->stem)) {
            /* Windows may give an old size for a file that is open. */
            listing->size_in_use += strstr(name, RECORDING) ? busy->size : file.size;
            return;
        }
    }
    text_copy(file.name, sizeof file.name, name);
    listing->size += file.size;
    listing->failed |= !ARRAY_PUSH(listing->files, file);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

/* The folder is listed each time, since its owner may take files away at any moment. */
static bool make_room(const struct snapshot_store *store, int64_t wanted, struct error *error)
{
    struct listing listing = {.store = store};
    os_folder_each(store->folder, list_entry, &listing);
    int64_t allowed = store->quota_bytes - listing.size_in_use - wanted;
    if (listing.size > allowed && listing.files.count)
        qsort(listing.files.items, listing.files.count, sizeof(struct listed), by_name);
    const char *latest = "";
    /* Nothing is deleted in vain, and a profile goes with its recording. */
    for (size_t i = 0; allowed >= 0 && i < listing.files.count; i++) {
        const struct listed *file = &listing.files.items[i];
        if (listing.size <= allowed && strncmp(file->name, latest, strlen(NAME_PATTERN)) != 0)
            break;
        char path[SNAPSHOT_PATH_BYTES];
        write_path(path, store, latest = file->name, "");
        os_file_remove(path);
        listing.size -= os_state_file_size(path) == UNKNOWN ? file->size : 0;
    }
    free(listing.files.items);
    if (listing.failed)
        return error_no_memory(error);
    return listing.size <= allowed ||
           error_set(error, "it does not fit in the quota of %s: raise snapshots.quota_mb",
                     format_bytes((double)store->quota_bytes).text);
}

struct snapshot_store *snapshot_store_create(const char *folder, int64_t quota_bytes)
{
    struct snapshot_store *store = calloc(1, sizeof *store);
    if (!store || !(store->lock = os_mutex_create())) {
        free(store);
        return NULL;
    }
    if (!os_real_path(NULL, folder, store->folder))
        snprintf(store->folder, sizeof store->folder, "%s", folder);
    store->quota_bytes = quota_bytes;
    return store;
}

void snapshot_store_destroy(struct snapshot_store *store)
{
    if (!store)
        return;
    os_mutex_destroy(store->lock);
    free((void *)store->in_use.items);
    free(store);
}

bool snapshot_store_check(struct snapshot_store *store, struct error *error)
{
    struct snapshot_file file;
    if (!snapshot_file_create(store, "manual", &file, error))
        return false;
    snapshot_file_release(store, &file);
    return true;
}

/* Names sort by age, and no two are alike. */
static void name_file(struct snapshot_store *store, const char *kind, struct snapshot_file *file)
{
    store->named_ms = max_i64(store->named_ms + 1, os_wall_clock_ns() / NS_PER_MS);
    struct os_date date = {0};
    os_date_of(store->named_ms * NS_PER_MS, &date);
    snprintf(file->stem, sizeof file->stem, "inferspy-%04u%02u%02uT%02u%02u%02u-%03dZ-%.16s",
             (unsigned)date.year % 10000, (unsigned)date.month % 100, (unsigned)date.day % 100,
             (unsigned)date.hour % 100, (unsigned)date.minute % 100, (unsigned)date.second % 100,
             (int)(store->named_ms % 1000), kind);
    write_path(file->path, store, file->stem, UNFINISHED);
}

bool snapshot_file_create(struct snapshot_store *store, const char *kind,
                          struct snapshot_file *file, struct error *error)
{
    *file = (struct snapshot_file){0};
    if (!os_state_make_folder(store->folder, error))
        return false;
    os_mutex_lock(store->lock);
    name_file(store, kind, file);
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    if (!ARRAY_PUSH(store->in_use, file))
        error_no_memory(error);
    else if (!(file->stream = os_file_create(file->path, false, error)))
        store->in_use.count--;
    os_mutex_unlock(store->lock);
    return file->stream != NULL;
}

bool snapshot_file_append(struct snapshot_store *store, struct snapshot_file *file,
                          const void *bytes, size_t size, struct error *error)
{
    os_mutex_lock(store->lock);
    bool written = make_room(store, (int64_t)size, error) &&
                   ((fwrite(bytes, 1, size, file->stream) == size && fflush(file->stream) == 0) ||
                    error_set(error, "cannot write %s: %s", file->path, strerror(errno)));
    file->size += written ? (int64_t)size : 0;
    os_mutex_unlock(store->lock);
    return written;
}

bool snapshot_file_finish(struct snapshot_file *file, struct error *error)
{
    char path[SNAPSHOT_PATH_BYTES];
    memcpy(path, file->path, sizeof path);
    *strrchr(path, '.') = '\0';
    bool closed = os_file_close(file->stream, file->path, error);
    file->stream = NULL;
    if (!closed)
        return false;
    if (!os_file_move(file->path, path))
        return error_set(error, "cannot rename %s: it was removed, or its name is taken",
                         file->path);
    memcpy(file->path, path, sizeof path);
    return true;
}

bool snapshot_file_add_profile(struct snapshot_store *store, struct snapshot_file *file,
                               enum profile_format format, int64_t from_ns, struct error *error)
{
    write_path(file->profile_path, store, file->stem, profile_extensions[format]);
    const struct profile_options options = {.recording = file->path,
                                            .output = file->profile_path,
                                            .format = format,
                                            .filter.from_ns = from_ns};
    struct losses losses;
    os_mutex_lock(store->lock);
    bool exported = export_profile(&options, &losses, error);
    bool fits = exported && make_room(store, 0, error);
    if (exported && !fits)
        os_file_remove(file->profile_path);
    os_mutex_unlock(store->lock);
    if (!fits)
        file->profile_path[0] = '\0';
    return fits;
}

void snapshot_file_release(struct snapshot_store *store, struct snapshot_file *file)
{
    /* What was written before a failure can still be read, and stays under its unfinished name. */
    if (file->stream)
        os_file_close(file->stream, file->path, NULL);
    file->stream = NULL;
    if (!file->size)
        os_file_remove(file->path);
    os_mutex_lock(store->lock);
    for (size_t i = 0; i < store->in_use.count; i++)
        if (store->in_use.items[i] == file)
            ARRAY_SWAP_REMOVE(store->in_use, i);
    os_mutex_unlock(store->lock);
}
