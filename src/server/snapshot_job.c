#include "server/snapshot_job.h"

#include <stdlib.h>

#include "os/clock.h"
#include "server/shared_totals.h"

/* py-spy hands its last samples over only once it has been stopped. */
#define STACKS_DELAY_NS (2 * NS_PER_S)

static enum profile_format format_of(const struct config_profiling *profiling)
{
    return profiling->output_format == CONFIG_FORMAT_FLAMEGRAPH ? PROFILE_FLAMEGRAPH
           : profiling->output_format == CONFIG_FORMAT_FOLDED   ? PROFILE_FOLDED
                                                                : PROFILE_SPEEDSCOPE;
}

/* Returns when the last of them will be on the timeline. */
static int64_t start_stacks(struct snapshot_job *job)
{
    const struct config_profiling *profiling = &job->means->profiling;
    /* Stacks that are always sampled show what led to the cause, so the profile takes them all. */
    if (profiling->trigger == CONFIG_PROFILE_CONTINUOUS) {
        job->stacks_from_ns = 0;
        return 0;
    }
    int64_t duration_ns = (int64_t)(profiling->duration_seconds * NS_PER_S);
    if (job->stacks_from_ns == UNKNOWN)
        job->stacks_from_ns = max_i64(0, os_clock_ns() - snapshot_origin_ns(job->snapshot));
    stack_switch_start(job->means->stacks, profiling->sampling_rate_hz, duration_ns,
                       &job->stack_flaw);
    /* Python's stacks may be sampled although native ones are refused. */
    struct feed_status status;
    feed_status(job->means->feed, &status);
    return status.stacks_until_ns ? os_clock_ns() + duration_ns + STACKS_DELAY_NS : 0;
}

struct snapshot_job *snapshot_job_begin(const struct snapshot_means *means,
                                        const struct snapshot_order *order, struct error *error)
{
    struct snapshot_job *job = calloc(1, sizeof *job);
    if (!job) {
        error_no_memory(error);
        return NULL;
    }
    job->means = means;
    job->stacks_from_ns = UNKNOWN;
    job->snapshot =
        snapshot_begin(means->feed, &order->cause, os_clock_ns() + order->after_ns,
                       order->is_download ? SIZE_MAX : (size_t)means->quota_bytes, error);
    if (job->snapshot && !order->is_download)
        job->has_file = snapshot_file_create(means->store, order->cause.kind, &job->file, error);
    if (!job->snapshot || !(job->has_file || order->is_download)) {
        snapshot_job_destroy(job);
        return NULL;
    }
    if (order->wants_stacks)
        snapshot_extend(job->snapshot, start_stacks(job));
    return job;
}

void snapshot_job_join(struct snapshot_job *job, const struct snapshot_order *order)
{
    snapshot_add_cause(job->snapshot, &order->cause);
    snapshot_extend(job->snapshot, os_clock_ns() + order->after_ns);
    if (order->wants_stacks)
        snapshot_extend(job->snapshot, start_stacks(job));
}

static bool finish(struct snapshot_job *job, struct error *error)
{
    if (!snapshot_file_finish(&job->file, error))
        return false;
    shared_totals_report(feed_totals(job->means->feed), TOTAL_SNAPSHOTS, NULL, 1);
    struct error flaw;
    if (job->stacks_from_ns != UNKNOWN &&
        !snapshot_file_add_profile(job->means->store, &job->file, format_of(&job->means->profiling),
                                   job->stacks_from_ns, &flaw) &&
        !*job->stack_flaw.text)
        job->stack_flaw = flaw;
    return true;
}

enum snapshot_progress snapshot_job_step(struct snapshot_job *job, struct error *error)
{
    struct buffer bytes = {0};
    bool goes_on = snapshot_read(job->snapshot, &bytes), has_bytes = bytes.size > 0;
    bool written = bytes.failed
                       ? error_no_memory(error)
                       : !has_bytes || snapshot_file_append(job->means->store, &job->file,
                                                            bytes.bytes, bytes.size, error);
    buffer_free(&bytes);
    if (written && goes_on)
        return has_bytes ? SNAPSHOT_WRITING : SNAPSHOT_WAITING;
    return written && finish(job, error) ? SNAPSHOT_SAVED : SNAPSHOT_FAILED;
}

void snapshot_job_destroy(struct snapshot_job *job)
{
    if (!job)
        return;
    if (job->has_file)
        snapshot_file_release(job->means->store, &job->file);
    snapshot_destroy(job->snapshot);
    free(job);
}
