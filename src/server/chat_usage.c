#include "server/chat_usage.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/energy_share.h"
#include "export/devices_json.h"
#include "export/json_figures.h"
#include "os/clock.h"

#define CHUNK_WAIT_NS (10 * NS_PER_S)
#define NEARLY_ALL 0.999
/* With fewer in a response, what came just before or after it shows in its figures. */
#define FEWEST_READINGS 4

/* A track that stands still has no samples, and that is known only once they are overdue. */
static const int64_t looks_after_ms[] = {100, 250, 550, 1200, 2600};

static bool is_covered(const struct summary *summary, const struct measure *measure)
{
    return measure->covered_ns >= NEARLY_ALL * (double)summary->duration_ns;
}

static bool is_settled(const struct summary *summary)
{
    bool settled = is_covered(summary, &summary->target[METRIC_CPU_TIME]) &&
                   is_covered(summary, &summary->target[METRIC_RSS]);
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct device *device = summary->devices.items[i];
        const struct figure *figures[] = {&device->own.busiest.busy, &device->whole.busiest.busy,
                                          &device->energy, &device->power};
        for (size_t j = 0; j < COUNT_OF(figures) && device->lost_at_ns == UNKNOWN; j++)
            settled &= !figures[j]->resolution_ns || is_covered(summary, &figures[j]->measure);
        if (!device->is_accelerator)
            settled &= is_covered(summary, &summary->system[METRIC_CPU_TIME]);
    }
    return settled;
}

static bool analyse(struct chat_usage *usage, const struct chat_response *response)
{
    struct error *error = &usage->failure.error;
    chat_usage_free(usage);
    struct feed_status status;
    feed_status(usage->feed, &status);
    if (strcmp(status.recording, usage->recording) != 0 || status.flushed_ns < response->end_ns)
        return error_set(error, "the recording ended before the response did");
    usage->analysis = analysis_create(&(struct analysis_options){
        .from_ns = response->start_ns - status.start_ns,
        .to_ns = max_i64(response->end_ns, response->start_ns + 1) - status.start_ns,
        .is_one_burst = true,
    });
    if (!usage->analysis)
        return error_no_memory(error);
    struct consumer consumer = analysis_consumer(usage->analysis);
    struct losses losses;
    if (feed_replay(usage->feed, usage->recording, response->start_ns, response->end_ns, &consumer,
                    &losses, error))
        usage->summary = analysis_finish(usage->analysis, &losses, error);
    return usage->summary != NULL;
}

void chat_usage_measure(struct chat_usage *usage, const struct chat_response *response,
                        const struct chat_listener *listener)
{
    if (!*usage->recording)
        return;
    usage->failure.fix = NULL;
    if (!response->was_accepted) {
        error_set(&usage->failure.error, "the server did not begin a response");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(looks_after_ms); i++) {
        int64_t look_ns = response->end_ns + looks_after_ms[i] * NS_PER_MS;
        bool goes_on =
            feed_wait_for(usage->feed, look_ns, max_i64(look_ns, os_clock_ns()) + CHUNK_WAIT_NS);
        if (!analyse(usage, response) || !goes_on || is_settled(usage->summary) ||
            listener->has_left(listener->context))
            return;
    }
}

void chat_usage_free(struct chat_usage *usage)
{
    analysis_destroy(usage->analysis);
    usage->analysis = NULL;
    usage->summary = NULL;
}

/* Writing. */

static void put_lack(struct json *json, const char *what, const char *why, const char *fix)
{
    json_begin_object(json, NULL);
    json_text(json, "what", what);
    json_text(json, "why", why);
    json_text(json, "fix", fix && *fix ? fix : NULL);
    json_end_object(json);
}

/* The recording's other lacks, such as of inference events, are not the response's. */
static bool is_about_devices(const struct summary *summary, const char *what)
{
    for (size_t i = 0; i < summary->devices.count; i++)
        if (strstr(what, summary->devices.items[i]->definition->device.name))
            return true;
    static const char *const words[] = {"accelerator", "device", "energy", "gpu", "npu"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(what, words[i]))
            return true;
    return false;
}

static void put_lacks(struct json *json, const struct summary *summary, struct spread cpu,
                      double joules)
{
    json_begin_array(json, "unavailable");
    if (isnan(cpu.mean))
        put_lack(json, "cpu", "the server's CPU time was not read often enough in this response",
                 NULL);
    if (!summary->target[METRIC_RSS].known)
        put_lack(json, "memory", "the server's memory was not read during this response", NULL);
    if (isnan(joules) && !summary_unavailable(summary, "energy"))
        put_lack(json, "energy", "no meter that the server drew on was read throughout", NULL);
    for (size_t i = 0; i < summary->unavailable.count; i++) {
        const struct unavailable_definition *lack = &summary->unavailable.items[i]->unavailable;
        if (is_about_devices(summary, lack->what))
            put_lack(json, lack->what, lack->why, lack->fix);
    }
    json_end_array(json);
}

static bool holds_more_than(const struct summary *summary, int32_t pid)
{
    const struct task_list *processes = &summary->tasks.processes;
    for (size_t i = 0; i < processes->kept.count; i++) {
        const struct task *process = processes->kept.items[i];
        bool has_parent = false;
        for (size_t j = 0; j < processes->kept.count && !has_parent; j++)
            has_parent = processes->kept.items[j]->pid == process->parent_pid;
        if (!has_parent && process->pid != pid)
            return true;
    }
    return false;
}

static void put_coarseness(struct json *json, const struct summary *summary, const char *what,
                           int64_t resolution_ns)
{
    if (resolution_ns <= summary->duration_ns / FEWEST_READINGS)
        return;
    char text[512];
    snprintf(text, sizeof text,
             "Readings of %.300s come every %.0f ms, which is coarse for so short a response.",
             what, (double)resolution_ns / NS_PER_MS);
    json_text(json, NULL, text);
}

static void put_notes(struct json *json, const struct chat_usage *usage, struct energy_share energy)
{
    const struct summary *summary = usage->summary;
    json_begin_array(json, "notes");
    if (usage->overlaps_another)
        json_text(json, NULL, "Another response was under way, and these figures include it.");
    if (holds_more_than(summary, usage->pid))
        json_text(json, NULL, "These figures include the other processes of the recording.");
    if (!isnan(energy.joules) && !energy.covers_cpu)
        json_text(json, NULL, "The energy leaves the CPU out, as it has no meter here.");
    if (summary->recording.hz > 0)
        put_coarseness(json, summary, "CPU time and memory", NS_PER_S / summary->recording.hz);
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct device *device = summary->devices.items[i];
        if (device->is_accelerator && measure_total(&device->own.busiest.busy.measure) != 0)
            put_coarseness(json, summary, device->definition->device.name,
                           max_i64(engine_figure(&device->own.busiest)->resolution_ns,
                                   engine_figure(&device->whole.busiest)->resolution_ns));
    }
    json_end_array(json);
}

static void put_nothing(struct json *json, const struct chat_failure *failure)
{
    static const char *const figures[] = {"cpu_percent", "cpu_seconds",      "rss_bytes",
                                          "joules",      "joules_per_token", "joules_estimated"};
    static const char *const lists[] = {"devices", "energy", "notes"};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_null(json, figures[i]);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        json_begin_array(json, lists[i]);
        json_end_array(json);
    }
    json_begin_array(json, "unavailable");
    put_lack(json, "resource usage", failure->error.text, failure->fix);
    json_end_array(json);
}

void chat_usage_write(struct json *json, const struct chat_usage *usage,
                      const struct chat_response *response)
{
    const struct summary *summary = usage->summary;
    json_text(json, "recording", summary ? usage->recording : NULL);
    if (!summary) {
        put_nothing(json, &usage->failure);
        return;
    }
    const struct measure *cpu_time = &summary->target[METRIC_CPU_TIME];
    struct spread cpu = summary_core_percent(summary, cpu_time);
    json_spread(json, "cpu_percent", cpu);
    json_number(json, "cpu_seconds", isnan(cpu.mean) ? NAN : measure_total(cpu_time) / NS_PER_S);
    json_spread(json, "rss_bytes", measure_spread(&summary->target[METRIC_RSS], 1));
    devices_json_write(json, summary);

    struct energy_share energy = energy_share_of_target(summary);
    json_number(json, "joules", energy.joules);
    json_number(json, "joules_per_token",
                response->tokens > 0 ? energy.joules / (double)response->tokens : NAN);
    if (isnan(energy.joules))
        json_null(json, "joules_estimated");
    else
        json_bool(json, "joules_estimated", energy.is_estimated);
    put_notes(json, usage, energy);
    put_lacks(json, summary, cpu, energy.joules);
}
