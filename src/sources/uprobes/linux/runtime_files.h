/* Finds ONNX Runtime's files in a process, and remembers where each is to be probed. */
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "sources/uprobes/linux/quick_exit.h"

struct runtime_file {
    struct stat identity;
    bool is_recognised;
    struct ort_sites sites;
    struct quick_exits quick_exits;
    struct error why_not;
};

/* All zeros is empty. */
struct runtime_files {
    ARRAY(struct runtime_file *) known;
};

struct runtime_mapping {
    const char *path; /* as the process sees it */
    uint64_t start, end;
    int descriptor;
    const struct runtime_file *file; /* lives as long as `files`; NULL if it could not be read */
    int cause;                       /* errno, in that case */
};

typedef void runtime_visitor(void *context, const struct runtime_mapping *mapping);

bool is_runtime_path(const char *path);

/* Visits the process's mappings of the runtime's code. A new file takes some milliseconds. `visit`
 * may be NULL. False, with errno set, if the mappings cannot be listed. */
bool runtime_files_each(struct runtime_files *files, int32_t pid, runtime_visitor *visit,
                        void *context);

void runtime_files_free(struct runtime_files *files);
