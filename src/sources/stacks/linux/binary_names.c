#include "sources/stacks/linux/binary_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"
#include "formats/elf_code.h"
#include "formats/symbol_name.h"
#include "os/library.h"
#include "sources/stacks/linux/libdw_api.h"

#define MAX_MANGLED_BYTES 4096
#define MAX_BUILD_ID_BYTES 64

struct symbol {
    uint64_t start, size;
    const char *name;
};

struct binary_names {
    const char *module;
    Dwfl *session;
    ARRAY(struct symbol) symbols; /* by start, with the best of its aliases last */
    struct elf_code code;
    bool has_unwind_index;
    struct map shown; /* by a function's start */
};

static char *(*demangle)(const char *name, char *out, size_t *size, int *status);

static void find_demangler(void)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++abi.so.1"};
    for (size_t i = 0; i < COUNT_OF(runtimes) && !demangle; i++) {
        struct os_library *library = os_library_load(runtimes[i], NULL);
        if (library)
            demangle = (__typeof__(demangle))os_library_function(library, "__cxa_demangle");
    }
}

/* Not libdw's own search, which may ask a debuginfod server and keep the samples waiting. */
static int open_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)user, (void)name, (void)base, (void)file, (void)link, (void)checksum, (void)found;
    const unsigned char *id;
    GElf_Addr address;
    int size = libdw.dwfl_module_build_id(module, &id, &address);
    if (size < 2 || size > MAX_BUILD_ID_BYTES)
        return -1;
    char digits[2 * MAX_BUILD_ID_BYTES + 1], path[sizeof digits + 64];
    for (size_t i = 0; i < (size_t)size; i++)
        snprintf(digits + 2 * i, 3, "%02x", id[i]);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", digits, digits + 2);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Of aliases, "read" is better than "__libc_read". */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    size_t a_length = strlen(a->name), b_length = strlen(b->name);
    return a_length != b_length ? (a_length > b_length ? -1 : 1) : strcmp(b->name, a->name);
}

static void read_symbols(struct binary_names *names, Dwfl_Module *module)
{
    int count = libdw.dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name =
            libdw.dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (!name || !*name || symbol.st_shndx == SHN_UNDEF)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) &&
            !ARRAY_PUSH(names->symbols, (struct symbol){start, symbol.st_size, name}))
            break;
    }
    if (names->symbols.count)
        qsort(names->symbols.items, names->symbols.count, sizeof(struct symbol), compare_symbols);
}

struct binary_names *binary_names_read(const char *module, int descriptor)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = open_debug_file};
    struct binary_names *names = calloc(1, sizeof *names);
    if (!names)
        return NULL;
    names->module = module;
    names->session = libdw.dwfl_begin(&callbacks);
    Dwfl_Module *file =
        names->session ? libdw_add_file(names->session, module, descriptor, 0) : NULL;
    if (!file)
        return names;
    read_symbols(names, file);
    GElf_Addr bias;
    size_t size;
    Elf *elf = libdw.dwfl_module_getelf(file, &bias);
    const char *bytes = elf ? libdw.elf_rawfile(elf, &size) : NULL;
    names->has_unwind_index =
        bytes && elf_code_open((const uint8_t *)bytes, size, &names->code, NULL);
    return names;
}

void binary_names_destroy(struct binary_names *names)
{
    if (!names)
        return;
    char *name;
    MAP_FOR_EACH (name, &names->shown)
        free(name);
    map_free(&names->shown);
    free(names->symbols.items);
    libdw.dwfl_end(names->session);
    free(names);
}

/* The last that starts at or before the address; or NULL. */
static const struct symbol *symbol_before(const struct binary_names *names, uint64_t address)
{
    size_t count = SORTED_COUNT_UP_TO(names->symbols, start, address);
    return count ? &names->symbols.items[count - 1] : NULL;
}

static char *readable_name(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char *plain = strndup(symbol, strcspn(symbol, "@")); /* without its version */
    if (!plain || !text_starts_with(plain, "_Z") || strlen(plain) > MAX_MANGLED_BYTES)
        return plain;
    pthread_once(&once, find_demangler);
    int status;
    char *demangled = demangle ? demangle(plain, NULL, NULL, &status) : NULL;
    if (!demangled)
        return plain;
    free(plain);
    symbol_name_tidy(demangled);
    return demangled;
}

const struct elf_code *binary_names_code(const struct binary_names *names)
{
    return names->has_unwind_index ? &names->code : NULL;
}

/* Where the function starts; or, for assembly with no unwind entry, its whole stretch of code. */
static bool find_start(const struct elf_code *code, uint64_t address, uint64_t *start)
{
    struct elf_function function;
    *start = elf_function_start(code, elf_function_before(code, address));
    if (address < *start || !elf_function_at(code, *start, &function))
        return false;
    if (!elf_span_holds(function.code, address))
        *start += function.code.size;
    return true;
}

/* A Python module's long tag would push the start out of sight. */
static int stem_length(const char *module)
{
    const char *tag = strstr(module, ".cpython-");
    return (int)(tag ? (size_t)(tag - module) : strlen(module));
}

const char *binary_names_find(struct binary_names *names, uint64_t address)
{
    const struct symbol *symbol = symbol_before(names, address);
    uint64_t start = 0;
    bool is_in_symbol = symbol && address - symbol->start < symbol->size;
    if (!is_in_symbol && !(names->has_unwind_index && find_start(&names->code, address, &start)))
        return names->module;
    /* Assembly often leaves its symbols' sizes out. */
    if (is_in_symbol || (symbol && !symbol->size && symbol->start > start))
        start = symbol->start;

    char *name = map_get(&names->shown, start);
    if (name)
        return name;
    if (symbol && symbol->start == start)
        name = readable_name(symbol->name);
    else if (asprintf(&name, "%.*s+0x%" PRIx64, stem_length(names->module), names->module, start) <
             0)
        name = NULL;
    if (name && map_put(&names->shown, start, name))
        return name;
    free(name);
    return names->module;
}
