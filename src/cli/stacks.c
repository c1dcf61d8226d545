/* inferspy stacks: samples the stacks of a running program. */
#include "sources/stacks/stacks.h"

#include <string.h>

#include "cli/attachment.h"
#include "export/profiles.h"
#include "os/file.h"
#include "os/scratch.h"

#define RECORDING_FORMAT "ispy"
/* Counters are only the stacks' background here. */
#define COUNTER_HZ 10

struct request {
    struct attachment attachment;
    const char *all, *hz, *format, *output, *pause;
    bool exports; /* otherwise any output is the recording */
    struct profile_options profile;
    struct os_scratch *scratch; /* for the recording that is exported */
    char recording[OS_PATH_BYTES];
};

static bool names_recording(const struct request *request)
{
    if (request->format)
        return strcmp(request->format, RECORDING_FORMAT) == 0;
    const char *extension = request->output ? strrchr(request->output, '.') : NULL;
    return extension && strcmp(extension + 1, RECORDING_FORMAT) == 0;
}

static bool take_configured_format(const struct config *config, struct profile_options *profile)
{
    static const char *const names[] = {[CONFIG_FORMAT_SPEEDSCOPE] = "speedscope",
                                        [CONFIG_FORMAT_FLAMEGRAPH] = "flamegraph",
                                        [CONFIG_FORMAT_FOLDED] = "folded"};
    return config->path &&
           profile_format_named(names[config->profiling.output_format], &profile->format);
}

static bool read_output(struct request *request, struct error *error)
{
    struct profile_options *profile = &request->profile;
    profile->output = request->output && strcmp(request->output, "-") != 0 ? request->output : NULL;
    if (names_recording(request)) {
        request->attachment.typed.output = profile->output;
        return profile->output || error_set(error, "name the recording's file with -o FILE");
    }
    request->exports = request->format || request->output;
    if (request->format)
        return profile_format_named(request->format, &profile->format) ||
               error_set(error,
                         "--format takes " RECORDING_FORMAT ", " PROFILE_FORMAT_NAMES ", not %s",
                         request->format);
    return !request->output || profile_format_of_path(request->output, &profile->format) ||
           take_configured_format(request->attachment.typed.config, profile) ||
           error_set(error,
                     "the format of %s is not known from its name: add --format " RECORDING_FORMAT
                     ", " PROFILE_FORMAT_NAMES,
                     request->output);
}

static bool read_request(struct request *request, struct error *error)
{
    struct attachment *attachment = &request->attachment;
    if (!attachment_read_options(attachment, error) || !read_output(request, error))
        return false;
    attachment->stacks_hz = attachment->options.profile_hz;
    attachment->options.sources.stacks_hz = 0;
    if (request->hz &&
        !cli_whole_number("--hz", request->hz, 1, STACKS_MAX_HZ, &attachment->stacks_hz, error))
        return false;
    if (!attachment->duration_ns)
        attachment->duration_ns = attachment->options.profile_ns;
    attachment->options.sources.pause_python = request->pause != NULL;
    /* Probes cost the target something, so they are for the outputs that can show inferences. */
    bool has_timeline =
        request->exports ? request->profile.format == PROFILE_PERFETTO : request->output != NULL;
    if (!has_timeline) {
        attachment->options.hz = COUNTER_HZ;
        attachment->options.sources.no_probes = true;
        attachment->options.sources.gpu = "none";
    }
    attachment->report = request->exports ? CAPTURE_SILENT : CAPTURE_STACKS;
    attachment->no_status = "--no-status";
    return true;
}

static bool name_scratch(struct request *request, struct error *error)
{
    if (!(request->scratch = os_scratch_create(error)))
        return false;
    snprintf(request->recording, sizeof request->recording, "%s/stacks.ispy",
             os_scratch_path(request->scratch));
    request->attachment.typed.output = request->profile.recording = request->recording;
    return true;
}

/* Finds a bad output before the wait, and leaves what is there alone. */
static bool check_output(const struct profile_options *profile, struct error *error)
{
    if (!profile->output)
        return true;
    bool exists = os_file_same(profile->output, profile->output);
    if (exists && profile->overwrite)
        return true;
    FILE *file = os_file_create(profile->output, false, error);
    if (!file)
        return false;
    os_file_close(file, profile->output, NULL);
    os_file_remove(profile->output);
    return true;
}

static int write_profile(const struct profile_options *profile)
{
    struct losses losses = {0};
    struct error error;
    if (!export_profile(profile, &losses, &error))
        return cli_fail("%s", error.text);
    if (profile->output)
        cli_say("Saved to %s", profile->output);
    return EXIT_FINE;
}

static int sample_target(struct request *request, const char *target)
{
    struct attachment *attachment = &request->attachment;
    struct error error;
    request->profile.overwrite = attachment->typed.force != NULL;
    if ((request->exports &&
         (!check_output(&request->profile, &error) || !name_scratch(request, &error))) ||
        !attachment_open(attachment, &error) ||
        !targets_find(&attachment->targets,
                      &(struct target_wish){.text = target, .all = request->all != NULL}, &error))
        return cli_fail("%s", error.text);
    int status = attachment_record(attachment, UNKNOWN);
    return request->exports && status == EXIT_FINE ? write_profile(&request->profile) : status;
}

static int stacks_main(char **words)
{
    struct request request = {0};
    const struct cli_option options[] = {
        {"--duration", "-d", "S", "stop after this many seconds (default 30)",
         &request.attachment.duration},
        {"--hz", NULL, "N", "samples a second of a busy thread, from 1 to 1000 (default 100)",
         &request.hz},
        {"--output", "-o", "FILE", "write to FILE, in the format of its extension",
         &request.output},
        {"--format", NULL, "FORMAT", RECORDING_FORMAT ", " PROFILE_FORMAT_NAMES, &request.format},
        {"--force", "-f", NULL, "overwrite FILE if it exists", &request.attachment.typed.force},
        {"--all", NULL, NULL, "take every process that matches, not just the oldest", &request.all},
        PAUSE_PYTHON_OPTION(request.pause),
        CONFIG_OPTION(request.attachment.typed),
    };
    int status;
    if (!cli_parse(&(struct cli_syntax){&stacks_command, options, COUNT_OF(options), false}, words,
                   &status))
        return status;
    struct error error;
    if (!read_request(&request, &error))
        return cli_wrong_use(&stacks_command, "%s", error.text);
    if (!words[0] || !*words[0] || words[1])
        return cli_wrong_use(&stacks_command, "stacks needs one process id, name or path");
    status = sample_target(&request, words[0]);
    attachment_close(&request.attachment);
    os_scratch_destroy(request.scratch);
    return status;
}

const struct command stacks_command = {
    .name = "stacks",
    .arguments = "TARGET [--duration S] [--hz N] [--format FORMAT] [-o FILE]",
    .summary = "Sample the stacks of a running program and its children",
    .details = "TARGET is a process id, the name of a program or script, or a path. With neither\n"
               "-o nor --format, it prints the hottest functions. Ctrl-C stops it early.",
    .main = stacks_main,
};
