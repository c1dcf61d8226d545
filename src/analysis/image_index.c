#include "analysis/image_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/sort.h"

#define IMAGES_A_PROCESS 8192
/* How many images may have taken turns at one address within a chunk. */
#define NEIGHBOURS_TRIED 8
#define KERNEL_PID 0

struct placed_image {
    uint64_t base;
    const struct entry *entry;
};

struct process_images {
    uint64_t pid;
    ARRAY(struct placed_image) by_base;
};

/* How many of its images begin at or below `address`. */
static size_t count_up_to(const struct process_images *process, uint64_t address)
{
    return SORTED_COUNT_UP_TO(process->by_base, base, address);
}

static void free_process(struct process_images *process)
{
    free(process->by_base.items);
    free(process);
}

bool image_index_define(struct image_index *index, struct entry *entry)
{
    const struct image_definition *image = &entry->definition->image;
    image_index_retire(index, entry);
    struct process_images *process = map_get(&index->by_pid, (uint64_t)image->pid);
    if (!process) {
        process = calloc(1, sizeof *process);
        if (!process || !map_put(&index->by_pid, (uint64_t)image->pid, process)) {
            free(process);
            return false;
        }
        process->pid = (uint64_t)image->pid;
    }
    size_t count = process->by_base.count, at = count_up_to(process, (uint64_t)image->base);
    if (count == IMAGES_A_PROCESS)
        return true;
    if (!ARRAY_RESERVE(process->by_base, count + 1))
        return false;
    struct placed_image *items = process->by_base.items;
    memmove(items + at + 1, items + at, (count - at) * sizeof *items);
    items[at] = (struct placed_image){(uint64_t)image->base, entry};
    process->by_base.count++;
    entry->user = process;
    return true;
}

void image_index_retire(struct image_index *index, struct entry *entry)
{
    struct process_images *process = entry->user;
    if (!process)
        return;
    entry->user = NULL;
    struct placed_image *items = process->by_base.items;
    size_t at = 0;
    while (items[at].entry != entry)
        at++;
    memmove(items + at, items + at + 1, (--process->by_base.count - at) * sizeof *items);
    if (!process->by_base.count)
        free_process(map_remove(&index->by_pid, process->pid));
}

static const struct image_definition *find_in(const struct process_images *process,
                                              uint64_t address, int64_t time_ns)
{
    size_t at = process ? count_up_to(process, address) : 0;
    for (int tried = 0; at && tried < NEIGHBOURS_TRIED; tried++) {
        const struct placed_image *placed = &process->by_base.items[--at];
        const struct image_definition *image = &placed->entry->definition->image;
        if (image->size > 0 && address - placed->base < (uint64_t)image->size &&
            image->load_ns <= time_ns)
            return image;
    }
    return NULL;
}

const struct image_definition *image_index_find(const struct image_index *index, int64_t pid,
                                                uint64_t address, int64_t time_ns)
{
    const struct image_definition *image =
        find_in(map_get(&index->by_pid, (uint64_t)pid), address, time_ns);
    return image ? image : find_in(map_get(&index->by_pid, KERNEL_PID), address, time_ns);
}

void image_index_free(struct image_index *index)
{
    struct process_images *process;
    MAP_FOR_EACH (process, &index->by_pid)
        free_process(process);
    map_free(&index->by_pid);
}
