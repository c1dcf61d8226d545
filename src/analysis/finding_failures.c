/* Inferences return errors. */
#include <string.h>

#include "analysis/finding_rules.h"
#include "base/text.h"
#include "base/units.h"

#define MESSAGE_BYTES 320

/* By words in ONNX Runtime's messages. The first that matches is taken. */
static const struct {
    const char *words, *advice;
} remedies[] = {
    {"Got invalid dimensions",
     "Resize or pad the input to the dimensions that the message expects, "
     "or export the model with that axis dynamic."},
    {"Invalid rank", "Give the input the number of axes that the message expects; a missing batch "
                     "axis is the usual cause."},
    {"Unexpected input data type",
     "Convert the input to the element type that the message expects."},
    {"Invalid input name", "Feed the names that the session lists as its inputs."},
    {"Invalid Feed Input Name", "Feed the names that the session lists as its inputs."},
    {"Missing Input", "Feed every input that the session lists."},
    {"out of data bounds", "An index is past the end of its table: check that the tokenizer is the "
                           "model's own, and truncate inputs to the model's length."},
    {"Failed to allocate", "Memory ran out: lower the batch size or the number of runs at once."},
    {"out of memory", "Memory ran out: lower the batch size or the number of runs at once."},
    {"terminate flag", "The program cancelled these runs: if that was a timeout, raise it or make "
                       "the runs shorter."},
};

static const char *remedy_for(const char *message)
{
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        if (strstr(message, remedies[i].words))
            return remedies[i].advice;
    }
    return "Compare their inputs with those of the runs that succeed, and refuse such requests "
           "before the run: `inferspy export --format jsonl` gives each run's shapes and error.";
}

static void say_message(struct finding *finding, const char *message)
{
    char line[MESSAGE_BYTES];
    size_t length = text_copy(line, sizeof line, message);
    for (char *at = line; (at = strchr(at, '\n'));)
        *at = ' ';
    finding_say(finding, ": %s%s", line, message[length] ? "…" : "");
}

bool finding_failed_runs(const struct summary *summary, struct finding *finding)
{
    (void)summary;
    const struct runs *runs = &finding->model->runs;
    /* One failure among successes is no pattern. The model's own lines show it. */
    if (!runs->error_count || (runs->failed < 2 && runs->latency_ns.count))
        return false;
    const struct run_error *commonest = &runs->errors[0];
    for (size_t i = 1; i < runs->error_count; i++) {
        if (runs->errors[i].count > commonest->count)
            commonest = &runs->errors[i];
    }
    finding->cost = (double)runs->failed / (double)runs->count;
    finding->cost_of = "its inferences";
    finding_say(finding, "%s of %s inferences of %s failed, the first at %s.",
                format_count((double)runs->failed).text, format_count((double)runs->count).text,
                finding_model_name(finding->model).text,
                format_moment(runs->errors[0].first_at_ns).text);
    if (*commonest->message) {
        finding_say(finding, " The error of %s of them",
                    format_count((double)commonest->count).text);
        say_message(finding, commonest->message);
    }
    finding_advise(finding, "%s", remedy_for(commonest->message));
    return true;
}
