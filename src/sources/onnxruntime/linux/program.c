#include "sources/onnxruntime/linux/program.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/elf.h"

#define START_BYTES 8192
#define SCRIPT_DEPTH_MAX 5 /* the kernel's own limit */
#define INTERPRETER_MAX 256

struct executable {
    bool is_elf, gains_privilege;
    struct elf_summary elf;
    char interpreter[INTERPRETER_MAX]; /* from a #! line, or an ELF file's loader */
};

static bool gains_privilege(const char *path, const struct stat *status)
{
    struct statvfs mount;
    if (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID)
        return false;
    return (status->st_mode & S_ISUID && status->st_uid != getuid()) ||
           (status->st_mode & S_ISGID && status->st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

/* What cannot be read is left as zeros. */
static struct executable read_executable(const char *path)
{
    struct executable found = {0};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return found;
    found.gains_privilege = gains_privilege(path, &status);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return found;

    char start[START_BYTES + 1] = {0};
    ssize_t size = read(file, start, START_BYTES);
    found.is_elf = size > 0 && elf_summarise((uint8_t *)start, (size_t)size, &found.elf);
    if (found.is_elf && found.elf.linking == ELF_DYNAMIC) {
        if (pread(file, found.interpreter, INTERPRETER_MAX - 1, (off_t)found.elf.loader_offset) < 0)
            found.interpreter[0] = '\0';
    } else if (text_starts_with(start, "#!")) {
        const char *name = start + 2 + strspn(start + 2, " \t");
        snprintf(found.interpreter, INTERPRETER_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
    }
    close(file);
    return found;
}

bool program_tolerates_hook(const char *program, const char *hook, struct obstacle *obstacle)
{
    char interpreter[INTERPRETER_MAX];
    struct executable target = read_executable(program);
    for (int depth = 0; depth < SCRIPT_DEPTH_MAX && !target.is_elf && *target.interpreter;
         depth++) {
        memcpy(interpreter, target.interpreter, sizeof interpreter);
        program = interpreter;
        target = read_executable(program);
    }

    struct executable own = read_executable(hook);
    bool foreign = target.is_elf && own.is_elf && !elf_same_architecture(&target.elf, &own.elf);
    const char *why = NULL;
    if (foreign) {
        why = "it is built for another architecture";
        obstacle->fix = "use a build of inferspy for that architecture";
    } else if (target.gains_privilege) {
        why = "it is setuid, setgid or has file capabilities";
        obstacle->fix = "run inferspy as the user that the program becomes";
    } else if (target.is_elf && target.elf.linking == ELF_STATIC) {
        why = "it is statically linked";
        obstacle->fix = "link it dynamically, against the shared ONNX Runtime library";
    } else if (target.is_elf && strstr(target.interpreter, "ld-musl")) {
        why = "it uses musl, and the hook needs glibc";
        obstacle->fix = "use a glibc build of the program";
    }
    if (why)
        error_set(&obstacle->why, "%s cannot be hooked: %s", text_file_name(program), why);
    return !foreign;
}
