/* A hook that was loaded late interposes nothing, so it changes what the runtime has imported. */
#include <string.h>

#include "hook/linux/linux.h"

static void patch_among(const struct image *image, const ElfW(Sym) * symbols, const char *names,
                        const ElfW(Rela) * entry, size_t bytes, const char *name, uintptr_t value)
{
    for (size_t left = entry ? bytes / sizeof *entry : 0; left--; entry++) {
        size_t symbol = ELF64_R_SYM(entry->r_info);
        if (symbol && !entry->r_addend && strcmp(names + symbols[symbol].st_name, name) == 0)
            platform_patch((void *)(image->base + entry->r_offset), value);
    }
}

void image_patch_import(const struct image *image, const char *name, uintptr_t value)
{
    uintptr_t values[DT_JMPREL + 1] = {0};
    void *tables[DT_JMPREL + 1] = {0};
    for (size_t i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (void *)(image->base + image->segments[i].p_vaddr);
        for (; entry->d_tag; entry++) {
            if (entry->d_tag < 0 || entry->d_tag > DT_JMPREL)
                continue;
            /* Some loaders have added the base already, and some have not. */
            uintptr_t given = values[entry->d_tag] = entry->d_un.d_val;
            tables[entry->d_tag] = (void *)(given < image->base ? image->base + given : given);
        }
    }
    if (!tables[DT_SYMTAB] || !tables[DT_STRTAB])
        return;
    patch_among(image, tables[DT_SYMTAB], tables[DT_STRTAB], tables[DT_RELA], values[DT_RELASZ],
                name, value);
    if (values[DT_PLTREL] == DT_RELA)
        patch_among(image, tables[DT_SYMTAB], tables[DT_STRTAB], tables[DT_JMPREL],
                    values[DT_PLTRELSZ], name, value);
}
