/* What the hook's Linux files share. */
#pragma once

#include <link.h>

#include "hook/platform.h"

#define EXPORTED __attribute__((visibility("default")))

/* A loaded program or library. */
struct image {
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t segment_count;
};

/* Visits them in the loader's order, until `visit` returns true. Returns whether it did. */
bool images_visit(bool (*visit)(const struct image *image, void *context), void *context);
bool image_containing(uintptr_t address, struct image *image);
/* The entry for a function or variable that this very image exports, or NULL. */
ElfW(Sym) * image_symbol(const struct image *image, const char *name);
/* Has the image's own calls to a function of another go to `value`. */
void image_patch_import(const struct image *image, const char *name, uintptr_t value);
/* The address of the first export of that name in the images after the hook, or 0. */
uintptr_t images_next_symbol(const char *name);

/* True if a collector is named in the environment. The first such answer is kept. */
bool handover_is_invited(void);

/* Copies what `run --operators` asks for out of the environment. */
void profile_files_read_order(void);

/* Has the hook told of forks. */
void threads_watch_forks(void);
/* Has the hook told of the threads that an image starts, where it was not preloaded. */
void threads_watch_image(const struct image *image);
/* False under another C library. */
bool threads_can_watch_forks(void);
