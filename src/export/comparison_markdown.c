/* For a pull request's comment, or a CI job's summary. */
#include <math.h>
#include <string.h>

#include "base/display.h"
#include "export/comparison_outputs.h"
#include "export/comparison_words.h"

/* Text from outside goes in a code span, where it makes no markup, link or mention. */
static void write_code(FILE *stream, const char *text)
{
    char shown[4096];
    display_text(shown, sizeof shown, text);
    fputc('`', stream);
    for (const char *at = *shown ? shown : " "; *at; at++) {
        /* No escape keeps these two from ending the span or a table's cell in every renderer. */
        if (*at == '`' || *at == '|')
            fputs(*at == '`' ? "'" : "¦", stream);
        else
            fputc(*at, stream);
    }
    fputc('`', stream);
}

static void write_header(FILE *stream, const char *title)
{
    fprintf(stream, "\n| %s | A | B | change | 95%% interval | |\n|---|--:|--:|--:|--:|---|\n",
            title);
}

static void finish_row(FILE *stream, const struct change *change, enum key_unit unit)
{
    struct change_cells cells = comparison_cells(change, unit);
    const char *bold = change_direction(change) ? "**" : "";
    fprintf(stream, " | %s | %s | %s%s%s | %s | %s |\n", cells.before.text, cells.after.text, bold,
            cells.percent.text, bold, cells.interval.text, cells.verdict);
}

static void write_figure(FILE *stream, const struct comparison *comparison,
                         const struct model_pair *pair, enum key_figure key)
{
    const struct change *change = pair ? &pair->figures[key] : &comparison->rss;
    fprintf(stream, "| %s", key_figures[key].label);
    if (!isnan(change->before + change->after)) {
        finish_row(stream, change, key_figures[key].unit);
        return;
    }
    struct error why;
    comparison_why_missing(comparison, pair, key, &why);
    fputs(" | - | - | - | - | ", stream);
    write_code(stream, why.text);
    fputs(" |\n", stream);
}

static void write_pair(FILE *stream, const struct comparison *comparison,
                       const struct model_pair *pair)
{
    fputs("\n### ", stream);
    write_code(stream, comparison_pair_title(pair).text);
    fprintf(stream, "\n\n%s.\n", comparison_runs_words(pair).text);
    write_header(stream, "figure");
    for (enum key_figure key = 0; key < KEY_RSS; key++)
        write_figure(stream, comparison, pair, key);
    if (pair->operators.count)
        write_header(stream, "operator, per run");
    for (size_t i = 0; i < pair->operators.count && i < COMPARISON_OPERATORS_SHOWN; i++) {
        fputs("| ", stream);
        write_code(stream, pair->operators.items[i].type);
        finish_row(stream, &pair->operators.items[i].ns, KEY_IN_NS);
    }
}

static void write_item(FILE *stream, const char *label, const char *text)
{
    fprintf(stream, "- **%s** ", label);
    write_code(stream, text);
    fputc('\n', stream);
}

void comparison_write_markdown(FILE *stream, const struct comparison *comparison,
                               const struct gate *gate)
{
    fputs("## inferspy compare\n\n", stream);
    write_item(stream, "A", comparison_side_words(&comparison->sides[SIDE_A]).text);
    write_item(stream, "B", comparison_side_words(&comparison->sides[SIDE_B]).text);
    for (size_t i = 0; i < gate->verdicts.count; i++)
        write_item(stream, gate_result_name(gate->verdicts.items[i].result),
                   gate_verdict_words(gate, &gate->verdicts.items[i]).text);
    for (size_t i = 0; i < comparison->notes.count; i++)
        write_item(stream, "note", comparison->notes.items[i].text);
    for (size_t i = 0; i < comparison->pairs.count; i++)
        if (model_pair_is_whole(&comparison->pairs.items[i]))
            write_pair(stream, comparison, &comparison->pairs.items[i]);
    fputs("\n### Program\n", stream);
    write_header(stream, "figure");
    write_figure(stream, comparison, NULL, KEY_RSS);
    fprintf(stream, "\n%s\n", comparison_method_words(comparison).text);
}
