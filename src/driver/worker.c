#include "driver/worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/input_values.h"
#include "driver/progress.h"
#include "driver/providers.h"
#include "driver/timing.h"
#include "os/machine.h"

static void describe_inputs(const struct driven_model *model, char *out, size_t capacity)
{
    static const char more[] = ", ...";
    for (size_t i = 0, used = 0; i < model->input_count; i++) {
        const struct model_input *input = &model->inputs[i];
        size_t room = capacity - sizeof more - used;
        size_t size = (size_t)snprintf(out + used, room, "%s%s %s[%s]", i ? ", " : "", input->name,
                                       input_type_name(input->type), input_shape_text(input).text);
        if (size >= room) {
            memcpy(out + used, more, sizeof more);
            return;
        }
        used += size;
    }
}

/* A model does not say how large its vocabulary is, so smaller ids are tried until some fit. */
static bool run_once(struct driven_model *model, struct job *job, struct error *error)
{
    void **outputs = calloc(model->output_count + 1, sizeof *outputs);
    if (!outputs)
        return error_no_memory(error);
    bool has_ids = false;
    for (size_t i = 0; i < model->input_count; i++)
        has_ids |= input_holds_ids(&model->inputs[i], job);
    int64_t latency_ns;
    bool ran = driven_model_run(model, outputs, &latency_ns, error);
    while (!ran && has_ids && job->id_limit > 1) {
        job->id_limit = job->id_limit > 10 ? 10 : job->id_limit > 2 ? 2 : 1;
        ran = driven_model_fill(model, job, error) &&
              driven_model_run(model, outputs, &latency_ns, error);
    }
    free(outputs);
    return ran;
}

static bool probe(const struct ort *ort, struct driven_model *model, struct job *job,
                  const char *folder, struct job_result *result)
{
    struct error *error = &result->error;
    text_copy(result->version, sizeof result->version, ort->version);
    if (!providers_list(ort, &result->available, error))
        return false;
    const char *provider = providers_resolve(&result->available, job->settings.provider, error);
    if (!provider)
        return false;
    text_copy(job->settings.provider, sizeof job->settings.provider, provider);
    text_copy(result->provider, sizeof result->provider, provider);

    char profile[JOB_PATH_BYTES + 16];
    snprintf(profile, sizeof profile, "%s/placement", folder);
    bool is_cpu = strcmp(provider, CPU_PROVIDER) == 0;
    if (!driven_model_open(model, ort, job, is_cpu ? NULL : profile, error))
        return false;
    describe_inputs(model, result->inputs, sizeof result->inputs);
    text_copy(result->guesses, sizeof result->guesses, model->guesses);
    if (!run_once(model, job, error))
        return false;
    result->id_limit = job->id_limit;
    return is_cpu || providers_read_placement(ort, model->session, &result->placed, error);
}

static _Noreturn void serve_job(const char *folder)
{
    static struct job job;
    static struct job_result result;
    struct error *error = &result.error;
    struct ort ort = {0};
    struct driven_model model = {.ort = &ort};
    if (job_file_take(folder, "job", &job, sizeof job, error) &&
        ort_load(&ort, job.library, job.is_probe, error)) {
        if (*job.label)
            progress_show(job.label, 0, "loading");
        result.done = job.is_probe ? probe(&ort, &model, &job, folder, &result)
                                   : driven_model_open(&model, &ort, &job, NULL, error) &&
                                         timing_measure(&model, &job, &result.timing, error);
    }
    struct error failure;
    bool told = job_file_write(folder, "result", &result, sizeof result, &failure);
    if (!told)
        fprintf(stderr, "inferspy: %s\n", failure.text);
    driven_model_close(&model);
    if (ort.environment)
        ort.ReleaseEnv(ort.environment);
    /* Providers' exit handlers can hang or crash, and have nothing to add. */
    fflush(stderr);
    _Exit(told && result.done ? EXIT_SUCCESS : EXIT_FAILURE);
}

void worker_serve_if_asked(void)
{
    const char *value = os_environment_get(JOB_FOLDER_VARIABLE);
    if (!value)
        return;
    char folder[JOB_PATH_BYTES];
    snprintf(folder, sizeof folder, "%s", value);
    serve_job(folder);
}
