#include "export/report_json.h"

#include <math.h>

#include "analysis/summary.h"
#include "export/devices_json.h"
#include "export/json_figures.h"
#include "export/models_json.h"
#include "export/report_findings.h"
#include "export/report_functions.h"
#include "export/report_marks.h"
#include "timeline/schema.h"

#define SCHEMA_VERSION 1

/* Interpolation at a range's edge leaves fractions of a count or a byte. */
static void put_total(struct json *json, const char *key, const struct measure *measure)
{
    json_number(json, key, round(measure_total(measure)));
}

static void put_gauge(struct json *json, const char *key, const struct measure *measure)
{
    json_spread(json, key, measure_spread(measure, 1));
}

static void put_recording(struct json *json, const struct summary *summary)
{
    const struct recording_definition *recording = &summary->recording;
    json_begin_object(json, "recording");
    json_name(json, "version", recording->version);
    json_name(json, "os", recording->os);
    json_name(json, "os_release", recording->os_release);
    json_name(json, "architecture", recording->architecture);
    json_known(json, "hz", recording->hz);
    json_seconds(json, "duration_s",
                 known_or_nan(summary->range.end_ns - summary->range.origin_ns));
    json_bool(json, "cut_short", summary->losses.cut_short);
    json_integer(json, "lost_chunks", summary->losses.lost_chunks);
    json_seconds(json, "lost_s", known_or_nan(summary->losses.lost_ns));
    if (*summary->snapshot_cause) {
        json_begin_object(json, "snapshot");
        json_text(json, "cause", summary->snapshot_cause);
        json_seconds(json, "at_s", known_or_nan(summary->snapshot_ns - summary->range.origin_ns));
        json_end_object(json);
    }
    json_end_object(json);
    json_name(json, "thread_source", recording->thread_source);
}

static void put_target(struct json *json, const struct summary *summary)
{
    const struct task *target = summary_target(summary);
    int64_t pid = summary->recording.target_pid;
    json_begin_object(json, "target");
    json_known(json, "pid", pid ? pid : UNKNOWN);
    json_text(json, "name", target ? target->name : NULL);
    if (summary->ended && !summary->signalled)
        json_integer(json, "exit_code", summary->exit_value);
    else
        json_null(json, "exit_code");
    json_known(json, "signal", summary->signalled ? summary->exit_value : UNKNOWN);
    json_name(json, "signal_name", summary->signalled ? summary->signal_name : NULL);
    bool has_exited = summary->ended || summary->gone;
    json_text(json, "state", has_exited ? "exited" : summary->still_running ? "running" : NULL);
    json_end_object(json);
}

/* The keys that the whole tree and each of its processes share. */
static void put_usage(struct json *json, const struct summary *summary,
                      const struct measure *measures, const char *thread_count_key)
{
    json_seconds(json, "cpu_seconds", measure_total(&measures[METRIC_CPU_TIME]));
    json_spread(json, "cpu_percent", summary_core_percent(summary, &measures[METRIC_CPU_TIME]));
    json_seconds(json, "cpu_wait_seconds", measure_total(&measures[METRIC_CPU_WAIT]));
    put_gauge(json, "rss_bytes", &measures[METRIC_RSS]);
    put_gauge(json, "pss_bytes", &measures[METRIC_PSS]);
    put_gauge(json, "private_bytes", &measures[METRIC_PRIVATE_BYTES]);
    put_gauge(json, "vms_bytes", &measures[METRIC_VMS]);
    put_gauge(json, thread_count_key, &measures[METRIC_THREADS]);
    put_gauge(json, "handles", &measures[METRIC_HANDLES]);
    put_total(json, "io_read_bytes", &measures[METRIC_IO_READ]);
    put_total(json, "io_write_bytes", &measures[METRIC_IO_WRITE]);
    put_total(json, "disk_read_bytes", &measures[METRIC_DISK_READ]);
    put_total(json, "disk_write_bytes", &measures[METRIC_DISK_WRITE]);
    put_total(json, "page_faults", &measures[METRIC_PAGE_FAULTS]);
    put_total(json, "major_faults", &measures[METRIC_MAJOR_FAULTS]);
    put_total(json, "context_switches", &measures[METRIC_CONTEXT_SWITCHES]);
}

static void put_system(struct json *json, const struct summary *summary)
{
    const struct measure *system = summary->system;
    json_begin_object(json, "system");
    json_text(json, "scope", "host");
    json_known(json, "cpu_count", summary->recording.cpu_count);
    json_spread(json, "cpu_percent", summary_system_cpu_percent(summary));
    json_spread(json, "memory_percent", summary_memory_percent(system));
    put_gauge(json, "memory_used_bytes", &system[METRIC_MEMORY_USED]);
    json_number(json, "memory_total_bytes", measure_last(&system[METRIC_MEMORY_TOTAL]));
    put_total(json, "disk_read_bytes", &system[METRIC_DISK_READ]);
    put_total(json, "disk_write_bytes", &system[METRIC_DISK_WRITE]);
    put_total(json, "net_rx_bytes", &system[METRIC_NET_RX]);
    put_total(json, "net_tx_bytes", &system[METRIC_NET_TX]);
    json_begin_array(json, "cpus");
    for (size_t i = 0; i < summary->cpus.count; i++) {
        json_begin_object(json, NULL);
        json_text(json, "cpu", summary->cpus.items[i]->name);
        json_spread(json, "cpu_percent", summary_cpu_percent(summary->cpus.items[i]));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_cgroup(struct json *json, const struct summary *summary)
{
    const struct measure *cgroup = summary->cgroup;
    bool measured = false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        measured |= cgroup[metric].known;
    if (!measured) {
        json_null(json, "cgroup");
        return;
    }
    json_begin_object(json, "cgroup");
    json_number(json, "cpu_limit_cores", measure_last(&cgroup[METRIC_CPU_LIMIT]) / 1000);
    json_seconds(json, "cpu_seconds", measure_total(&cgroup[METRIC_CPU_TIME]));
    json_spread(json, "cpu_percent", summary_core_percent(summary, &cgroup[METRIC_CPU_TIME]));
    put_total(json, "periods", &cgroup[METRIC_CPU_PERIODS]);
    put_total(json, "throttled_periods", &cgroup[METRIC_THROTTLED_PERIODS]);
    json_seconds(json, "throttled_seconds", measure_total(&cgroup[METRIC_THROTTLED_TIME]));
    json_number(json, "memory_limit_bytes", measure_last(&cgroup[METRIC_MEMORY_TOTAL]));
    put_gauge(json, "memory_used_bytes", &cgroup[METRIC_MEMORY_USED]);
    json_spread(json, "memory_percent", summary_memory_percent(cgroup));
    json_end_object(json);
}

static void put_omitted_tasks(struct json *json, const char *key, const struct task_list *list)
{
    json_begin_object(json, key);
    json_integer(json, "count", list->omitted.count);
    json_seconds(json, "cpu_seconds", list->omitted.cpu_ns);
    json_end_object(json);
}

static void put_labels(struct json *json, const struct process_definition *labels)
{
    json_begin_object(json, "labels");
    json_name(json, "target", labels->target);
    json_name(json, "container", labels->container);
    json_name(json, "container_name", labels->container_name);
    json_name(json, "pod", labels->pod);
    json_name(json, "pod_uid", labels->pod_uid);
    json_name(json, "pod_namespace", labels->pod_namespace);
    json_name(json, "unit", labels->unit);
    json_end_object(json);
}

static void put_process(struct json *json, const struct summary *summary,
                        const struct task *process)
{
    json_begin_object(json, NULL);
    json_known(json, "pid", process->pid);
    json_known(json, "parent_pid", process->parent_pid);
    json_text(json, "name", process->name);
    if (process->labels)
        put_labels(json, &process->labels->process);
    put_usage(json, summary, process->measures, "thread_count");
    json_begin_array(json, "threads");
    for (size_t i = 0; i < process->threads.kept.count; i++) {
        const struct task *thread = process->threads.kept.items[i];
        json_begin_object(json, NULL);
        json_integer(json, "tid", thread->tid);
        json_text(json, "name", thread->name);
        json_seconds(json, "cpu_seconds",
                     tasks_thread_ns(&summary->tasks, thread, METRIC_CPU_TIME));
        json_seconds(json, "cpu_wait_seconds",
                     tasks_thread_ns(&summary->tasks, thread, METRIC_CPU_WAIT));
        json_end_object(json);
    }
    json_end_array(json);
    put_omitted_tasks(json, "threads_omitted", &process->threads);
    json_end_object(json);
}

static void put_quality(struct json *json, const struct summary *summary)
{
    json_begin_array(json, "unavailable");
    for (size_t i = 0; i < summary->unavailable.count; i++) {
        const struct unavailable_definition *missing = &summary->unavailable.items[i]->unavailable;
        json_begin_object(json, NULL);
        json_text(json, "what", missing->what);
        json_text(json, "why", missing->why);
        json_text(json, "fix", missing->fix);
        json_end_object(json);
    }
    json_end_array(json);

    json_number(json, "dropped", summary->dropped);
    json_begin_array(json, "drops");
    for (size_t i = 0; i < summary->drops.count; i++) {
        json_begin_object(json, NULL);
        json_text(json, "what", summary->drops.items[i].what);
        json_number(json, "count", summary->drops.items[i].count);
        json_end_object(json);
    }
    json_end_array(json);

    json_begin_object(json, "overhead");
    json_number(json, "cpu_percent", summary_overhead_percent(summary));
    json_seconds(json, "cpu_seconds", measure_total(&summary->collector[METRIC_CPU_TIME]));
    json_number(json, "cpu_us_per_sample", summary_cpu_ns_per_sample(summary) / NS_PER_US);
    put_total(json, "late_samples", &summary->collector[METRIC_LATE_SAMPLES]);
    json_begin_array(json, "rate_changes");
    for (size_t i = 0; i < summary->rate_changes.kept; i++) {
        const struct rate_change *change = &summary->rate_changes.latest[i];
        json_begin_object(json, NULL);
        json_seconds(json, "at_s", (double)(change->time_ns - summary->recording.start_ns));
        json_known(json, "hz", change->hz);
        json_text(json, "why", change->why);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);

    json_begin_array(json, "metrics");
    for (size_t i = 0; i < summary->sources.count; i++) {
        const struct track_definition *track = &summary->sources.items[i]->track;
        json_begin_object(json, NULL);
        json_text(json, "name", track->name);
        json_text(json, "scope", track_scope_name(track->scope));
        json_text(json, "unit", track->unit);
        json_ms(json, "resolution_ms", known_or_nan(track->resolution_ns));
        json_ms(json, "step_ms", known_or_nan(track->step_ns));
        json_name(json, "source", track->source);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_trace(struct json *json, const struct summary *summary)
{
    if (!summary->trace)
        return;
    const struct trace_definition *trace = &summary->trace->trace;
    json_begin_object(json, summary_is_imported(summary) ? "import" : "etw");
    if (summary_is_imported(summary)) {
        json_text(json, "file", trace->file);
        json_name(json, "covers", trace->covers);
        json_name(json, "damage", trace->damage);
    }
    json_known(json, "events", trace->events);
    json_known(json, "cpu_samples", trace->cpu_samples);
    json_known(json, "busy_cpu_samples", trace->busy_cpu_samples);
    json_begin_array(json, "providers");
    for (size_t i = 0; i < summary->providers.count; i++) {
        const struct provider_definition *provider = &summary->providers.items[i]->provider;
        json_begin_object(json, NULL);
        json_text(json, "guid", provider->guid);
        json_name(json, "name", provider->name);
        json_known(json, "events", provider->events);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

/* Frees `json`, which may be NULL. */
static bool put_report(struct json *json, const struct summary *summary)
{
    if (!json)
        return false;
    json_begin_object(json, NULL);
    json_integer(json, "schema", SCHEMA_VERSION);
    json_bool(json, "complete", summary_is_complete(summary));
    json_seconds(json, "from_s", (double)range_offset_ns(&summary->range));
    json_seconds(json, "duration_s", (double)summary->duration_ns);
    put_recording(json, summary);
    put_target(json, summary);
    models_json_write(json, &summary->models);

    json_begin_object(json, "process");
    put_total(json, "samples", &summary->collector[METRIC_SAMPLES]);
    put_usage(json, summary, summary->target, "threads");
    json_end_object(json);
    put_system(json, summary);
    put_cgroup(json, summary);

    json_begin_array(json, "processes");
    for (size_t i = 0; i < summary->tasks.processes.kept.count; i++)
        put_process(json, summary, summary->tasks.processes.kept.items[i]);
    json_end_array(json);
    put_omitted_tasks(json, "processes_omitted", &summary->tasks.processes);

    devices_json_write(json, summary);
    hot_functions_json_write(json, &summary->hot);
    marks_json_write(json, &summary->marks);
    findings_json_write(json, &summary->findings);
    put_trace(json, summary);
    put_quality(json, summary);
    json_end_object(json);
    json_end_line(json);
    json_destroy(json);
    return true;
}

bool report_json_write(FILE *stream, const struct summary *summary)
{
    return put_report(json_create(stream, true), summary);
}

bool report_json_add(struct buffer *out, const struct summary *summary)
{
    return put_report(json_create_in(out, true), summary) && !out->failed;
}
