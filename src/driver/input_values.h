/* Makes up a tensor that a model will accept. It is the same every time. */
#pragma once

#include "driver/input_shapes.h"
#include "driver/ort.h"

#define INPUTS_MAX_BYTES (INT64_C(2) << 30)

/* NULL for a type that cannot be made up. */
const char *input_type_name(int type);
/* As a double, which cannot overflow. */
double input_bytes(const struct model_input *input);
/* True if its values depend on the job's `id_limit`. */
bool input_holds_ids(const struct model_input *input, const struct job *job);
/* The caller releases `*value`, also after a failure. */
bool input_make(const struct ort *ort, const struct model_input *input, const struct job *job,
                void **value, struct error *error);
