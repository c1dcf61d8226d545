#include "driver/input_shapes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/scan.h"

#define USUAL_TOKENS 128
#define USUAL_PIXELS 224
#define USUAL_CHANNELS 3

bool input_name_has(const char *name, const char *word)
{
    for (; *name; name++) {
        size_t i = 0;
        while (word[i] && tolower((unsigned char)name[i]) == word[i])
            i++;
        if (!word[i])
            return true;
    }
    return false;
}

bool input_shape_parse(const char *text, int64_t sizes[INPUT_MAX_RANK], size_t *rank,
                       struct error *error)
{
    const char *at = text;
    for (*rank = 0; *rank < INPUT_MAX_RANK; at++) {
        int64_t size = scan_number(&at);
        sizes[(*rank)++] = size;
        if (size < 0 || (*at && *at != 'x'))
            break;
        if (!*at)
            return true;
    }
    return error_set(error, "--shape takes up to %d sizes, as in 1x3x224x224, not '%s'",
                     INPUT_MAX_RANK, text);
}

struct shape_text input_shape_text(const struct model_input *input)
{
    struct shape_text shape = {""};
    for (size_t axis = 0; axis < input->rank; axis++) {
        char *end = shape.text + strlen(shape.text);
        size_t room = sizeof shape.text - (size_t)(end - shape.text);
        const char *symbol = *input->symbols[axis] ? input->symbols[axis] : "?";
        if (input->sizes[axis] >= 0)
            snprintf(end, room, "%s%" PRId64, axis ? "," : "", input->sizes[axis]);
        else
            snprintf(end, room, "%s%.28s", axis ? "," : "", symbol);
    }
    return shape;
}

/* Sets each dimension of that name that is still free. False if the model has none so named. */
static bool set_symbol(struct model_input *inputs, size_t count, const char *symbol, int64_t size)
{
    bool exists = false;
    for (size_t i = 0; *symbol && i < count; i++)
        for (size_t axis = 0; axis < inputs[i].rank; axis++) {
            if (strcmp(inputs[i].symbols[axis], symbol) != 0)
                continue;
            exists = true;
            if (inputs[i].sizes[axis] < 0)
                inputs[i].sizes[axis] = size;
        }
    return exists;
}

static bool set_shape(struct model_input *input, const int64_t *sizes, size_t rank)
{
    /* The runtime shows an input of any rank as it does a scalar. */
    if (input->rank && input->rank != rank)
        return false;
    for (size_t axis = 0; axis < input->rank; axis++)
        if (input->sizes[axis] >= 0 && input->sizes[axis] != sizes[axis])
            return false;
    input->rank = rank;
    memcpy(input->sizes, sizes, rank * sizeof *sizes);
    return true;
}

static bool refuse_shape(const struct model_input *inputs, size_t count,
                         const struct job_pair *pair, struct error *error)
{
    char list[700] = "";
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, " %.100s[%s]", inputs[i].name,
                 input_shape_text(&inputs[i]).text);
    }
    return error_set(error, "--shape %s%s%s fits no input or free dimension; the inputs are:%s",
                     pair->name, *pair->name ? "=" : "", pair->value, list);
}

/* The more exact a choice is, the sooner it is applied. */
enum choice {
    FOR_INPUT,
    FOR_DIMENSION,
    FOR_ALL,
    CHOICE_COUNT
};

static enum choice choice_of(const struct model_input *inputs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(inputs[i].name, name) == 0)
            return FOR_INPUT;
    return *name ? FOR_DIMENSION : FOR_ALL;
}

static bool apply_choice(struct model_input *inputs, size_t count, const struct job_pair *pair,
                         enum choice choice, struct error *error)
{
    int64_t sizes[INPUT_MAX_RANK];
    size_t rank;
    if (!input_shape_parse(pair->value, sizes, &rank, error))
        return false;
    bool fits =
        choice == FOR_DIMENSION && rank == 1 && set_symbol(inputs, count, pair->name, sizes[0]);
    for (size_t i = 0; i < count; i++)
        if (choice == FOR_ALL ? inputs[i].rank || count == 1
                              : strcmp(inputs[i].name, pair->name) == 0)
            fits |= set_shape(&inputs[i], sizes, rank);
    return fits || refuse_shape(inputs, count, pair, error);
}

static int64_t usual_size(const struct model_input *input, size_t axis)
{
    const char *symbol = input->symbols[axis];
    if (input_name_has(symbol, "batch"))
        return 1;
    /* With an empty cache, the mask of a decoder is as long as its new tokens. */
    if (input_name_has(symbol, "past") && !strchr(symbol, '+'))
        return 0;
    if (input_name_has(symbol, "seq") || input_name_has(symbol, "len"))
        return USUAL_TOKENS;
    if (input_name_has(symbol, "channel"))
        return USUAL_CHANNELS;
    if (input_name_has(symbol, "height") || input_name_has(symbol, "width"))
        return USUAL_PIXELS;
    if (axis == 0)
        return 1;
    if (input->rank == 4)
        return axis == 1 && input->sizes[3] < 0 ? USUAL_CHANNELS : USUAL_PIXELS;
    return USUAL_TOKENS;
}

static void guess(struct model_input *inputs, size_t count, struct model_input *input,
                  char *guesses, size_t capacity)
{
    bool has_unnamed = false;
    for (size_t axis = 0; axis < input->rank; axis++) {
        if (input->sizes[axis] >= 0)
            continue;
        input->sizes[axis] = usual_size(input, axis);
        size_t used = strlen(guesses);
        if (set_symbol(inputs, count, input->symbols[axis], input->sizes[axis]))
            snprintf(guesses + used, capacity - used, "%s%s=%" PRId64, used ? "," : "",
                     input->symbols[axis], input->sizes[axis]);
        else
            has_unnamed = true;
    }
    if (!has_unnamed)
        return;
    struct shape_text shape = input_shape_text(input);
    for (char *comma = shape.text; (comma = strchr(comma, ','));)
        *comma = 'x';
    size_t used = strlen(guesses);
    snprintf(guesses + used, capacity - used, "%s%s=%s", used ? "," : "", input->name, shape.text);
}

bool input_shapes_settle(struct model_input *inputs, size_t count, const struct job_pairs *shapes,
                         char *guesses, size_t capacity, struct error *error)
{
    for (enum choice choice = FOR_INPUT; choice < CHOICE_COUNT; choice++)
        for (size_t i = 0; i < shapes->count; i++) {
            const struct job_pair *pair = &shapes->items[i];
            bool is_replaced = *pair->name && job_pairs_find(shapes, pair->name) != pair;
            if (!is_replaced && choice_of(inputs, count, pair->name) == choice &&
                !apply_choice(inputs, count, pair, choice, error))
                return false;
        }
    /* One input's shape settles the dimensions that others share with it. */
    for (size_t i = 0; i < count; i++)
        for (size_t axis = 0; axis < inputs[i].rank; axis++)
            if (inputs[i].sizes[axis] >= 0)
                set_symbol(inputs, count, inputs[i].symbols[axis], inputs[i].sizes[axis]);
    *guesses = '\0';
    for (size_t i = 0; i < count; i++)
        guess(inputs, count, &inputs[i], guesses, capacity);
    return true;
}
