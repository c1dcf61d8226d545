/* Hands a recording to profile viewers. docs/exports.md describes each format. */
#pragma once

#include "analysis/stack_filter.h"
#include "timeline/decoder.h"

enum profile_format {
    PROFILE_PERFETTO,
    PROFILE_SPEEDSCOPE,
    PROFILE_FLAMEGRAPH,
    PROFILE_FOLDED,
};

#define PROFILE_FORMAT_NAMES "perfetto, speedscope, flamegraph or folded"

/* Both are false if the name, or the path's extension, stands for none. */
bool profile_format_named(const char *name, enum profile_format *format);
bool profile_format_of_path(const char *path, enum profile_format *format);

struct profile_options {
    const char *recording; /* read more than once for Perfetto, and to tell inside from outside */
    const char *output;    /* NULL for standard output, which is then closed */
    bool overwrite;
    enum profile_format format;
    struct stack_filter filter; /* all zeros takes everything */
    bool by_thread;             /* a flame graph's or a folded stack's roots are its threads */
};

/* The output is created only once there is something to write, and is removed after a failure.
 * Except for Perfetto, it is an error if no stack sample passes the filter. */
bool export_profile(const struct profile_options *options, struct losses *losses,
                    struct error *error);
