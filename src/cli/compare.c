/* inferspy compare: what changed between two sets of recordings. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/gate_options.h"
#include "cli/recording_options.h"
#include "export/comparison_outputs.h"
#include "os/file.h"

#define MOST_WARM_UP_RUNS 1000000000

struct request {
    const char *json, *markdown, *warm_up, *drift, *from, *to;
    const char *conditions[CLI_REPEATS_MAX + 1], *maps[CLI_REPEATS_MAX + 1];
    struct steady_options reading;
    char **paths[SIDES];
    size_t counts[SIDES];
};

/* Stands in for --vs among the operands, as its place matters. It is known by its address. */
static char divider[] = "vs";

static void mark_divider(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--vs") == 0)
            *words = divider;
}

static bool read_sides(struct request *request, char **operands, struct error *error)
{
    size_t count = 0, dividers = 0, at = 1;
    for (; operands[count]; count++) {
        if (operands[count] == divider) {
            dividers++;
            at = count;
        }
    }
    if (!dividers && count != 2)
        return error_set(error, "name two recordings, or several with --vs between the sides");
    if (dividers > 1 || !at || at + dividers == count)
        return error_set(error, "--vs goes once, between the recordings of A and those of B");
    request->paths[SIDE_A] = operands;
    request->counts[SIDE_A] = at;
    request->paths[SIDE_B] = operands + at + dividers;
    request->counts[SIDE_B] = count - at - dividers;
    for (int side = 0; side < SIDES; side++) {
        char **paths = request->paths[side];
        if (request->counts[side] > COMPARISON_RECORDINGS_MAX)
            return error_set(error, "a side takes at most %d recordings",
                             COMPARISON_RECORDINGS_MAX);
        /* It would pass for a second process with no drift at all. */
        for (size_t i = 0; i < request->counts[side]; i++)
            for (size_t j = 0; j < i; j++)
                if (os_file_same(paths[i], paths[j]))
                    return error_set(error, "%s is in %c twice", paths[i], 'A' + side);
    }
    return true;
}

static bool read_map(struct comparison *comparison, const char *text, struct error *error)
{
    const char *sign = strchr(text, '=');
    if (!sign || sign == text || !sign[1])
        return error_set(error, "--map takes NAME_IN_A=NAME_IN_B, not '%s'", text);
    struct renaming renaming;
    text_copy_bytes(renaming.names[SIDE_A], STEADY_NAME_BYTES, text, (size_t)(sign - text));
    text_copy(renaming.names[SIDE_B], STEADY_NAME_BYTES, sign + 1);
    return ARRAY_PUSH(comparison->renamings, renaming) || error_no_memory(error);
}

static bool read_options(struct request *request, struct comparison *comparison,
                         struct error *error)
{
    int warm_up = (int)UNKNOWN;
    comparison->drift_percent = COMPARISON_DRIFT_PERCENT;
    if (request->json && request->markdown)
        return error_set(error, "--json and --markdown cannot share standard output");
    if (request->warm_up &&
        !cli_whole_number("--warm-up", request->warm_up, 0, MOST_WARM_UP_RUNS, &warm_up, error))
        return false;
    request->reading.warm_up_runs = warm_up;
    for (const char **map = request->maps; *map; map++)
        if (!read_map(comparison, *map, error))
            return false;
    return !request->drift ||
           cli_number("--drift", request->drift, 0, 100, &comparison->drift_percent, error);
}

static bool compare(const struct request *request, struct comparison *comparison, struct gate *gate,
                    struct error *error)
{
    for (int side = 0; side < SIDES; side++) {
        struct side *own = &comparison->sides[side];
        for (size_t i = 0; i < request->counts[side]; i++)
            if (!steady_read(&own->recordings[own->count++], request->paths[side][i],
                             &request->reading, error))
                return false;
    }
    if (!comparison_make(comparison, error))
        return false;
    if (!gate_judge_comparison(gate, comparison))
        return error_no_memory(error);
    if (request->markdown) {
        comparison_write_markdown(stdout, comparison, gate);
    } else if (!request->json) {
        struct text_style style = text_style_of(stdout);
        comparison_write_text(stdout, comparison, gate, &style);
    } else if (!comparison_write_json(stdout, comparison, gate)) {
        return error_no_memory(error);
    }
    return os_file_close(stdout, "standard output", error);
}

static int carry_out(struct request *request, char **operands, struct comparison *comparison)
{
    struct error error;
    struct gate gate = {.is_relative = true};
    int status;
    if (!read_sides(request, operands, &error) || !read_options(request, comparison, &error))
        return cli_wrong_use(&compare_command, "%s", error.text);
    if (!cli_recording_words(&compare_command, (char *[]){operands[0], NULL}, request->from,
                             request->to, &request->reading.from_ns, &request->reading.to_ns,
                             &status) ||
        !cli_gate_read(&compare_command, request->conditions, &gate, &status))
        return status;
    status = compare(request, comparison, &gate, &error)
                 ? cli_gate_status(&gate, request->json || request->markdown)
                 : cli_fail("%s", error.text);
    gate_free(&gate);
    return status;
}

static int compare_main(char **words)
{
    struct request request = {0};
    const char *listed_only = NULL;
    const struct cli_option options[] = {
        {"--vs", NULL, NULL, "goes between the sides, when they are several recordings",
         &listed_only},
        {"--fail-if", NULL, "COND...", "exit with 3 if it holds, such as 'p95>10%'",
         request.conditions},
        {"--map", NULL, "A=B...", "pair a model in A with one of another name in B", request.maps},
        {"--json", NULL, NULL, "print JSON, for scripts", &request.json},
        {"--markdown", NULL, NULL, "print Markdown, for a pull request", &request.markdown},
        {"--warm-up", NULL, "N", "leave out each session's first N inferences, and no others",
         &request.warm_up},
        {"--drift", NULL, "PERCENT", "how much identical processes differ here (default 3)",
         &request.drift},
        {"--from", NULL, "S", "start this many seconds into each recording", &request.from},
        {"--to", NULL, "S", "stop this many seconds into each recording", &request.to},
    };
    const struct cli_syntax syntax = {&compare_command, options, COUNT_OF(options), false};
    int status;
    mark_divider(words);
    if (!cli_parse(&syntax, words, &status))
        return status;
    struct comparison comparison = {0};
    status = carry_out(&request, words, &comparison);
    comparison_free(&comparison);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .arguments = "A B [--fail-if COND] [--map A=B] [--json | --markdown]",
    .summary = "Show what changed between recordings, and catch regressions",
    .details =
        "A is the baseline. For several recordings a side: compare old*.ispy --vs new*.ispy\n"
        "COND is [MODEL:]FIGURE>N%. FIGURE is p50, p95, p99, mean, cpu, energy or rss.\n"
        "It holds if the figure rose by more than N%, and noise does not explain the rise.\n"
        "A missing model or figure is an error.",
    .main = compare_main,
};
