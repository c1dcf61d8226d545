#include "sources/stacks/linux/binary.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/processes.h"
#include "sources/linux/kernel_file.h"
#include "sources/stacks/linux/binary_names.h"

#define DELETED " (deleted)"
#define VDSO "[vdso]"
#define MAX_SEGMENTS 64

/* Every 64-bit process has the same one, so ours will do. */
static int open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int descriptor = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (descriptor >= 0 &&
        write(descriptor, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) <
            0)
        kernel_file_close(&descriptor);
    return descriptor;
}

/* The path is the target's to change, so nothing but a plain file is opened. Inode 0 is any. */
static int open_plain_file(const char *path, uint64_t inode)
{
    int handle = open(path, O_PATH | O_CLOEXEC), descriptor = -1;
    struct stat status;
    if (handle >= 0 && fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
        (!inode || status.st_ino == inode)) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
        descriptor = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    kernel_file_close(&handle);
    return descriptor;
}

/* The process may be in a container, or have ended, and the file may have been replaced. */
static int open_mapped_file(int32_t pid, const struct code_region *region)
{
    char rooted[OS_PATH_BYTES + 32], mapped[80], program[32];
    snprintf(rooted, sizeof rooted, "/proc/%d/root%s", pid, region->path);
    snprintf(mapped, sizeof mapped, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, region->start,
             region->end);
    snprintf(program, sizeof program, "/proc/%d/exe", pid);
    const char *const paths[] = {rooted, mapped, program, region->path};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int descriptor = open_plain_file(paths[i], region->inode);
        if (descriptor >= 0)
            return descriptor;
    }
    /* An overlay file system may give one file two inode numbers. */
    return open_plain_file(rooted, 0);
}

static void close_binary(struct binary *binary)
{
    binary_names_destroy(binary->names);
    kernel_file_close(&binary->descriptor);
    free(binary->name);
    free(binary);
}

struct binary *binary_of(struct map *binaries, int32_t pid, const struct code_region *region)
{
    bool is_vdso = strcmp(region->path, VDSO) == 0;
    if (!is_vdso && (!region->inode || region->path[0] != '/'))
        return NULL;
    char name[256];
    size_t length = text_copy(name, sizeof name, text_file_name(region->path));
    if (length > strlen(DELETED) && strcmp(name + length - strlen(DELETED), DELETED) == 0)
        name[length - strlen(DELETED)] = '\0';
    /* While the file is held open, its inode number cannot pass to another. */
    uint64_t key = region->inode ^ region->device * UINT64_C(0x9E3779B97F4A7C15);
    struct binary *binary = map_get(binaries, key);
    if (!binary) {
        if (!(binary = malloc(sizeof *binary)))
            return NULL;
        *binary = (struct binary){.name = text_duplicate(name), .descriptor = -1, .key = key};
        if (!binary->name || !map_put(binaries, key, binary)) {
            close_binary(binary);
            return NULL;
        }
    }
    if (binary->descriptor < 0)
        binary->descriptor = is_vdso ? open_vdso() : open_mapped_file(pid, region);
    return binary;
}

void binaries_sweep(struct map *binaries)
{
    struct binary *binary;
    for (size_t position = 0; (binary = map_next(binaries, &position));) {
        if (!binary->users) {
            close_binary(map_remove(binaries, binary->key));
            position = 0;
        }
    }
}

bool binary_bias(const struct binary *binary, const struct code_region *region, uint64_t *bias)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (pread(binary->descriptor, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    ssize_t size = pread(binary->descriptor, segments, sizeof segments, (off_t)header.e_phoff);
    int64_t count = min_i64(header.e_phnum, size / (ssize_t)sizeof *segments);
    for (int64_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < region->offset + (region->end - region->start) &&
            region->offset < segment->p_offset + segment->p_filesz) {
            *bias = region->start - region->offset + segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

static bool has_names(struct binary *binary)
{
    if (!binary->names)
        binary->names = binary_names_read(binary->name, binary->descriptor);
    return binary->names != NULL;
}

const struct elf_code *binary_code(struct binary *binary)
{
    return has_names(binary) ? binary_names_code(binary->names) : NULL;
}

const char *binary_function(struct binary *binary, uint64_t address)
{
    return has_names(binary) ? binary_names_find(binary->names, address) : binary->name;
}
