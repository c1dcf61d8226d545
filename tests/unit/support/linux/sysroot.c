#include "support/linux/sysroot.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/unit.h"

static char root[64], path[512];

int sysroot_create(void)
{
    snprintf(root, sizeof root, "/tmp/inferspy-sysroot-XXXXXX");
    return mkdtemp(root) ? setenv("INFERSPY_SYSROOT", root, 1) : -1;
}

static int remove_entry(const char *entry, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(entry);
}

int sysroot_remove(const char *name)
{
    return *root ? nftw(sysroot_path(name), remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;
}

const char *sysroot_path(const char *name)
{
    snprintf(path, sizeof path, "%s/%s", root, name);
    return path;
}

const char *sysroot_place(const char *name)
{
    sysroot_path(name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    return path;
}

void sysroot_put(const char *name, const char *text)
{
    FILE *file = fopen(sysroot_place(name), "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}
