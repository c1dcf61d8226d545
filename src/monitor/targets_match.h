/* Decides which processes a name or a path means. It asks nothing of the OS. */
#pragma once

#include "base/common.h"

#define NEAR_MISSES_MAX 5

/* A running process. Text that is not known is "". */
struct candidate {
    int32_t pid, parent_pid;
    int64_t birth;
    const char *name;      /* the OS's own, which Linux cuts at 15 bytes */
    const char *program;   /* the path of its executable */
    const char *arguments; /* from the program's name on, each with a NUL after it */
    size_t arguments_size;
    const char *script_path; /* the real path of candidate_script() */
    bool is_ancestor;        /* of inferspy */
};

/* A path that was not resolved is compared as it is spelled: with a process's real paths, and with
 * those that it was started by. A relative one matches their ends. */
struct target_query {
    const char *text;      /* as it was typed */
    const char *real_path; /* NULL unless the text is a path that was resolved */
};

/* The number, if `text` is all digits; otherwise UNKNOWN. */
int64_t target_pid(const char *text);
bool target_is_path(const char *text);

/* The script, module, jar or class that an interpreter was given; or NULL. */
const char *candidate_script(const struct candidate *candidate);
/* What to call it: its executable's name, in full if that can be had. */
const char *candidate_name(const struct candidate *candidate);

/* Stores the indexes of those that match, oldest first, in `matches`, which has room for `count`.
 * Returns how many. */
size_t targets_match(const struct target_query *query, const struct candidate *candidates,
                     size_t count, size_t *matches);

struct near_miss {
    const char *name; /* in the candidate's own text */
    int32_t pid;
    int distance;
};

/* Names that may have been meant, nearest first, each once. Returns how many. */
size_t targets_near_misses(const struct target_query *query, const struct candidate *candidates,
                           size_t count, struct near_miss misses[NEAR_MISSES_MAX]);

/* Sets `taken` for each descendant of those for which it is set. */
void targets_add_descendants(const struct candidate *candidates, size_t count, bool *taken);
/* The candidate's parent, or NULL. */
const struct candidate *candidate_parent(const struct candidate *candidate,
                                         const struct candidate *candidates, size_t count);
