#include "export/prometheus.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define NUMBER_BYTES 32
#define LARGEST_EXACT_WHOLE 9007199254740992.0

static void format_number(char text[NUMBER_BYTES], double value)
{
    bool is_whole = value == floor(value) && fabs(value) <= LARGEST_EXACT_WHOLE;
    snprintf(text, NUMBER_BYTES, is_whole ? "%.0f" : "%.15g", value);
}

static void add_label(struct buffer *out, const char *name, const char *value)
{
    buffer_add_text(out, out->size && out->bytes[out->size - 1] == '"' ? "," : "{");
    buffer_add_text(out, name);
    buffer_add_text(out, "=\"");
    while (*value) {
        size_t plain = strcspn(value, "\\\"\n");
        buffer_add(out, value, plain);
        value += plain;
        if (*value) {
            buffer_add_text(out, *value == '\n' ? "\\n" : *value == '"' ? "\\\"" : "\\\\");
            value++;
        }
    }
    buffer_add_text(out, "\"");
}

/* `bound` is a bucket's, or NULL. */
static void add_line(struct buffer *out, const struct total *total, const char *suffix,
                     const char *bound, double value)
{
    buffer_add_text(out, total_describe(total->kind)->name);
    buffer_add_text(out, suffix);
    size_t name_end = out->size;
    for (enum total_label label = 0; label < TOTAL_LABELS; label++)
        if (total->labels[label])
            add_label(out, total_label_name(label), total->labels[label]);
    if (bound)
        add_label(out, "le", bound);
    buffer_add_text(out, out->size > name_end ? "} " : " ");
    char number[NUMBER_BYTES];
    format_number(number, value);
    buffer_add_text(out, number);
    buffer_add_text(out, "\n");
}

static void add_histogram(struct buffer *out, const struct total *total)
{
    const struct total_histogram *histogram = total->histogram;
    uint64_t count = 0;
    for (size_t i = 0; i < TOTALS_BOUNDS; i++) {
        char bound[NUMBER_BYTES];
        format_number(bound, (double)totals_bounds_ns[i] / NS_PER_S);
        count += histogram->buckets[i];
        add_line(out, total, "_bucket", bound, (double)count);
    }
    add_line(out, total, "_bucket", "+Inf", (double)histogram->count);
    add_line(out, total, "_sum", NULL, total->value);
    add_line(out, total, "_count", NULL, (double)histogram->count);
}

static void add_heading(struct buffer *out, const struct total_description *about)
{
    static const char *const types[] = {
        [TYPE_COUNTER] = "counter", [TYPE_GAUGE] = "gauge", [TYPE_HISTOGRAM] = "histogram"};
    char heading[512];
    snprintf(heading, sizeof heading, "# HELP %s %s\n# TYPE %s %s\n", about->name, about->help,
             about->name, types[about->type]);
    buffer_add_text(out, heading);
}

void prometheus_write(const struct totals_snapshot *snapshot, struct buffer *out)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct total *total = &snapshot->items[i];
        if (!i || total->kind != snapshot->items[i - 1].kind)
            add_heading(out, total_describe(total->kind));
        if (total->histogram)
            add_histogram(out, total);
        else
            add_line(out, total, "", NULL, total->value);
    }
}
