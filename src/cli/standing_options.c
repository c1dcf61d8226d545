#include "cli/standing_options.h"

#include "base/text.h"
#include "monitor/targets_match.h"
#include "sources/onnxruntime/hook_address.h"

static bool read_follow(const char *text, struct standing_options *options, struct error *error)
{
    if (!*text || target_pid(text) != UNKNOWN)
        return error_set(error, "--follow needs a name or a path; for a process id, use --target");
    options->followed.label = text_file_name(text);
    *(target_is_path(text) ? &options->followed.path : &options->followed.name) = text;
    options->rules = (struct target_rules){&options->followed, 1};
    return true;
}

bool standing_options_read(const struct standing_words *words, const struct config *config,
                           bool is_one_off, struct standing_options *options, struct error *error)
{
    *options = (struct standing_options){0};
    if (is_one_off)
        return !(words->follow || words->hook_socket || words->print_env) ||
               error_set(error, "--target and --next begin one recording, so they do not go with "
                                "--follow, --hook-socket or --print-env");
    options->rules = (struct target_rules){config->targets.items, config->targets.count};
    if (words->follow && !read_follow(words->follow, options, error))
        return false;
    options->hook_socket = words->hook_socket ? words->hook_socket : config->hook_socket;
    if (!options->hook_socket)
        return !words->print_env ||
               error_set(error, "--print-env needs --hook-socket, or a file with hook_socket");
    if (!hook_socket_check(options->hook_socket, error))
        return !words->hook_socket && config_blame(config, &config->hook_socket, error);
    if (!hook_socket_is_offered && !words->hook_socket && !words->print_env) {
        options->hook_socket = NULL;
        options->skips_hook_socket = true;
    }
    return true;
}

bool standing_is_wanted(const struct standing_options *options)
{
    return options->rules.count || options->hook_socket;
}

int standing_print_environment(const struct standing_options *options)
{
    struct error error;
    return hook_socket_print_environment(options->hook_socket, stdout, &error)
               ? 0
               : cli_fail("%s", error.text);
}
