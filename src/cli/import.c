/* inferspy import: makes a recording from another tool's trace. */
#include "monitor/import.h"

#include <string.h>

#include "base/display.h"
#include "base/units.h"
#include "cli/cli.h"
#include "os/file.h"
#include "timeline/file.h"

#define PATH_BYTES 4096

struct output {
    const char *path;
    struct recording_file *file;
    char earlier[PATH_BYTES]; /* where the file that was at `path` waits for success; or "" */
    struct error *error;
};

static bool write_chunk(void *context, const uint8_t *chunk, size_t size)
{
    const struct output *output = context;
    return recording_file_append(output->file, chunk, size, output->error);
}

static bool create_output(struct output *output, bool overwrite)
{
    int length = snprintf(output->earlier, sizeof output->earlier, "%s.replaced", output->path);
    if (!overwrite || (size_t)length >= sizeof output->earlier ||
        !os_file_move(output->path, output->earlier))
        output->earlier[0] = '\0';
    output->file = recording_file_create(output->path, overwrite, output->error);
    return output->file != NULL;
}

/* Keeps it if it is `whole`, and otherwise leaves things as they were. True if it is kept. */
static bool close_output(struct output *output, bool whole)
{
    whole = recording_file_close(output->file, whole ? output->error : NULL) && whole;
    if (!whole && output->file)
        os_file_remove(output->path);
    if (output->earlier[0] && whole)
        os_file_remove(output->earlier);
    else if (output->earlier[0])
        os_file_move(output->earlier, output->path);
    return whole;
}

static void print_outcome(const struct import_facts *facts, const char *input, const char *output)
{
    char covers[512], path[PATH_BYTES];
    if (*facts->damage)
        cli_fail("%s is not whole: %s. The rest was imported", input, facts->damage);
    if (facts->repaired && *facts->repaired)
        cli_fail("%s is not valid JSON, but could be read: %s", input, facts->repaired);
    display_text(covers, sizeof covers, facts->covers);
    display_text(path, sizeof path, output);
    fprintf(stderr, "Imported %s event%s over %s.\nThe recording covers %s.\nSaved to %s\n",
            format_count((double)facts->events).text, plural((double)facts->events),
            format_duration((double)(facts->end_ns - facts->recording.start_ns)).text, covers,
            path);
}

static bool import_file(const struct import_input *input, const char *path, bool overwrite,
                        struct error *error)
{
    if (os_file_same(path, input->path))
        return error_set(error, "%s is the trace itself: choose another output", path);
    struct output output = {.path = path, .error = error};
    /* An output that is in the way is refused before a long trace is read. One that is to be
     * replaced is left alone until the trace has proved readable. */
    struct import *import = overwrite || create_output(&output, false)
                                ? import_open(input, write_chunk, &output, error)
                                : NULL;
    bool whole =
        import && (output.file || create_output(&output, true)) && import_run(import, error);
    whole = close_output(&output, whole);
    if (whole)
        print_outcome(import_facts(import), input->path, path);
    import_close(import);
    return whole;
}

static int import_main(char **words)
{
    const char *output = NULL, *force = NULL, *process = NULL;
    const struct cli_option options[] = {
        {"--output", "-o", "FILE", "save the recording as FILE", &output},
        {"--force", "-f", NULL, "overwrite FILE if it exists", &force},
        {"--process", NULL, "PID|NAME", "cover this process, not those with ONNX Runtime's events",
         &process},
    };
    const struct cli_syntax syntax = {&import_command, options, COUNT_OF(options), false};
    int status;
    if (!cli_parse(&syntax, words, &status))
        return status;
    if (!words[0] || words[1])
        return cli_wrong_use(&import_command, "name one trace or profile to import");
    if (!output || !*output || strcmp(output, "-") == 0)
        return cli_wrong_use(&import_command, "name the recording's file with -o FILE");
    if (process && !*process)
        return cli_wrong_use(&import_command, "--process takes a pid or a program's name");

    struct error error;
    const struct import_input input = {os_file_open(words[0], &error), words[0], process};
    if (!input.stream)
        return cli_fail("%s", error.text);
    bool done = import_file(&input, output, force != NULL, &error);
    fclose(input.stream);
    return done ? EXIT_FINE : cli_fail("%s", error.text);
}

const struct command import_command = {
    .name = "import",
    .arguments = "TRACE.etl|PROFILE.json -o FILE [--force] [--process PID|NAME]",
    .summary = "Make a recording from a Windows trace or an ONNX Runtime profile",
    .main = import_main,
};
