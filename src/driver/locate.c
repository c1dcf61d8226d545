#include "driver/locate.h"

#include <string.h>

#include "base/text.h"
#include "os/child.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/machine.h"

struct search {
    const char *library; /* how its name begins */
    char node_folder[128];
    char *found;
};

/* One part of a pattern, and what follows it. */
struct step {
    const struct search *search;
    const char *folder, *part, *rest;
    size_t fixed; /* bytes of the part before its star */
};

static void follow(const struct search *search, const char *folder, const char *pattern);

static bool join(char out[JOB_PATH_BYTES], const char *folder, const char *name, size_t size)
{
    return snprintf(out, JOB_PATH_BYTES, "%s/%.*s", folder, (int)size, name) < JOB_PATH_BYTES;
}

static void try_file(void *context, const char *name)
{
    const struct step *step = context;
    char path[JOB_PATH_BYTES];
    if (!text_starts_with(name, step->search->library))
        return;
    const char *version = name + strlen(step->search->library);
    /* Of several the last by name wins, so that the choice does not depend on the folder's order.
     */
    if (!version[strspn(version, ".0123456789")] && join(path, step->folder, name, strlen(name)) &&
        strcmp(path, step->search->found) > 0)
        memcpy(step->search->found, path, strlen(path) + 1);
}

static void try_folder(void *context, const char *name)
{
    const struct step *step = context;
    char path[JOB_PATH_BYTES];
    if (strncmp(name, step->part, step->fixed) == 0 && join(path, step->folder, name, strlen(name)))
        follow(step->search, path, step->rest);
}

/* Each part of `pattern` ends in a slash, and may have a star before that. */
static void follow(const struct search *search, const char *folder, const char *pattern)
{
    const char *star = strchr(pattern, '*'), *part = star ? star : pattern + strlen(pattern);
    while (part > pattern && part[-1] != '/')
        part--;
    char path[JOB_PATH_BYTES];
    if (part > pattern && !join(path, folder, pattern, (size_t)(part - pattern) - 1))
        return;
    struct step step = {search, part > pattern ? path : folder, part, star ? star + 2 : "",
                        star ? (size_t)(star - part) : 0};
    os_folder_each(step.folder, star ? try_folder : try_file, &step);
}

/* A release's archive, a Python environment, the wheel's own folder, or an npm project. */
static bool look_under(const struct search *search, const char *root)
{
    const char *const patterns[] = {
        "",
        "lib/python3*/site-packages/onnxruntime/capi/",
        "lib64/python3*/site-packages/onnxruntime/capi/",
        "local/lib/python3*/dist-packages/onnxruntime/capi/",
        "Lib/site-packages/onnxruntime/capi/",
        "Python3*/site-packages/onnxruntime/capi/",
        "capi/",
        "lib/",
        "Library/bin/",
        search->node_folder,
    };
    for (size_t i = 0; root && *root && !*search->found && i < COUNT_OF(patterns); i++)
        follow(search, root, patterns[i]);
    return *search->found;
}

static bool look_under_variable(const struct search *search, const char *name, const char *more)
{
    char root[JOB_PATH_BYTES];
    const char *value = os_environment_get(name);
    return value && *value && snprintf(root, sizeof root, "%s%s", value, more) < (int)sizeof root &&
           look_under(search, root);
}

/* The interpreter is in its environment's root, or in bin/ or Scripts/ there. */
static bool look_near_python(const struct search *search, const char *name)
{
    char path[JOB_PATH_BYTES];
    if (os_find_program(name, path, sizeof path, NULL) != LAUNCH_OK)
        return false;
    for (int level = 0; level < 2; level++) {
        size_t folder = (size_t)(text_file_name(path) - path);
        path[folder ? folder - 1 : 0] = '\0';
        if (look_under(search, path))
            return true;
    }
    return false;
}

static void ignore_entry(void *context, const char *name)
{
    (void)context;
    (void)name;
}

static bool take_choice(const struct search *search, const char *chosen, struct error *error)
{
    if (strlen(chosen) >= JOB_PATH_BYTES)
        return error_set(error, "the library's path is too long");
    if (os_folder_each(chosen, ignore_entry, NULL))
        return look_under(search, chosen) ||
               error_set(error, "found no %s in %s", search->library, chosen);
    FILE *file = os_file_open(chosen, error);
    if (!file)
        return false;
    fclose(file);
    memcpy(search->found, chosen, strlen(chosen) + 1);
    return true;
}

bool locate_runtime(const char *chosen, char path[JOB_PATH_BYTES], struct error *error)
{
    struct os_machine machine;
    os_machine_describe(&machine);
    bool is_windows = os_is_windows();
    struct search search = {is_windows ? "onnxruntime.dll" : "libonnxruntime.so", "", path};
    snprintf(search.node_folder, sizeof search.node_folder,
             "node_modules/onnxruntime-node/bin/napi-v*/%s/%s/", is_windows ? "win32" : "linux",
             strcmp(machine.architecture, "aarch64") == 0 ? "arm64" : "x64");
    *path = '\0';
    if (chosen)
        return take_choice(&search, chosen, error);
    chosen = os_environment_get("INFERSPY_ORT");
    if (chosen && *chosen)
        return take_choice(&search, chosen, error);

    char folder[JOB_PATH_BYTES];
    if (os_program_folder(folder, sizeof folder, NULL))
        follow(&search, folder, "");
    if (*path || look_under_variable(&search, "VIRTUAL_ENV", "") ||
        look_under_variable(&search, "CONDA_PREFIX", "") || look_near_python(&search, "python3") ||
        look_near_python(&search, "python") ||
        (is_windows ? look_under_variable(&search, "APPDATA", "/Python")
                    : look_under_variable(&search, "HOME", "/.local")))
        return true;
    follow(&search, ".", search.node_folder);
    return true;
}
