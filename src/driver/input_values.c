#include "driver/input_values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum element {
    UNSUPPORTED,
    FLOAT32,
    FLOAT64,
    FLOAT16,
    BFLOAT16,
    INTEGER,
    BOOLEAN,
    STRING
};

/* By ONNXTensorElementDataType. A string's size is about that of the runtime's own object. */
static const struct element_type {
    const char *name;
    enum element element;
    size_t size;
} element_types[] = {
    [1] = {"float32", FLOAT32, 4},  [2] = {"uint8", INTEGER, 1},      [3] = {"int8", INTEGER, 1},
    [4] = {"uint16", INTEGER, 2},   [5] = {"int16", INTEGER, 2},      [6] = {"int32", INTEGER, 4},
    [7] = {"int64", INTEGER, 8},    [8] = {"string", STRING, 40},     [9] = {"bool", BOOLEAN, 1},
    [10] = {"float16", FLOAT16, 2}, [11] = {"float64", FLOAT64, 8},   [12] = {"uint32", INTEGER, 4},
    [13] = {"uint64", INTEGER, 8},  [16] = {"bfloat16", BFLOAT16, 2},
};

enum pattern {
    ALL_SAME,
    FRACTIONS,
    BYTES,
    POSITIONS,
    IDS
};

const char *input_type_name(int type)
{
    return type >= 0 && (size_t)type < COUNT_OF(element_types) ? element_types[type].name : NULL;
}

static double element_count(const struct model_input *input)
{
    double count = 1;
    for (size_t axis = 0; axis < input->rank; axis++)
        count *= (double)input->sizes[axis];
    return count;
}

double input_bytes(const struct model_input *input)
{
    return element_count(input) * (double)element_types[input->type].size;
}

static enum pattern pattern_of(const struct model_input *input, const struct job *job, double *same)
{
    const struct element_type *type = &element_types[input->type];
    const struct job_pair *fill = job_pairs_find(&job->fills, input->name);
    bool is_mask = input_name_has(input->name, "mask");
    *same = fill ? strtod(fill->value, NULL) : is_mask;
    if (fill || is_mask || type->element == BOOLEAN)
        return ALL_SAME;
    if (type->element != INTEGER)
        return FRACTIONS;
    if (input_name_has(input->name, "type") || input_name_has(input->name, "segment"))
        return ALL_SAME;
    if (input_name_has(input->name, "position"))
        return POSITIONS;
    return type->size == 1 ? BYTES : IDS;
}

bool input_holds_ids(const struct model_input *input, const struct job *job)
{
    double same;
    return pattern_of(input, job, &same) == IDS;
}

/* Rounds towards zero, and gives 0 for what would be subnormal. */
static uint16_t half_of(uint32_t single)
{
    int exponent = (int)(single >> 23 & 0xFF) - 127 + 15;
    uint32_t size = exponent <= 0    ? 0
                    : exponent >= 31 ? 0x7C00
                                     : (uint32_t)exponent << 10 | (single >> 13 & 0x3FF);
    return (uint16_t)((single >> 16 & 0x8000) | size);
}

/* Every supported machine is little-endian, so a narrow number is the start of a wide one. */
static void store_element(uint8_t *out, const struct element_type *type, double number)
{
    float single = (float)number;
    uint32_t single_bits;
    memcpy(&single_bits, &single, sizeof single);
    uint64_t bits = single_bits;
    if (type->element == FLOAT64)
        memcpy(&bits, &number, sizeof number);
    else if (type->element == FLOAT16)
        bits = half_of(single_bits);
    else if (type->element == BFLOAT16)
        bits = single_bits >> 16;
    else if (type->element == BOOLEAN)
        bits = number != 0;
    else if (type->element == INTEGER)
        bits = (uint64_t)(int64_t)number;
    memcpy(out, &bits, type->size);
}

static void fill_numbers(uint8_t *out, const struct model_input *input, const struct job *job)
{
    const struct element_type *type = &element_types[input->type];
    size_t count = (size_t)element_count(input);
    size_t row = input->rank ? (size_t)input->sizes[input->rank - 1] : 1;
    double same;
    enum pattern pattern = pattern_of(input, job, &same);
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        double fraction = (double)(state >> 40) / (1 << 24), number = same;
        if (pattern == FRACTIONS)
            number = fraction;
        else if (pattern == BYTES)
            number = floor(fraction * 256);
        else if (pattern == POSITIONS)
            number = (double)(i % row);
        else if (pattern == IDS && job->id_limit > 1) /* 0 is often padding, which may be skipped */
            number = 1 + floor(fraction * (job->id_limit - 1));
        store_element(out + i * type->size, type, number);
    }
}

static bool fill_strings(const struct ort *ort, const struct model_input *input,
                         const struct job *job, void *value, struct error *error)
{
    const struct job_pair *fill = job_pairs_find(&job->fills, input->name);
    size_t count = (size_t)element_count(input);
    const char **texts = calloc(count + 1, sizeof *texts);
    if (!texts)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        texts[i] = fill ? fill->value : "The quick brown fox jumps over the lazy dog.";
    bool filled = ort_check(ort, ort->FillStringTensor(value, texts, count), input->name, error);
    free(texts);
    return filled;
}

bool input_make(const struct ort *ort, const struct model_input *input, const struct job *job,
                void **value, struct error *error)
{
    void *status =
        ort->CreateTensorAsOrtValue(ort->allocator, input->sizes, input->rank, input->type, value);
    if (!ort_check(ort, status, input->name, error))
        return false;
    if (element_types[input->type].element == STRING)
        return fill_strings(ort, input, job, *value, error);
    const struct job_pair *fill = job_pairs_find(&job->fills, input->name);
    char *end = NULL;
    if (fill && (!(fabs(strtod(fill->value, &end)) < 1e18) || end == fill->value || *end))
        return error_set(error, "--fill %s takes a number, not '%s'", fill->name, fill->value);
    void *data;
    if (!ort_check(ort, ort->GetTensorMutableData(*value, &data), input->name, error))
        return false;
    fill_numbers(data, input, job);
    return true;
}
