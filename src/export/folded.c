/* Folded stacks: a line for each stack, as flamegraph.pl and inferno read them. */
#include <math.h>

#include "base/display.h"
#include "export/stack_outputs.h"

/* The format has no escapes, and a semicolon ends a frame. */
static void write_text(FILE *stream, const char *text)
{
    char harmless[4 * STACK_TEXT_MAX];
    display_text(harmless, sizeof harmless, text);
    for (char *at = harmless; *at; at++) {
        if (*at == ';')
            *at = ':';
    }
    fputs(harmless, stream);
}

static void write_function(FILE *stream, const struct stack_function *function)
{
    write_text(stream, function->name);
    if (*function->file) {
        fputs(" (", stream);
        write_text(stream, function->file);
        fputc(')', stream);
    }
    if (function->kind == FRAME_KERNEL)
        fputs("_[k]", stream);
}

void folded_write(FILE *stream, const struct flame *flame)
{
    const struct stack_function *path[FLAME_MAX_DEPTH] = {0};
    for (size_t i = 0; i < flame->frames.count; i++) {
        const struct flame_frame *frame = &flame->frames.items[i];
        path[frame->depth - 1] = &frame->function;
        if (!frame->self_samples)
            continue;
        for (size_t j = 0; j < frame->depth && path[j]; j++) {
            if (j)
                fputc(';', stream);
            write_function(stream, path[j]);
        }
        /* In samples of the mean weight, which is their count when all weigh the same. */
        fprintf(stream, " %.0f\n",
                fmax(frame->self_ns / flame->total_ns * (double)flame->samples, 1));
    }
}
