#include "hook/shapes.h"

#include <string.h>

#define DIGITS_MAX 19
#define CUT_MARK " ..."
#define INPUT_TEXT_MAX (SHAPE_NAME_MAX + SHAPE_RANK_MAX * (DIGITS_MAX + 1) + sizeof " [,...]")

static size_t name_length(const char *name)
{
    size_t length = strlen(name);
    return length < SHAPE_NAME_MAX ? length : SHAPE_NAME_MAX;
}

static char *put(char *out, const char *text, size_t size)
{
    memcpy(out, text, size);
    return out + size;
}

static char *put_size(char *out, int64_t size)
{
    if (size < 0)
        return put(out, "?", 1);
    char *end = out + 1;
    for (int64_t rest = size; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > out; size /= 10)
        *--digit = (char)('0' + size % 10);
    return end;
}

bool shapes_add(struct shapes *shapes, const char *name, const struct shape *shape)
{
    if (shapes->cut)
        return false;
    char *out = shapes->text + shapes->size;
    shapes->cut = shapes->count == SHAPES_INPUTS_MAX ||
                  shapes->size + INPUT_TEXT_MAX + sizeof CUT_MARK > SHAPES_TEXT_MAX;
    if (shapes->cut) {
        out = put(out, CUT_MARK, sizeof CUT_MARK - 1);
    } else {
        if (shapes->count++)
            *out++ = ' ';
        out = put(out, name, name_length(name));
        *out++ = '[';
        if (shape->rank == UNKNOWN)
            *out++ = '?';
        for (int64_t i = 0; i < min_i64(shape->rank, SHAPE_RANK_MAX); i++) {
            if (i)
                *out++ = ',';
            out = put_size(out, shape->sizes[i]);
        }
        if (shape->rank > SHAPE_RANK_MAX)
            out = put(out, ",...", 4);
        *out++ = ']';
    }
    shapes->size = (size_t)(out - shapes->text);
    return !shapes->cut;
}

void bound_inputs_set(struct bound_inputs *bound, const char *name, const struct shape *shape)
{
    size_t i = 0;
    while (i < bound->count && strncmp(bound->inputs[i].name, name, SHAPE_NAME_MAX) != 0)
        i++;
    if (i == COUNT_OF(bound->inputs))
        return;
    if (i == bound->count) {
        *put(bound->inputs[i].name, name, name_length(name)) = '\0';
        bound->count++;
    }
    bound->inputs[i].shape = *shape;
}

void bound_inputs_describe(const struct bound_inputs *bound, struct shapes *shapes)
{
    shapes_clear(shapes);
    for (size_t i = 0; bound && i < bound->count; i++)
        shapes_add(shapes, bound->inputs[i].name, &bound->inputs[i].shape);
}
