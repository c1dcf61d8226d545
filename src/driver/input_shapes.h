/* Gives each free dimension of a model's inputs a size: the user's, or a usual one. */
#pragma once

#include "driver/job.h"

#define INPUT_MAX_RANK 16

struct model_input {
    char *name;
    int type; /* ONNXTensorElementDataType */
    size_t rank;
    int64_t sizes[INPUT_MAX_RANK];     /* negative while free */
    char symbols[INPUT_MAX_RANK][128]; /* the model's names for them; or "" */
};

/* Reads sizes such as 1x3x224x224. */
bool input_shape_parse(const char *text, int64_t sizes[INPUT_MAX_RANK], size_t *rank,
                       struct error *error);
/* `guesses` gets the sizes that nobody gave, as --shape would take them. */
bool input_shapes_settle(struct model_input *inputs, size_t count, const struct job_pairs *shapes,
                         char *guesses, size_t capacity, struct error *error);

struct shape_text {
    char text[512];
};
/* A free dimension is shown by its name. */
struct shape_text input_shape_text(const struct model_input *input);
/* Ignores the case of `name`. `word` is in lower case. */
bool input_name_has(const char *name, const char *word);
