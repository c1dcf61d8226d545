#include "driver/job.h"

#include <string.h>

#include "os/file.h"

bool job_pairs_add(struct job_pairs *pairs, const char *option, const char *text, size_t size,
                   bool needs_name, struct error *error)
{
    if (pairs->count == JOB_MAX_PAIRS)
        return error_set(error, "%s takes at most %d values", option, JOB_MAX_PAIRS);
    struct job_pair *pair = &pairs->items[pairs->count];
    const char *equals = memchr(text, '=', size), *value = equals ? equals + 1 : text;
    size_t name_size = equals ? (size_t)(equals - text) : 0;
    size_t value_size = size - (size_t)(value - text);
    if (name_size >= sizeof pair->name || value_size >= sizeof pair->value)
        return error_set(error, "%s takes names of up to %zu bytes, and values of up to %zu",
                         option, sizeof pair->name - 1, sizeof pair->value - 1);
    if (!name_size && (needs_name || equals))
        return error_set(error, "%s takes NAME=VALUE, not '%.*s'", option, (int)size, text);
    *pair = (struct job_pair){0};
    memcpy(pair->name, text, name_size);
    memcpy(pair->value, value, value_size);
    pairs->count++;
    return true;
}

const struct job_pair *job_pairs_find(const struct job_pairs *pairs, const char *name)
{
    for (size_t i = pairs->count; i-- > 0;)
        if (strcmp(pairs->items[i].name, name) == 0)
            return &pairs->items[i];
    return NULL;
}

bool job_file_write(const char *folder, const char *name, const void *bytes, size_t size,
                    struct error *error)
{
    char path[JOB_PATH_BYTES + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = os_file_create(path, true, error);
    if (!file)
        return false;
    fwrite(bytes, 1, size, file);
    return os_file_close(file, path, error);
}

bool job_file_take(const char *folder, const char *name, void *bytes, size_t size,
                   struct error *error)
{
    char path[JOB_PATH_BYTES + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = os_file_open(path, error);
    if (!file)
        return false;
    bool whole = fread(bytes, 1, size, file) == size;
    fclose(file);
    os_file_remove(path);
    return whole || error_set(error, "%s is cut short", path);
}
