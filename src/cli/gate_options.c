#include "cli/gate_options.h"

#include "export/comparison_words.h"

bool cli_gate_read(const struct command *command, const char *const *conditions, struct gate *gate,
                   int *status)
{
    struct error error;
    for (; *conditions; conditions++) {
        if (!gate_parse(gate, *conditions, &error)) {
            gate_free(gate);
            *status = cli_wrong_use(command, "%s", error.text);
            return false;
        }
    }
    return true;
}

int cli_gate_status(const struct gate *gate, bool says_all)
{
    for (size_t i = 0; i < gate->verdicts.count; i++) {
        const struct gate_verdict *verdict = &gate->verdicts.items[i];
        if (verdict->result == GATE_ERROR)
            cli_fail("%s", gate_verdict_words(gate, verdict).text);
        else if (says_all)
            cli_say("%s: %s", gate_result_name(verdict->result),
                    gate_verdict_words(gate, verdict).text);
    }
    enum gate_result outcome = gate_outcome(gate);
    if (outcome == GATE_ERROR)
        return EXIT_FAILED;
    return outcome == GATE_FAILED ? EXIT_CONDITION_HELD : EXIT_FINE;
}
