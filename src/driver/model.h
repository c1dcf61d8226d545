/* A session, with inputs that are ready to run. */
#pragma once

#include "driver/input_shapes.h"
#include "driver/ort.h"

/* All zeros at first. */
struct driven_model {
    const struct ort *ort;
    void *session;
    size_t input_count, output_count;
    struct model_input *inputs;
    char **input_names, **output_names;
    void **values;
    char guesses[512];
};

/* `profile` is how the path of a profile begins, or NULL. Close it after a failure too. */
bool driven_model_open(struct driven_model *model, const struct ort *ort, const struct job *job,
                       const char *profile, struct error *error);
/* May be called again, for other values. */
bool driven_model_fill(struct driven_model *model, const struct job *job, struct error *error);
/* For any thread. `outputs` is room for each of them, all NULL, and is left so. */
bool driven_model_run(const struct driven_model *model, void **outputs, int64_t *latency_ns,
                      struct error *error);
void driven_model_close(struct driven_model *model);
