#include "analysis/causes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Short beside the time between readings. */
#define LONGEST_MERGED_NS (50 * NS_PER_MS)
#define PENDING_SEARCHED 8
#define MOST_PENDING 4096
/* A moment that went through text may be a little early. */
#define ASKED_SLACK_NS NS_PER_US

static const struct {
    const char *id, *words;
} names[CAUSE_COUNT] = {
    [CAUSE_INPUT_SIZE] = {"input-size", "a larger input"},
    [CAUSE_CPU_CONTENTION] = {"cpu-contention", "waiting for a CPU"},
    [CAUSE_CPU_THROTTLED] = {"cpu-throttled", "the cgroup's CPU limit"},
    [CAUSE_POOL_CONTENTION] = {"pool-contention", "another session's pool"},
    [CAUSE_PAGING] = {"paging", "page faults"},
    [CAUSE_DEVICE_BUSY] = {"device-busy", "a busy device"},
    [CAUSE_DEVICE_THROTTLED] = {"device-throttled", "a throttled device"},
    [CAUSE_COLD_START] = {"cold-start", "a cold session"},
    [CAUSE_UNEXPLAINED] = {"unexplained", "unexplained"},
};

const char *cause_id(enum cause cause)
{
    return names[cause].id;
}

const char *cause_words(enum cause cause)
{
    return names[cause].words;
}

double causes_input_size(const char *inputs)
{
    double size = NAN;
    for (const char *at = strchr(inputs, '['); at; at = strchr(at, '[')) {
        double elements = 1;
        do {
            double length = 0;
            const char *first = ++at;
            for (; *at >= '0' && *at <= '9'; at++)
                length = fmin(length * 10 + (*at - '0'), 0x1p62);
            elements = at == first ? elements : fmin(elements * length, 0x1p62);
        } while (*at == ',');
        if (*at == ']' && (!at[1] || at[1] == ' '))
            size = isnan(size) ? elements : size + elements;
    }
    return size;
}

int64_t causes_blocked_ns(const struct span *span)
{
    /* An asynchronous run has no caller to watch. */
    if (span->thread_cpu_ns < 0 || (span->call == CALL_ASYNC && span->thread_wait_ns < 0))
        return UNKNOWN;
    int64_t off_cpu_ns = max_i64(span->end_ns - span->start_ns - span->thread_cpu_ns, 0);
    return max_i64(off_cpu_ns - max_i64(span->thread_wait_ns, 0), 0);
}

/* For what is done for every run: fmin() is a call, to look for NAN. */
static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double wait_of(const struct span *span)
{
    return (double)span->thread_wait_ns + (double)max_i64(span->pool_wait_ns, 0);
}

double causes_pool_share(const struct span *span)
{
    if (span->thread_wait_ns < 0 || span->other_pools_ns < 0)
        return NAN;
    return span->other_pools_ns ? lesser((double)span->other_pools_ns / wait_of(span), 1) : 0;
}

/* A run as it arrives. */
struct arrival {
    const struct span *span;
    int64_t at_ns, pid;
    bool is_cold;
};

static struct witnessed_run *witness(const struct arrival *arrival)
{
    const struct span *span = arrival->span;
    size_t size = strlen(span->inputs) + 1;
    struct witnessed_run *run = calloc(1, sizeof *run + size);
    if (!run)
        return NULL;
    run->span = *span;
    run->span.inputs = memcpy(run->inputs, span->inputs, size);
    run->span.error = "";
    run->at_ns = arrival->at_ns;
    run->pid = arrival->pid;
    run->is_cold = arrival->is_cold;
    return run;
}

static int64_t latency_of(const struct span *span)
{
    return span->end_ns - span->start_ns;
}

/* Ties fall as in runs.c, so that the two lists begin alike. */
static bool rank(struct causes *causes, size_t most, const struct arrival *arrival)
{
    const struct span *span = arrival->span;
    size_t place = causes->slowest.count;
    while (place && latency_of(&causes->slowest.items[place - 1]->span) < latency_of(span))
        place--;
    if (place == most)
        return true;
    struct witnessed_run *run = witness(arrival);
    if (!run || !ARRAY_RESERVE(causes->slowest, causes->slowest.count + 1)) {
        free(run);
        return false;
    }
    struct witnessed_run **runs = causes->slowest.items;
    if (causes->slowest.count == most)
        free(runs[--causes->slowest.count]);
    memmove((void *)&runs[place + 1], (void *)&runs[place],
            (causes->slowest.count++ - place) * sizeof(struct witnessed_run *));
    runs[place] = run;
    causes->has_unsettled = true;
    return true;
}

/* Of runs that overlap, the one asked for is that which began nearest to the moment. */
static bool take_if_asked(struct causes *causes, int64_t at_ns, const struct arrival *arrival)
{
    int64_t since_ns = at_ns - arrival->at_ns;
    if (since_ns < -ASKED_SLACK_NS || since_ns > latency_of(arrival->span) ||
        (causes->asked && llabs(causes->asked->at_ns - at_ns) <= llabs(since_ns)))
        return true;
    free(causes->asked);
    causes->asked = witness(arrival);
    causes->has_unsettled = true;
    return causes->asked != NULL;
}

static struct pending_runs *pending_for(struct causes *causes, const struct span *span, int64_t pid)
{
    size_t count = causes->pending.count;
    for (size_t back = 1; back <= PENDING_SEARCHED && back <= count; back++) {
        struct pending_runs *pending = &causes->pending.items[count - back];
        int64_t start_ns = min_i64(pending->start_ns, span->start_ns);
        int64_t end_ns = max_i64(pending->end_ns, span->end_ns);
        if (count == MOST_PENDING ||
            (pending->pid == pid && end_ns - start_ns <= LONGEST_MERGED_NS)) {
            pending->start_ns = start_ns;
            pending->end_ns = end_ns;
            return pending;
        }
    }
    struct pending_runs fresh = {.start_ns = span->start_ns, .end_ns = span->end_ns, .pid = pid};
    return ARRAY_PUSH(causes->pending, fresh) ? &causes->pending.items[count] : NULL;
}

/* Threads wait side by side, so the run lost the share of its threads' time that was waiting. */
static double delay_of(const struct span *span)
{
    double wait_ns = wait_of(span), latency_ns = (double)latency_of(span);
    if (wait_ns <= 0)
        return 0;
    double cpu_ns = (double)max_i64(span->thread_cpu_ns, 0) + (double)max_i64(span->pool_cpu_ns, 0);
    return lesser(latency_ns * wait_ns / (wait_ns + cpu_ns), wait_ns);
}

static bool add_delays(struct causes *causes, const struct span *span, int64_t pid)
{
    struct pending_runs *pending = pending_for(causes, span, pid);
    if (!pending)
        return false;
    int64_t blocked_ns = causes_blocked_ns(span);
    pending->latency_ns += (double)latency_of(span);
    if (blocked_ns == UNKNOWN)
        return true;
    if (span->thread_wait_ns < 0) {
        pending->unsplit_ns += (double)blocked_ns;
    } else {
        double delay_ns = delay_of(span), pool_share = causes_pool_share(span);
        pending->blocked_ns += (double)blocked_ns;
        pending->wait_ns += delay_ns;
        pending->pool_wait_ns += pool_share > 0 ? delay_ns * pool_share : 0;
        causes->delayed_runs += delay_ns > 0 && 10 * delay_ns >= (double)latency_of(span);
        causes->is_measured[CAUSE_CPU_CONTENTION] = true;
        causes->is_measured[CAUSE_POOL_CONTENTION] |= !isnan(pool_share);
        if (!histogram_add(&causes->wait_ns, (int64_t)lesser(wait_of(span), 0x1p62)))
            return false;
    }
    return histogram_add(&causes->blocked_ns, blocked_ns) &&
           histogram_add(&causes->cpu_ns, span->thread_cpu_ns);
}

bool causes_add(struct causes *causes, const struct run_question *question,
                const struct range *range, const struct span *span, int64_t pid, bool is_cold)
{
    size_t most = question->slowest > RUNS_SLOWEST ? question->slowest : RUNS_SLOWEST;
    struct arrival arrival = {span, span->start_ns - range->origin_ns, pid, is_cold};
    return histogram_add(is_cold ? &causes->cold_ns : &causes->warm_ns, latency_of(span)) &&
           add_delays(causes, span, pid) && rank(causes, most, &arrival) &&
           (question->session != span->session || take_if_asked(causes, question->at_ns, &arrival));
}

static void lose(struct causes *causes, enum cause cause, double lost_ns)
{
    if (isnan(lost_ns))
        return;
    causes->lost_ns[cause] += lost_ns;
    causes->is_measured[cause] = true;
}

static void settle_pending(struct causes *causes, const struct surroundings *surroundings,
                           const device_list *devices, const struct pending_runs *runs)
{
    struct meanwhile then =
        surroundings_during(surroundings, devices, runs->start_ns, runs->end_ns);
    double guessed_ns = isnan(then.wait_ns) ? 0 : fmin(runs->unsplit_ns, then.wait_ns);
    double wait_ns = runs->wait_ns + guessed_ns;
    double free_share = isnan(then.throttled_share) ? 1 : 1 - then.throttled_share;
    double contended_ns = (wait_ns - runs->pool_wait_ns) * free_share;
    causes->is_measured[CAUSE_CPU_CONTENTION] |= !isnan(then.wait_ns) && causes->blocked_ns.count;
    causes->lost_ns[CAUSE_CPU_CONTENTION] += contended_ns;
    causes->lost_ns[CAUSE_POOL_CONTENTION] += runs->pool_wait_ns * free_share;
    if (causes->is_measured[CAUSE_CPU_CONTENTION])
        lose(causes, CAUSE_CPU_THROTTLED, wait_ns * then.throttled_share);
    if (contended_ns > 0)
        surroundings_blame(surroundings,
                           &(struct interval){runs->start_ns, runs->end_ns, contended_ns},
                           runs->pid, &causes->rivals);

    if (!isnan(then.faults)) {
        double covered_ns = fmin(runs->latency_ns, (double)(runs->end_ns - runs->start_ns));
        double part = covered_ns / then.faults_ns, major = fmax(then.major_faults, 0);
        double blocked_ns = runs->blocked_ns + runs->unsplit_ns - guessed_ns;
        causes->faults += then.faults * part;
        causes->major_faults += major * part;
        causes->faults_ns += covered_ns;
        lose(causes, CAUSE_PAGING,
             fmin(fmin(blocked_ns, major * MAJOR_FAULT_NS) + then.faults * part * MINOR_FAULT_NS,
                  fmax(runs->latency_ns - wait_ns, 0)));
    }
    lose(causes, CAUSE_DEVICE_BUSY, runs->latency_ns * then.device_busy);
    lose(causes, CAUSE_DEVICE_THROTTLED, runs->latency_ns * then.device_throttled);
}

/* False if it is too early. */
static bool settle_run(struct witnessed_run *run, const struct surroundings *surroundings,
                       const device_list *devices, int64_t until_ns)
{
    if (!run || run->is_settled)
        return true;
    if (run->span.end_ns > until_ns)
        return false;
    struct interval stretch = {run->span.start_ns, run->span.end_ns,
                               (double)latency_of(&run->span)};
    run->meanwhile = surroundings_during(surroundings, devices, stretch.start_ns, stretch.end_ns);
    surroundings_blame(surroundings, &stretch, run->pid, &run->rivals);
    rivals_sort(&run->rivals);
    run->is_settled = true;
    return true;
}

void causes_settle(struct causes *causes, const struct surroundings *surroundings,
                   const device_list *devices, int64_t until_ns)
{
    devices = causes->may_use_accelerator ? devices : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < causes->pending.count; i++) {
        if (causes->pending.items[i].end_ns > until_ns)
            causes->pending.items[kept++] = causes->pending.items[i];
        else
            settle_pending(causes, surroundings, devices, &causes->pending.items[i]);
    }
    causes->pending.count = kept;
    if (!causes->has_unsettled)
        return;
    causes->has_unsettled = !settle_run(causes->asked, surroundings, devices, until_ns);
    for (size_t i = 0; i < causes->slowest.count; i++)
        causes->has_unsettled |=
            !settle_run(causes->slowest.items[i], surroundings, devices, until_ns);
}

/* The least size that half of the runs with a known one do not exceed. */
static double median_size(const struct shapes *shapes)
{
    double median = NAN, sizes[SHAPES_A_MODEL];
    for (size_t i = 0; i < shapes->kept.count; i++)
        sizes[i] = causes_input_size(shapes->kept.items[i]->inputs);
    for (size_t i = 0; i < shapes->kept.count; i++) {
        int64_t balance = 0;
        for (size_t k = 0; k < shapes->kept.count; k++)
            balance += shapes->kept.items[k]->latency_ns.count *
                       ((sizes[k] <= sizes[i]) - (sizes[k] > sizes[i]));
        if (balance >= 0)
            median = fmin(median, sizes[i]);
    }
    return median;
}

void causes_finish(struct causes *causes, const struct runs *runs)
{
    const struct histogram *cold = &causes->cold_ns, *warm = &causes->warm_ns;
    causes->typical_ns = histogram_percentile(warm->count ? warm : cold, 50);
    causes->typical_size = median_size(&runs->shapes);
    for (size_t i = 0; i < runs->shapes.kept.count && !isnan(causes->typical_size); i++) {
        const struct shape *shape = runs->shapes.kept.items[i];
        double more_ns = histogram_percentile(&shape->latency_ns, 50) - causes->typical_ns;
        bool is_larger = causes_input_size(shape->inputs) > causes->typical_size;
        lose(causes, CAUSE_INPUT_SIZE,
             is_larger ? fmax(more_ns, 0) * (double)shape->latency_ns.count : 0);
    }
    if (warm->count && cold->count)
        lose(causes, CAUSE_COLD_START,
             fmax(cold->sum - (double)cold->count * causes->typical_ns, 0));
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (!causes->is_measured[cause])
            causes->lost_ns[cause] = NAN;
    rivals_sort(&causes->rivals);
}

void causes_free(struct causes *causes)
{
    histogram_free(&causes->cold_ns);
    histogram_free(&causes->warm_ns);
    histogram_free(&causes->wait_ns);
    histogram_free(&causes->blocked_ns);
    histogram_free(&causes->cpu_ns);
    for (size_t i = 0; i < causes->slowest.count; i++)
        free(causes->slowest.items[i]);
    free((void *)causes->slowest.items);
    free(causes->asked);
    free(causes->pending.items);
}
