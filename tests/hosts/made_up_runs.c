/*
 * made_up_runs OUT [KEY=VALUE...]: writes a recording of inferences whose true figures are known,
 * through the real recorder. Each `model=PATH` runs in turn with the settings before it. The test
 * tests/e2e/test_compare.py reads it.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "timeline/file.h"
#include "timeline/metrics.h"
#include "timeline/recorder.h"

#define START_NS (1000 * NS_PER_S)
#define TICK_NS (10 * NS_PER_MS)
#define PID 700

static double seed = 1, runs = 400, ms = 5;
static double jitter;                /* of each run by itself, as a share */
static double wander, memory = 40;   /* noise that lasts about `memory` runs */
static double drift;                 /* noise that lasts for the whole process */
static double tail, tail_every = 10; /* how much longer one run in so many takes */
static double cold = 1;              /* times as long: a session's first runs, and the first 5% */
static double cpu = 1;               /* cores in use; negative if not measured */
static double rss_mib = 100, loading_mib, watts, fail_every, session_runs;
static const char *providers = "CPUExecutionProvider", *inputs = "x[1,8]";
static const char *operator_type; /* takes all of a run but for 1 ms of Relu */

static const struct {
    const char *key;
    double *number;
    const char **text;
} settings[] = {
#define NUMBER(name)                                                                               \
    {                                                                                              \
#name, &(name), NULL                                                                       \
    }
#define TEXT(name)                                                                                 \
    {                                                                                              \
#name, NULL, &(name)                                                                       \
    }
    NUMBER(seed),        NUMBER(runs),   NUMBER(ms),          NUMBER(jitter),
    NUMBER(wander),      NUMBER(memory), NUMBER(drift),       NUMBER(tail),
    NUMBER(tail_every),  NUMBER(cold),   NUMBER(cpu),         NUMBER(rss_mib),
    NUMBER(loading_mib), NUMBER(watts),  NUMBER(fail_every),  NUMBER(session_runs),
    TEXT(providers),     TEXT(inputs),   TEXT(operator_type),
};

static struct recorder *recorder;
static int64_t now_ns = START_NS, sampled_ns = START_NS;
static uint32_t rss_track, energy_track, busy_track;

static double uniform(void)
{
    static uint64_t count;
    uint64_t bits = ((uint64_t)seed << 32 | ++count) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xD6E8FEB86659FD93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return ((double)(bits >> 11) + 0.5) / 0x1p53;
}

static double normal(void)
{
    double radius = sqrt(-2 * log(uniform()));
    return radius * cos(2 * acos(-1) * uniform());
}

static bool append(void *file, const uint8_t *chunk, size_t size)
{
    return recording_file_append(file, chunk, size, NULL);
}

static uint32_t define(struct definition definition)
{
    return recorder_define(recorder, &definition);
}

static uint32_t add_track(enum metric metric, enum track_scope scope, uint32_t device)
{
    struct track_definition track = metric_track(metric, scope);
    track.device = device;
    track.resolution_ns = TICK_NS;
    return recorder_track(recorder, &track);
}

static void sample_until_now(double mib)
{
    if (watts > 0 && !energy_track) {
        uint32_t gpu = define((struct definition){
            .kind = DEFINITION_DEVICE, .device = {"gpu", "0", "Made-up GPU", "made up"}});
        energy_track = add_track(METRIC_ENERGY, SCOPE_DEVICE, gpu);
        busy_track = add_track(METRIC_BUSY_TIME, SCOPE_DEVICE, gpu);
    }
    for (; sampled_ns <= now_ns; sampled_ns += TICK_NS) {
        int64_t elapsed_ns = sampled_ns - START_NS;
        if (mib > 0)
            recorder_sample(recorder, rss_track, sampled_ns, (int64_t)(mib * 0x1p20));
        if (energy_track) {
            recorder_sample(recorder, energy_track, sampled_ns,
                            (int64_t)(watts * (double)elapsed_ns / 1e3));
            recorder_sample(recorder, busy_track, sampled_ns, elapsed_ns);
        }
        if (elapsed_ns % (50 * TICK_NS) == 0)
            recorder_flush(recorder, now_ns, now_ns, false);
    }
}

static void operate(const struct span *run, const char *type, int64_t from_ns, int64_t to_ns)
{
    recorder_operator(recorder, &(struct operator_span){run->session, PID, PID,
                                                        from_ns == run->start_ns, from_ns, to_ns, 0,
                                                        run->start_ns, type, type, providers});
}

static void infer(uint32_t session, int64_t ns, bool fails)
{
    struct span run = {
        .kind = SPAN_INFERENCE,
        .outcome = fails ? OUTCOME_FAILED : OUTCOME_OK,
        .attribution = cpu < 0 ? ATTRIBUTION_NONE : ATTRIBUTION_EXACT,
        .session = session,
        .tid = PID,
        .start_ns = now_ns,
        .end_ns = now_ns + ns,
        .thread_cpu_ns = cpu < 0 ? UNKNOWN : (int64_t)(cpu * (double)ns),
        .inputs = inputs,
    };
    recorder_span(recorder, &run);
    if (operator_type) {
        operate(&run, "Relu", run.start_ns, run.start_ns + NS_PER_MS);
        operate(&run, operator_type, run.start_ns + NS_PER_MS, run.end_ns);
    }
    now_ns = run.end_ns;
    sample_until_now(rss_mib);
}

static bool is_each(long i, double every)
{
    return every >= 1 && (i + 1) % (long)every == 0;
}

static void run_model(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const struct definition definition = {
        .kind = DEFINITION_SESSION,
        .session = {PID, name, path, providers, "1.24.2", "c-api", 1, 1, 0, 0, 0, 0, 0, ""},
    };
    uint32_t session = define(definition);
    double level = drift * normal(), slow = normal(), kept = exp(-1 / memory);
    for (long i = 0, own = 0; i < (long)runs; i++, own++) {
        slow = kept * slow + sqrt(1 - kept * kept) * normal();
        double factor = exp(level + wander * slow + jitter * normal());
        factor *= own < 2 || i < (long)runs / 20 ? cold : 1;
        factor *= is_each(i, tail_every) ? 1 + tail : 1;
        infer(session, (int64_t)(ms * factor * NS_PER_MS), is_each(i, fail_every));
        if (is_each(i, session_runs)) {
            recorder_retire(recorder, session, now_ns);
            session = define(definition);
            own = -1;
        }
    }
}

static bool obey(char *word)
{
    char *value = strchr(word, '=');
    if (!value)
        return false;
    *value++ = '\0';
    if (strcmp(word, "model") == 0) {
        now_ns += 10 * TICK_NS;
        sample_until_now(rss_mib + loading_mib);
        run_model(value);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(word, settings[i].key) != 0)
            continue;
        if (settings[i].number)
            *settings[i].number = strtod(value, NULL);
        else
            *settings[i].text = value;
        return true;
    }
    return false;
}

int main(int count, char **words)
{
    struct error error = {"usage: made_up_runs OUT [KEY=VALUE...]"};
    struct recording_file *file = count > 1 ? recording_file_create(words[1], true, &error) : NULL;
    recorder = file ? recorder_create(append, file) : NULL;
    if (!recorder) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    define((struct definition){
        .kind = DEFINITION_RECORDING,
        .recording = {INFERSPY_VERSION, "Linux", "made up", "x86_64", 4, START_NS, 100, PID, ""},
    });
    rss_track = add_track(METRIC_RSS, SCOPE_TARGET, 0);
    bool understood = true;
    for (int i = 2; i < count; i++)
        understood &= obey(words[i]);
    recorder_flush(recorder, now_ns, now_ns, true);
    recorder_destroy(recorder);
    return !recording_file_close(file, NULL) || !understood;
}
