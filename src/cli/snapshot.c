/* inferspy snapshot: saves the recent past of a running `serve`. */
#include "base/text.h"
#include "base/units.h"
#include "cli/listen_options.h"
#include "export/page.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/http_client.h"
#include "server/presence.h"
#include "server/snapshot_route.h"
#include "timeline/file.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json_reader.h"

#define MAX_ANSWER_BYTES 65536
/* A server that is sending has something new at least each second. */
#define SILENCE_NS (60 * NS_PER_S)
/* One that saves the file itself is silent for the seconds after, or for its longest profile. */
#define LONGEST_PROFILE_S 3600

struct snapshot_words {
    const char *output, *force, *after, *stacks, *pid, *server, *token_file;
};

struct snapshot_call {
    const struct snapshot_words *words;
    double after_s;
    struct presence server;
    struct endpoint endpoint;
    struct os_fetch fetch;
    int64_t give_up_ns;
    FILE *file; /* from the first byte on, so that a refusal overwrites nothing */
    size_t size;
    struct buffer answer;
    struct error failure;
};

static bool read_server(struct snapshot_call *call, struct error *error)
{
    struct server_options options;
    const struct listen_words words = {.token_file = call->words->token_file};
    struct error cause;
    if (!endpoint_parse(call->words->server, &call->endpoint, &cause))
        return error_set(error, "--server takes a URL such as http://127.0.0.1:7477, but %s",
                         cause.text);
    if (!listen_options_read(&words, false, &options, error))
        return false;
    if (!*options.token)
        return error_set(error, "--server needs its token, from --token-file or INFERSPY_TOKEN");
    text_copy(call->server.token, sizeof call->server.token, options.token);
    return true;
}

static bool read_words(struct snapshot_call *call, struct error *error)
{
    const struct snapshot_words *words = call->words;
    if (words->force && !words->output)
        return error_set(error, "--force goes with -o");
    if (words->server && words->pid)
        return error_set(error, "choose one of --server and --pid");
    if (words->token_file && !words->server)
        return error_set(error, "--token-file goes with --server");
    return (!words->after ||
            cli_number("--after", words->after, 0, SNAPSHOT_MAX_AFTER_S, &call->after_s, error)) &&
           (!words->pid ||
            cli_whole_number("--pid", words->pid, 1, INT32_MAX, &call->server.pid, error)) &&
           (!words->server || read_server(call, error));
}

static bool find_server(struct snapshot_call *call, struct error *error)
{
    presence_list found = {0};
    struct error passed_over;
    bool listed = presence_find(&found, &passed_over);
    struct phrase names = {0};
    size_t matches = 0;
    int wanted = call->server.pid;
    for (size_t i = 0; i < found.count; i++) {
        phrase_add(&names, ", ", "%d (%s)", found.items[i].pid, found.items[i].origin);
        if (!wanted || found.items[i].pid == wanted) {
            call->server = found.items[i];
            matches++;
        }
    }
    free(found.items);
    if (!listed)
        return error_no_memory(error);
    if (matches == 1)
        return endpoint_parse(call->server.origin, &call->endpoint, error);
    if (found.count)
        return error_set(error, "%s; choose with --pid from %s",
                         matches ? "several servers are running" : "no server has that pid",
                         names.text);
    return error_set(error,
                     "found no running `inferspy serve`%s%s; run this as its user, or name it "
                     "with --server",
                     *passed_over.text ? ", as " : "", passed_over.text);
}

static bool take_bytes(void *context, const uint8_t *bytes, size_t size)
{
    struct snapshot_call *call = context;
    const char *path = call->words->output;
    if (call->fetch.status != 200 || !path) {
        buffer_add(&call->answer, bytes, size);
        return call->answer.size <= MAX_ANSWER_BYTES;
    }
    call->give_up_ns = os_clock_ns() + SILENCE_NS;
    call->size += size;
    if (!call->file && !(call->file = os_file_create(path, call->words->force, &call->failure)))
        return false;
    return fwrite(bytes, 1, size, call->file) == size ||
           error_set(&call->failure, "cannot write %s: %s", path, strerror(errno));
}

static bool keeps_waiting(void *context)
{
    struct snapshot_call *call = context;
    return os_clock_ns() < call->give_up_ns ||
           error_set(&call->failure, "the server at %s does not answer", call->endpoint.url);
}

static bool ask_server(struct snapshot_call *call, struct error *error)
{
    const struct snapshot_words *words = call->words;
    char body[128];
    snprintf(body, sizeof body, "{\"after_s\": %.3f, \"stacks\": %s, \"download\": %s}",
             call->after_s, words->stacks ? "true" : "false", words->output ? "true" : "false");
    double silent_s = words->output ? 0 : call->after_s + (words->stacks ? LONGEST_PROFILE_S : 0);
    call->give_up_ns = os_clock_ns() + SILENCE_NS + (int64_t)(silent_s * NS_PER_S);
    call->endpoint.url[call->endpoint.path_at] = '\0';
    call->fetch = (struct os_fetch){.endpoint = &call->endpoint,
                                    .route = "/api/v1/snapshot",
                                    .body = body,
                                    .body_size = strlen(body),
                                    .body_type = HTTP_JSON,
                                    .key = call->server.token,
                                    .take = take_bytes,
                                    .keeps_waiting = keeps_waiting,
                                    .context = call};
    struct error cause;
    enum os_fetch_outcome outcome = os_fetch(&call->fetch, &cause);
    bool closed = !call->file || os_file_close(call->file, words->output, error);
    if (*call->failure.text)
        return error_set(error, "%s", call->failure.text);
    if (outcome == FETCH_DONE || outcome == FETCH_STOPPED)
        return closed;
    return error_set(error, "cannot get a snapshot from %s: %s%s", call->endpoint.url, cause.text,
                     call->file ? "; what came before that is in the file" : "");
}

static const char *text_in(yajl_val answer, const char *key)
{
    yajl_val value = yajl_tree_get(answer, (const char *[]){key, NULL}, yajl_t_string);
    return YAJL_GET_STRING(value);
}

static int tell_answer(struct snapshot_call *call)
{
    yajl_val answer;
    if (call->answer.failed || json_read_tree(call->answer.bytes, call->answer.size,
                                              JSON_READ_MAX_DEPTH, &answer, NULL) == JSON_NO_MEMORY)
        return cli_fail("out of memory");
    const char *path = text_in(answer, "path"), *profile = text_in(answer, "profile");
    const char *why = text_in(answer, "error"), *fix = text_in(answer, "fix");
    int status = EXIT_FINE;
    if (call->fetch.status == 200 && path) {
        if (text_in(answer, "stacks_error"))
            cli_say("The snapshot lacks stacks: %s.", text_in(answer, "stacks_error"));
        if (profile)
            cli_say("Saved %s and %s", path, profile);
        else
            cli_say("Saved %s", path);
    } else if (why) {
        status = cli_fail("%s%s%s", why, fix ? "; " : "", fix ? fix : "");
    } else {
        status = cli_fail("%s answered with status %d, and not as `inferspy serve` does",
                          call->endpoint.url, call->fetch.status);
    }
    yajl_tree_free(answer);
    return status;
}

static bool count_stack(void *count, const struct stack_sample *sample)
{
    (void)sample;
    ++*(size_t *)count;
    return true;
}

static int tell_download(const struct snapshot_call *call)
{
    const char *path = call->words->output;
    size_t stacks = 0;
    /* A pipe cannot be read back. */
    if (call->words->stacks && os_state_file_size(path) != UNKNOWN) {
        const struct consumer counter = {.context = &stacks, .stack = count_stack};
        if (recording_file_read(path, &counter, &(struct losses){0}, NULL) && !stacks)
            cli_say("It holds no stacks: nothing ran, or `inferspy report` says why.");
    }
    cli_say("Saved %s (%s)", path, format_bytes((double)call->size).text);
    return EXIT_FINE;
}

static bool may_write(const struct snapshot_words *words, struct error *error)
{
    return !words->output || words->force || os_state_file_size(words->output) == UNKNOWN ||
           error_set(error, "%s already exists: choose another name, or add --force",
                     words->output);
}

static int snapshot_main(char **words)
{
    struct snapshot_words typed = {0};
    const struct cli_option options[] = {
        {"--output", "-o", "FILE", "save to FILE, and not in the server's folder", &typed.output},
        {"--force", NULL, NULL, "overwrite FILE if it exists", &typed.force},
        {"--after", NULL, "SECONDS", "also take this much of what comes next", &typed.after},
        {"--stacks", NULL, NULL, "also take a stack profile, and wait for it", &typed.stacks},
        {"--pid", NULL, "PID", "which server, if several are running", &typed.pid},
        {"--server", NULL, "URL", "ask the server at this address", &typed.server},
        {"--token-file", NULL, "FILE", "with --server: its token", &typed.token_file},
    };
    int status;
    if (!cli_parse(&(struct cli_syntax){&snapshot_command, options, COUNT_OF(options), false},
                   words, &status))
        return status;
    if (words[0])
        return cli_wrong_use(&snapshot_command, "snapshot takes no '%s'; name a file with -o",
                             words[0]);
    struct snapshot_call call = {.words = &typed};
    struct error error;
    if (!read_words(&call, &error))
        return cli_wrong_use(&snapshot_command, "%s", error.text);
    if (!may_write(&typed, &error) || !(typed.server || find_server(&call, &error)) ||
        !ask_server(&call, &error))
        status = cli_fail("%s", error.text);
    else
        status = call.file ? tell_download(&call) : tell_answer(&call);
    buffer_free(&call.answer);
    return status;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .arguments = "[-o FILE] [--after SECONDS] [--stacks] [--pid PID | --server URL]",
    .summary = "Save the recent past of a running `serve`",
    .details = "It finds a server that this user started, and needs no address or token for it.\n"
               "The server goes on recording.",
    .main = snapshot_main,
};
