/* The text report's lines on why runs were slow. */
#include "export/report_causes.h"

#include <inttypes.h>

#include "base/units.h"

#define RUNS_SHOWN 3
#define RIVALS_SHOWN 2
/* Of the excess: a smaller part is left to the JSON. */
#define LEAST_SHOWN_SHARE 0.1

void report_cold_runs(struct page *page, const struct model *model)
{
    const struct histogram *cold = &model->causes.cold_ns, *warm = &model->causes.warm_ns;
    if (!cold->count || model->runs.latency_ns.count < 2)
        return;
    struct phrase phrase = {0};
    if (cold->count == 1)
        phrase_add(&phrase, "", "first run %s", format_duration(cold->sum).text);
    else
        phrase_add(&phrase, "", "%s first runs, p50 %s", format_count((double)cold->count).text,
                   format_duration(histogram_percentile(cold, 50)).text);
    if (warm->count)
        phrase_add(&phrase, "; ", "warm p50 %s, p99 %s",
                   format_duration(histogram_percentile(warm, 50)).text,
                   format_duration(histogram_percentile(warm, 99)).text);
    else
        phrase_add(&phrase, "; ", "no session ran twice");
    page_label(page, "  cold");
    page_wrap(page, TONE_PLAIN, "%s", phrase.text);
}

static void add_rivals(struct phrase *phrase, const struct rivals *rivals)
{
    for (size_t i = 0; i < rivals->count && i < RIVALS_SHOWN; i++)
        phrase_add(phrase, i ? ", " : " (busy: ", "%s %" PRId64, rivals->items[i].name,
                   rivals->items[i].pid);
    if (rivals->count > RIVALS_SHOWN)
        phrase_add(phrase, " ", "and %zu more", rivals->count - RIVALS_SHOWN);
    if (rivals->count)
        phrase_add(phrase, "", ")");
}

static void add_parts(struct phrase *phrase, struct explanation *why,
                      const struct witnessed_run *run)
{
    for (const char *joint = ": ";; joint = ", ") {
        enum cause largest = CAUSE_UNEXPLAINED;
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
            if (why->parts_ns[cause] > why->parts_ns[largest])
                largest = cause;
        if (why->parts_ns[largest] < LEAST_SHOWN_SHARE * why->excess_ns)
            return;
        phrase_add(phrase, joint, "+%s %s", format_duration(why->parts_ns[largest]).text,
                   cause_words(largest));
        if (largest == CAUSE_INPUT_SIZE)
            phrase_add(phrase, " ", "(%s times the size)", format_number(why->size_ratio).text);
        if (largest == CAUSE_CPU_CONTENTION && why->blames_rivals)
            add_rivals(phrase, &run->rivals);
        why->parts_ns[largest] = 0;
    }
}

void report_slowest_runs(struct page *page, const struct model *model)
{
    for (size_t i = 0; i < model->causes.slowest.count && i < RUNS_SHOWN; i++) {
        const struct witnessed_run *run = model->causes.slowest.items[i];
        struct explanation why = explanation_of(model, run);
        if (!why.is_slow)
            return;
        struct phrase phrase = {0};
        phrase_add(&phrase, "", "%s at %s", format_duration(why.latency_ns).text,
                   format_moment(run->at_ns).text);
        add_parts(&phrase, &why, run);
        page_label(page, i ? "" : "slowest");
        page_wrap(page, TONE_PLAIN, "%s", phrase.text);
    }
}
