/* The export and import tables of a 64-bit Windows program or DLL, as it lies in memory. Places are
 * offsets from its start, and 0 means none. */
#pragma once

#include "base/common.h"

struct pe_image {
    const uint8_t *bytes;
    size_t size;
    uint32_t exports, exports_size, imports;
};

/* False if it is no such image. */
bool pe_open(struct pe_image *image, const void *bytes, size_t size);

/* What this very image exports under a name. One that it forwards to another DLL does not count. */
uint32_t pe_export(const struct pe_image *image, const char *name);

/* The slot in which the loader puts the address of a function that is imported by this name. */
uint32_t pe_import_slot(const struct pe_image *image, const char *name);
/* Gives the slot of every import. Each is 8 bytes inside the image, and aligned. */
void pe_visit_import_slots(const struct pe_image *image,
                           void (*visit)(void *context, uint32_t slot), void *context);

/* The file version, as major << 16 | minor, that an image's resource directory states; or 0. */
uint32_t pe_version_in_resources(const uint8_t *resources, size_t size);
