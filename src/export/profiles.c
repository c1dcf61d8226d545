#include "export/profiles.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "export/page.h"
#include "export/perfetto/perfetto.h"
#include "export/stack_outputs.h"
#include "os/file.h"

static const struct {
    const char *name, *extensions[2];
} formats[] = {
    [PROFILE_PERFETTO] = {"perfetto", {".pftrace", ".perfetto-trace"}},
    [PROFILE_SPEEDSCOPE] = {"speedscope", {".json", ".speedscope"}},
    [PROFILE_FLAMEGRAPH] = {"flamegraph", {".svg"}},
    [PROFILE_FOLDED] = {"folded", {".folded", ".txt"}},
};

bool profile_format_named(const char *name, enum profile_format *format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            *format = (enum profile_format)i;
            return true;
        }
    }
    return false;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *at = strrchr(path, '.');
    if (!at || !extension)
        return false;
    for (; *at && tolower((unsigned char)*at) == *extension; at++)
        extension++;
    return !*at && !*extension;
}

bool profile_format_of_path(const char *path, enum profile_format *format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (has_extension(path, formats[i].extensions[0]) ||
            has_extension(path, formats[i].extensions[1])) {
            *format = (enum profile_format)i;
            return true;
        }
    }
    return false;
}

static void make_title(struct phrase *title, const struct stack_profile *profile,
                       const struct profile_options *options)
{
    const struct stack_filter *filter = &options->filter;
    const char *target = task_names_get(&profile->names, profile->target_pid, 0);
    int64_t from_ns = range_offset_ns(&profile->range);
    phrase_add(title, "", "%s", *target ? target : text_file_name(options->recording));
    if (filter->from_ns || filter->to_ns)
        phrase_add(title, ", ", "%s to %s", format_moment(from_ns).text,
                   format_moment(from_ns + range_duration_ns(&profile->range)).text);
    if (filter->session || filter->place != STACKS_ANYWHERE)
        phrase_add(title, ", ", "%s inferences",
                   filter->place == STACKS_OUTSIDE ? "outside" : "inside");
    if (filter->session)
        phrase_add(title, " ", "of %s", filter->session);
}

static bool write_profile(FILE *stream, struct stack_profile *profile,
                          const struct profile_options *options, struct error *error)
{
    if (options->format == PROFILE_PERFETTO)
        return perfetto_write(stream, options->recording, profile, error);
    struct phrase title = {0};
    make_title(&title, profile, options);
    if (options->format == PROFILE_SPEEDSCOPE)
        return speedscope_write(stream, profile, title.text) || error_no_memory(error);
    struct flame flame;
    bool built = flame_build(&flame, profile, options->by_thread);
    if (built && options->format == PROFILE_FOLDED)
        folded_write(stream, &flame);
    else if (built)
        flamegraph_write(stream, &flame, title.text);
    free(flame.frames.items);
    return built || error_no_memory(error);
}

static bool check_samples(const struct stack_profile *profile,
                          const struct profile_options *options, struct error *error)
{
    if (profile->samples.count || options->format == PROFILE_PERFETTO)
        return true;
    if (!profile->recorded)
        return error_set(error,
                         "%s has no stack samples: take them with `inferspy run --stacks` or "
                         "`inferspy stacks`",
                         options->recording);
    return error_set(error, "none of the recording's %s stack samples passes the filters",
                     format_count((double)profile->recorded).text);
}

static bool write_output(struct stack_profile *profile, const struct profile_options *options,
                         struct error *error)
{
    const char *output = options->output;
    FILE *stream = output ? os_file_create(output, options->overwrite, error) : stdout;
    if (!stream)
        return false;
    bool done = write_profile(stream, profile, options, error);
    done = os_file_close(stream, output ? output : "standard output", error) && done;
    if (!done && output)
        os_file_remove(output);
    return done;
}

bool export_profile(const struct profile_options *options, struct losses *losses,
                    struct error *error)
{
    if (options->output && os_file_same(options->output, options->recording))
        return error_set(error, "%s is the recording itself: choose another output",
                         options->output);
    if (options->format == PROFILE_PERFETTO && !options->output && os_terminal_columns(stdout))
        return error_set(error, "a Perfetto trace is not text: name a file with -o");
    struct stack_profile profile;
    bool done = stack_profile_read(&profile, options->recording, &options->filter, losses, error) &&
                check_samples(&profile, options, error) && write_output(&profile, options, error);
    stack_profile_free(&profile);
    return done;
}
