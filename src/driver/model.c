#include "driver/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "driver/input_values.h"
#include "driver/providers.h"
#include "os/clock.h"

#define CANNOT_LOAD "cannot load the model"

static bool create_session(struct driven_model *model, const struct job *job, const char *profile,
                           struct error *error)
{
    const struct ort *ort = model->ort;
    const struct job_settings *settings = &job->settings;
    struct ort_path path;
    void *options;
    if (!ort_check(ort, ort->CreateSessionOptions(&options), CANNOT_LOAD, error))
        return false;
    void *status = ort->SetIntraOpNumThreads(options, settings->threads);
    if (!status && !settings->spins)
        status = ort->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0");
    if (!status && profile)
        status = ort->EnableProfiling(options, ort_path_of(&path, profile));
    bool created =
        ort_check(ort, status, CANNOT_LOAD, error) &&
        providers_append(ort, options, settings->provider, &job->provider_options, error);
    if (created) {
        status = ort->CreateSession(ort->environment, ort_path_of(&path, job->model), options,
                                    &model->session);
        created = ort_check(ort, status, CANNOT_LOAD, error);
    }
    ort->ReleaseSessionOptions(options);
    return created;
}

static bool read_tensor_type(const struct ort *ort, void *type, struct model_input *input,
                             struct error *error)
{
    void *tensor = NULL;
    if (!ort_check(ort, ort->CastTypeInfoToTensorInfo(type, &tensor), CANNOT_LOAD, error))
        return false;
    if (!tensor)
        return error_set(error, "input %s is no tensor, and bench makes up only tensors",
                         input->name);
    if (!ort_check(ort, ort->GetTensorElementType(tensor, &input->type), CANNOT_LOAD, error) ||
        !ort_check(ort, ort->GetDimensionsCount(tensor, &input->rank), CANNOT_LOAD, error))
        return false;
    if (!input_type_name(input->type))
        return error_set(error, "input %s has ONNX element type %d, which bench cannot make up",
                         input->name, input->type);
    if (input->rank > INPUT_MAX_RANK)
        return error_set(error, "input %s has over %d dimensions", input->name, INPUT_MAX_RANK);
    const char *symbols[INPUT_MAX_RANK] = {0};
    void *status = ort->GetDimensions(tensor, input->sizes, input->rank);
    if (!status)
        status = ort->GetSymbolicDimensions(tensor, symbols, input->rank);
    for (size_t axis = 0; axis < input->rank; axis++)
        if (symbols[axis])
            text_copy(input->symbols[axis], sizeof input->symbols[axis], symbols[axis]);
    return ort_check(ort, status, CANNOT_LOAD, error);
}

static bool read_input(struct driven_model *model, size_t i, struct error *error)
{
    const struct ort *ort = model->ort;
    void *type = NULL;
    void *status =
        ort->SessionGetInputName(model->session, i, ort->allocator, &model->input_names[i]);
    if (!status)
        status = ort->SessionGetInputTypeInfo(model->session, i, &type);
    if (!ort_check(ort, status, CANNOT_LOAD, error))
        return false;
    model->inputs[i].name = model->input_names[i];
    bool known = read_tensor_type(ort, type, &model->inputs[i], error);
    ort->ReleaseTypeInfo(type);
    return known;
}

static bool read_signature(struct driven_model *model, struct error *error)
{
    const struct ort *ort = model->ort;
    size_t inputs, outputs;
    if (!ort_check(ort, ort->SessionGetInputCount(model->session, &inputs), CANNOT_LOAD, error) ||
        !ort_check(ort, ort->SessionGetOutputCount(model->session, &outputs), CANNOT_LOAD, error))
        return false;
    model->inputs = calloc(inputs + 1, sizeof *model->inputs);
    model->input_names = calloc(inputs + 1, sizeof *model->input_names);
    model->values = calloc(inputs + 1, sizeof *model->values);
    model->output_names = calloc(outputs + 1, sizeof *model->output_names);
    if (!model->inputs || !model->input_names || !model->values || !model->output_names)
        return error_no_memory(error);
    model->input_count = inputs;
    model->output_count = outputs;
    for (size_t i = 0; i < inputs; i++)
        if (!read_input(model, i, error))
            return false;
    void *status = NULL;
    for (size_t i = 0; !status && i < outputs; i++)
        status =
            ort->SessionGetOutputName(model->session, i, ort->allocator, &model->output_names[i]);
    return ort_check(ort, status, CANNOT_LOAD, error);
}

static bool check_inputs(const struct driven_model *model, const struct job *job,
                         struct error *error)
{
    for (size_t i = 0; i < job->fills.count; i++) {
        const char *name = job->fills.items[i].name;
        bool exists = false;
        for (size_t k = 0; k < model->input_count; k++)
            exists |= strcmp(model->input_names[k], name) == 0;
        if (!exists)
            return error_set(error, "--fill %s: the model has no such input", name);
    }
    double bytes = 0;
    for (size_t i = 0; i < model->input_count; i++)
        bytes += input_bytes(&model->inputs[i]);
    return bytes <= (double)INPUTS_MAX_BYTES ||
           error_set(error, "the inputs would take more than %s: give a smaller --shape",
                     format_bytes((double)INPUTS_MAX_BYTES).text);
}

bool driven_model_open(struct driven_model *model, const struct ort *ort, const struct job *job,
                       const char *profile, struct error *error)
{
    model->ort = ort;
    return create_session(model, job, profile, error) && read_signature(model, error) &&
           input_shapes_settle(model->inputs, model->input_count, &job->shapes, model->guesses,
                               sizeof model->guesses, error) &&
           check_inputs(model, job, error) && driven_model_fill(model, job, error);
}

static void release_values(const struct ort *ort, void **values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i])
            ort->ReleaseValue(values[i]);
        values[i] = NULL;
    }
}

bool driven_model_fill(struct driven_model *model, const struct job *job, struct error *error)
{
    release_values(model->ort, model->values, model->input_count);
    for (size_t i = 0; i < model->input_count; i++)
        if (!input_make(model->ort, &model->inputs[i], job, &model->values[i], error))
            return false;
    return true;
}

bool driven_model_run(const struct driven_model *model, void **outputs, int64_t *latency_ns,
                      struct error *error)
{
    int64_t start_ns = os_clock_ns();
    void *status =
        model->ort->Run(model->session, NULL, model->input_names, model->values, model->input_count,
                        model->output_names, model->output_count, outputs);
    *latency_ns = os_clock_ns() - start_ns;
    release_values(model->ort, outputs, model->output_count);
    return ort_check(model->ort, status, "the model failed", error);
}

static void free_names(const struct ort *ort, char **names, size_t count)
{
    for (size_t i = 0; i < count && names[i]; i++)
        ort_check(ort, ort->AllocatorFree(ort->allocator, names[i]), "", NULL);
    free(names);
}

void driven_model_close(struct driven_model *model)
{
    release_values(model->ort, model->values, model->input_count);
    free_names(model->ort, model->input_names, model->input_count);
    free_names(model->ort, model->output_names, model->output_count);
    free(model->values);
    free(model->inputs);
    if (model->session)
        model->ort->ReleaseSession(model->session);
}
