#include "sources/uprobes/linux/runtime_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/scan.h"

#if defined(__aarch64__)
#define OWN_MACHINE SITE_ARM64
#else
#define OWN_MACHINE SITE_X86_64
#endif

bool is_runtime_path(const char *path)
{
    const char *name = text_file_name(path);
    /* A wheel that bundles the library puts a hash after a hyphen. */
    return text_starts_with(name, "libonnxruntime.so") ||
           text_starts_with(name, "libonnxruntime-") ||
           text_starts_with(name, "onnxruntime_pybind11_state");
}

/* map_files reaches a deleted file too, but takes more privilege. A path may by now lead to another
 * file, whose sites would be wrong for this one. */
static int open_mapped(int32_t pid, const struct runtime_mapping *mapping, uint64_t inode)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, (int)pid, mapping->start,
             mapping->end);
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int file = open(path, flags), cause = errno;
    if (file >= 0)
        return file;
    snprintf(path, sizeof path, "/proc/%d/root%s", (int)pid, mapping->path);
    struct stat identity;
    if (stat(path, &identity) == 0 && S_ISREG(identity.st_mode) && identity.st_ino == inode)
        return open(path, flags);
    errno = cause;
    return -1;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

struct mapped {
    void *bytes;
    size_t size;
};

/* The pages stay in the kernel's cache, but no longer count as our memory. */
static void let_go_of_pages(void *context)
{
    const struct mapped *mapped = context;
    madvise(mapped->bytes, mapped->size, MADV_DONTNEED);
}

static const struct runtime_file *study(struct runtime_files *files, int descriptor)
{
    struct stat identity;
    if (descriptor < 0 || fstat(descriptor, &identity) != 0)
        return NULL;
    for (size_t i = 0; i < files->known.count; i++)
        if (is_same(&files->known.items[i]->identity, &identity))
            return files->known.items[i];
    size_t size = (size_t)identity.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    struct runtime_file *file = calloc(1, sizeof *file);
    if (file && ARRAY_PUSH(files->known, file)) {
        file->identity = identity;
        const struct elf_pager pager = {let_go_of_pages, &(struct mapped){bytes, size}};
        file->is_recognised = ort_sites_find(bytes, size, &pager, &file->sites, &file->why_not) &&
                              (file->sites.machine == OWN_MACHINE ||
                               error_set(&file->why_not, "it is for another kind of processor"));
        if (file->is_recognised)
            quick_exits_find(bytes, size, &file->sites, &file->quick_exits);
    } else {
        free(file);
        file = NULL;
    }
    munmap(bytes, size);
    return file;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static bool parse_mapping(char *line, struct runtime_mapping *mapping, uint64_t *inode)
{
    line[strcspn(line, "\n")] = '\0';
    mapping->path = strchr(line, '/');
    if (!mapping->path || !is_runtime_path(mapping->path))
        return false;
    char *rest;
    mapping->start = strtoull(line, &rest, 16);
    mapping->end = strtoull(rest + 1, &rest, 16);
    const char *fields = rest;
    scan_skip_words(&fields, 3);
    *inode = strtoull(fields, NULL, 10);
    return rest[3] == 'x';
}

bool runtime_files_each(struct runtime_files *files, int32_t pid, runtime_visitor *visit,
                        void *context)
{
    char line[PATH_MAX + 128];
    snprintf(line, sizeof line, "/proc/%d/maps", (int)pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return false;
    while (fgets(line, sizeof line, maps)) {
        struct runtime_mapping mapping;
        uint64_t inode;
        if (!parse_mapping(line, &mapping, &inode))
            continue;
        mapping.descriptor = open_mapped(pid, &mapping, inode);
        mapping.file = study(files, mapping.descriptor);
        mapping.cause = errno;
        if (visit)
            visit(context, &mapping);
        if (mapping.descriptor >= 0)
            close(mapping.descriptor);
    }
    fclose(maps);
    return true;
}

void runtime_files_free(struct runtime_files *files)
{
    for (size_t i = 0; i < files->known.count; i++)
        free(files->known.items[i]);
    free(files->known.items);
    *files = (struct runtime_files){0};
}
