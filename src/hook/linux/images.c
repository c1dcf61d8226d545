/*
 * Reads the loaded images' own tables. dlsym would be shorter, but it clears the program's dlerror,
 * needs a handle that a library still being loaded does not have, and would tie the hook to either
 * libdl or a new glibc.
 */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hook/linux/linux.h"

#define VERSION_IS_HIDDEN 0x8000

struct visitor {
    bool (*visit)(const struct image *image, void *context);
    void *context;
};

static int visit_one(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct visitor *visitor = context;
    struct image image = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return visitor->visit(&image, visitor->context);
}

bool images_visit(bool (*visit)(const struct image *image, void *context), void *context)
{
    return dl_iterate_phdr(visit_one, &(struct visitor){visit, context}) != 0;
}

static const ElfW(Phdr) * segment_at(const struct image *image, uintptr_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD &&
            address - image->base - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

static const ElfW(Phdr) * segment_of_type(const struct image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    }
    return NULL;
}

struct address_search {
    uintptr_t address;
    struct image *found;
};

static bool holds_address(const struct image *image, void *context)
{
    struct address_search *search = context;
    *search->found = *image;
    return segment_at(image, search->address) != NULL;
}

bool image_containing(uintptr_t address, struct image *image)
{
    return images_visit(holds_address, &(struct address_search){address, image});
}

struct symbol_tables {
    ElfW(Sym) * symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *sysv_hash;
};

static struct symbol_tables tables_of(const struct image *image)
{
    struct symbol_tables tables = {0};
    const ElfW(Phdr) *dynamic = segment_of_type(image, PT_DYNAMIC);
    if (!dynamic)
        return tables;
    for (const ElfW(Dyn) *entry = (void *)(image->base + dynamic->p_vaddr); entry->d_tag; entry++) {
        /* Some loaders have added the base already, and some have not. */
        uintptr_t value = entry->d_un.d_ptr;
        void *table = (void *)(value < image->base ? image->base + value : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = table;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = table;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = table;
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = table;
    }
    return tables;
}

static bool defines(const struct symbol_tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT) &&
           !(tables->versions && tables->versions[index] & VERSION_IS_HIDDEN) &&
           strcmp(tables->names + symbol->st_name, name) == 0;
}

static uint32_t find_by_gnu_hash(const struct symbol_tables *tables, const char *name)
{
    uint32_t bucket_count = tables->gnu_hash[0], first_hashed = tables->gnu_hash[1];
    size_t filter_words = tables->gnu_hash[2] * (sizeof(uintptr_t) / sizeof(uint32_t));
    const uint32_t *buckets = tables->gnu_hash + 4 + filter_words;
    const uint32_t *chain = buckets + bucket_count;

    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if (defines(tables, index, name))
            return index;
        if (chain[index - first_hashed] & 1)
            break;
    }
    return 0;
}

/* Few images have only the old hash table, so it serves just to count the symbols. */
static uint32_t find_by_scan(const struct symbol_tables *tables, const char *name)
{
    for (uint32_t index = 1; index < tables->sysv_hash[1]; index++) {
        if (defines(tables, index, name))
            return index;
    }
    return 0;
}

ElfW(Sym) * image_symbol(const struct image *image, const char *name)
{
    struct symbol_tables tables = tables_of(image);
    if (!tables.symbols || !tables.names || (!tables.gnu_hash && !tables.sysv_hash))
        return NULL;
    uint32_t index =
        tables.gnu_hash ? find_by_gnu_hash(&tables, name) : find_by_scan(&tables, name);
    return index ? &tables.symbols[index] : NULL;
}

struct symbol_search {
    const char *name;
    bool before_hook;
    uintptr_t address;
};

static bool exports_symbol(const struct image *image, void *context)
{
    struct symbol_search *search = context;
    if (search->before_hook) {
        search->before_hook = !segment_at(image, (uintptr_t)exports_symbol);
        return false;
    }
    const ElfW(Sym) *symbol = image_symbol(image, search->name);
    if (symbol)
        search->address = image->base + symbol->st_value;
    return symbol != NULL;
}

uintptr_t images_next_symbol(const char *name)
{
    struct symbol_search search = {.name = name, .before_hook = true};
    images_visit(exports_symbol, &search);
    return search.address;
}

uintptr_t platform_find_symbol(const char *name)
{
    struct symbol_search search = {.name = name};
    images_visit(exports_symbol, &search);
    return search.address;
}

bool platform_is_loaded(const void *address)
{
    struct image image;
    return image_containing((uintptr_t)address, &image) &&
           segment_at(&image, (uintptr_t)address)->p_flags & PF_R;
}

/* What the loader made of a page, once it had relocated the image. */
static int protection_of(const struct image *image, uintptr_t address, uintptr_t page_mask)
{
    const ElfW(Phdr) *relro = segment_of_type(image, PT_GNU_RELRO);
    uintptr_t start = relro ? image->base + relro->p_vaddr : 0;
    if (relro && address >= (start & page_mask) && address < ((start + relro->p_memsz) & page_mask))
        return PROT_READ;
    uint32_t flags = segment_at(image, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

bool platform_patch(void *address, uintptr_t value)
{
    struct image image;
    if (!image_containing((uintptr_t)address, &image))
        return false;
    int saved_errno = errno;
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)((uintptr_t)address & -page_size);
    int protection = protection_of(&image, (uintptr_t)address, -page_size);
    bool writable = mprotect(page, page_size, protection | PROT_WRITE) == 0;
    if (writable) {
        atomic_store((_Atomic uintptr_t *)address, value);
        mprotect(page, page_size, protection);
    }
    errno = saved_errno;
    return writable;
}
