#include "analysis/surroundings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define SATURATED_SHARE 0.95
#define KEPT_NS (60 * NS_PER_S)
#define FORGET_EVERY_NS (10 * NS_PER_S)
#define READINGS_KEPT 131072
#define RIVAL_READINGS_KEPT 1024
/* Rivals are looked for only once runs have waited, so the nearest reading may be this far off. */
#define RIVAL_REACH_NS NS_PER_S

static struct tally *tally_of(struct surroundings *surroundings, enum metric metric,
                              const struct track_definition *track)
{
    if (*track->instance)
        return NULL;
    if (track->scope == SCOPE_CGROUP)
        return metric == METRIC_THROTTLED_TIME ? &surroundings->throttled : NULL;
    if (track->scope == SCOPE_SYSTEM)
        return metric == METRIC_CPU_TIME ? &surroundings->machine_cpu : NULL;
    if (track->scope != SCOPE_TARGET)
        return NULL;
    return metric == METRIC_CPU_WAIT       ? &surroundings->wait
           : metric == METRIC_PAGE_FAULTS  ? &surroundings->faults
           : metric == METRIC_MAJOR_FAULTS ? &surroundings->major_faults
                                           : NULL;
}

static bool add_rival(struct surroundings *surroundings, const struct track_definition *track,
                      struct sample previous, struct sample next)
{
    if (next.time_ns <= previous.time_ns || next.value <= previous.value)
        return true;
    if (surroundings->rivals.count == RIVAL_READINGS_KEPT) {
        surroundings->rivals.count /= 2;
        memcpy(surroundings->rivals.items, surroundings->rivals.items + surroundings->rivals.count,
               surroundings->rivals.count * sizeof(struct rival_reading));
    }
    size_t count = surroundings->rivals.count;
    int64_t latest_end_ns = count ? surroundings->rivals.items[count - 1].latest_end_ns : 0;
    struct rival_reading reading = {
        .latest_end_ns = max_i64(latest_end_ns, next.time_ns),
        .cpu = {previous.time_ns, next.time_ns, (double)(next.value - previous.value)},
        .pid = track->pid,
    };
    text_copy(reading.name, sizeof reading.name, track->instance);
    return ARRAY_PUSH(surroundings->rivals, reading);
}

bool surroundings_add(struct surroundings *surroundings, enum metric metric,
                      const struct track_definition *track, struct series *series,
                      const struct sample *samples, size_t count)
{
    struct tally *tally = tally_of(surroundings, metric, track);
    if (!tally &&
        (metric != METRIC_RIVAL_CPU_TIME || track->scope != SCOPE_SYSTEM || !*track->instance))
        return true;
    if (tally && tally->intervals.count > READINGS_KEPT)
        tally_forget(tally, tally->intervals.items[READINGS_KEPT / 2].end_ns);
    /* A rival's series feeds no measure, so nothing else moves it on. */
    struct series copy = *series, *walk = tally ? &copy : series;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].value < 0)
            continue;
        if (walk->has_previous &&
            !(tally ? tally_add(tally, walk, samples[i])
                    : add_rival(surroundings, track, walk->previous, samples[i])))
            return false;
        walk->previous = samples[i];
        walk->has_previous = true;
    }
    return true;
}

static void forget(struct tally *tally, int64_t time_ns)
{
    /* The last interval stays, to show that the counter is read though it stands still. */
    if (tally->intervals.count)
        tally_forget(tally,
                     min_i64(time_ns, tally->intervals.items[tally->intervals.count - 1].start_ns));
}

void surroundings_advance(struct surroundings *surroundings, const device_list *devices,
                          int64_t now_ns)
{
    int64_t old_ns = now_ns - KEPT_NS;
    if (old_ns < surroundings->forgotten_ns + FORGET_EVERY_NS)
        return;
    surroundings->forgotten_ns = old_ns;
    forget(&surroundings->wait, old_ns);
    forget(&surroundings->machine_cpu, old_ns);
    forget(&surroundings->throttled, old_ns);
    forget(&surroundings->faults, old_ns);
    forget(&surroundings->major_faults, old_ns);
    for (size_t i = 0; i < devices->count; i++)
        forget(&devices->items[i]->throttle.recent, old_ns);
}

void surroundings_free(struct surroundings *surroundings)
{
    free(surroundings->wait.intervals.items);
    free(surroundings->throttled.intervals.items);
    free(surroundings->faults.intervals.items);
    free(surroundings->major_faults.intervals.items);
    free(surroundings->machine_cpu.intervals.items);
    free(surroundings->rivals.items);
}

/* The sum of the intervals that touch a stretch, widened to their ends. */
static struct interval enclosing(const struct tally *tally, int64_t start_ns, int64_t end_ns)
{
    struct interval whole = {start_ns, end_ns, tally->intervals.count ? 0 : NAN};
    for (size_t i = tally_after(tally, start_ns);
         i < tally->intervals.count && tally->intervals.items[i].start_ns < end_ns; i++) {
        whole.start_ns = min_i64(whole.start_ns, tally->intervals.items[i].start_ns);
        whole.end_ns = max_i64(whole.end_ns, tally->intervals.items[i].end_ns);
        whole.amount += tally->intervals.items[i].amount;
    }
    return whole;
}

static double most_waiting_ns(const struct surroundings *surroundings, bool may_use_device,
                              int64_t start_ns, int64_t end_ns)
{
    double wait_ns = enclosing(&surroundings->wait, start_ns, end_ns).amount;
    /* A caller that is off the CPU may just as well be waiting for its device. */
    if (!isnan(wait_ns) || may_use_device || surroundings->cpu_count <= 0)
        return wait_ns;
    struct interval busy = enclosing(&surroundings->machine_cpu, start_ns, end_ns);
    double all_ns = (double)surroundings->cpu_count * (double)(busy.end_ns - busy.start_ns);
    return isnan(busy.amount) ? NAN : busy.amount >= SATURATED_SHARE * all_ns ? INFINITY : 0;
}

static double throttled_share(const struct surroundings *surroundings, int64_t start_ns,
                              int64_t end_ns)
{
    struct interval throttled = enclosing(&surroundings->throttled, start_ns, end_ns);
    if (!(throttled.amount > 0))
        return throttled.amount;
    /* A throttled thread counts as waiting, so the two are compared over the same time. */
    double wait_ns = enclosing(&surroundings->wait, throttled.start_ns, throttled.end_ns).amount;
    return wait_ns > throttled.amount ? throttled.amount / wait_ns : 1;
}

static void look_at_device(const struct device *device, const struct interval *stretch,
                           struct meanwhile *meanwhile)
{
    double length_ns = (double)(stretch->end_ns - stretch->start_ns);
    double own_ns = tally_during(&device->own.busiest.busy.recent, stretch);
    if (!device->is_accelerator || own_ns == 0)
        return;
    double others_ns = tally_during(&device->whole.busiest.busy.recent, stretch) - own_ns;
    if (!isnan(others_ns))
        meanwhile->device_busy =
            fmax(meanwhile->device_busy, fmin(fmax(others_ns, 0) / length_ns, 1));
    meanwhile->device_throttled = fmax(meanwhile->device_throttled,
                                       tally_during(&device->throttle.recent, stretch) / length_ns);
}

struct meanwhile surroundings_during(const struct surroundings *surroundings,
                                     const device_list *devices, int64_t start_ns, int64_t end_ns)
{
    end_ns = max_i64(end_ns, start_ns + 1);
    struct interval faults = enclosing(&surroundings->faults, start_ns, end_ns);
    struct meanwhile meanwhile = {
        .wait_ns = most_waiting_ns(surroundings, devices != NULL, start_ns, end_ns),
        .throttled_share = throttled_share(surroundings, start_ns, end_ns),
        .faults = faults.amount,
        .major_faults = enclosing(&surroundings->major_faults, start_ns, end_ns).amount,
        .faults_ns = (double)(faults.end_ns - faults.start_ns),
        .device_busy = NAN,
        .device_throttled = NAN,
    };
    for (size_t i = 0; devices && i < devices->count; i++)
        look_at_device(devices->items[i], &(struct interval){start_ns, end_ns, 0}, &meanwhile);
    return meanwhile;
}

static void credit(struct rivals *rivals, const struct rival_reading *reading, double wait_ns)
{
    struct rival *rival = NULL, *least = rivals->items;
    for (size_t i = 0; i < rivals->count && !rival; i++) {
        if (rivals->items[i].pid == reading->pid)
            rival = &rivals->items[i];
        else if (rivals->items[i].wait_ns < least->wait_ns)
            least = &rivals->items[i];
    }
    if (!rival) {
        rival = rivals->count < RIVALS_KEPT ? &rivals->items[rivals->count++] : least;
        *rival = (struct rival){.pid = reading->pid};
    }
    memcpy(rival->name, reading->name, sizeof rival->name);
    rival->cpu_ns += reading->cpu.amount;
    rival->seen_ns += (double)(reading->cpu.end_ns - reading->cpu.start_ns);
    rival->wait_ns += wait_ns;
}

static double cores_of(const struct rival_reading *reading)
{
    return reading->cpu.amount / (double)(reading->cpu.end_ns - reading->cpu.start_ns);
}

static int64_t distance_ns(const struct interval *a, const struct interval *b)
{
    return max_i64(max_i64(a->start_ns - b->end_ns, b->start_ns - a->end_ns), 0);
}

void surroundings_blame(const struct surroundings *surroundings, const struct interval *stretch,
                        int64_t pid, struct rivals *rivals)
{
    const struct rival_reading *readings = surroundings->rivals.items;
    int64_t nearest_ns = RIVAL_REACH_NS;
    double cores = 0;
    size_t first = surroundings->rivals.count;
    while (first && readings[first - 1].latest_end_ns >= stretch->start_ns - RIVAL_REACH_NS)
        first--;
    for (size_t i = first; i < surroundings->rivals.count; i++) {
        int64_t away_ns = distance_ns(&readings[i].cpu, stretch);
        if (away_ns < nearest_ns) {
            nearest_ns = away_ns;
            cores = 0;
        }
        if (away_ns == nearest_ns && readings[i].pid != pid)
            cores += cores_of(&readings[i]);
    }
    /* They cannot have taken more time than they used. */
    double each_ns = fmin(stretch->amount / cores, (double)(stretch->end_ns - stretch->start_ns));
    for (size_t i = first; cores > 0 && i < surroundings->rivals.count; i++)
        if (readings[i].pid != pid && distance_ns(&readings[i].cpu, stretch) == nearest_ns)
            credit(rivals, &readings[i], each_ns * cores_of(&readings[i]));
}

static int largest_part_first(const void *left, const void *right)
{
    const struct rival *a = left, *b = right;
    if (a->wait_ns != b->wait_ns)
        return a->wait_ns > b->wait_ns ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

void rivals_sort(struct rivals *rivals)
{
    qsort(rivals->items, rivals->count, sizeof *rivals->items, largest_part_first);
}
