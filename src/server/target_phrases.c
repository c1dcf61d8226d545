#include "server/target_phrases.h"

#include <inttypes.h>

#include "base/units.h"

#define TARGETS_NAMED 5

static struct phrase list_targets(const struct target *targets, size_t count)
{
    struct phrase list = {0};
    for (size_t i = 0; i < count && i < TARGETS_NAMED; i++)
        phrase_add(&list, ", ", "%s", targets[i].label);
    if (count > TARGETS_NAMED)
        phrase_add(&list, " ", "and %zu more", count - TARGETS_NAMED);
    return list;
}

struct phrase target_phrases_title(const struct targets *targets)
{
    size_t descendants = targets->descendants.count;
    struct phrase title = list_targets(targets->chosen.items, targets->chosen.count);
    if (descendants)
        phrase_add(&title, ", ", "with %zu descendant%s", descendants, plural((double)descendants));
    return title;
}

struct phrase target_phrases_others(const struct targets *targets)
{
    struct phrase phrase = {0};
    if (targets->others.count)
        phrase_add(&phrase, "", "Also matching: %s.",
                   list_targets(targets->others.items, targets->others.count).text);
    return phrase;
}

struct phrase target_phrases_left_out(const struct targets *targets)
{
    struct phrase phrase = {0};
    if (targets->refused == 1)
        phrase_add(&phrase, "", "Left out: %s", targets->refusal.text);
    else if (targets->refused)
        phrase_add(&phrase, "", "Left out %zu processes; the first: %s", targets->refused,
                   targets->refusal.text);
    return phrase;
}

struct phrase target_phrases_ending(const struct targets *targets, const struct note *ending)
{
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s", targets->chosen.items[0].label);
    if (ending->kind == NOTE_TARGET_RUNNING)
        phrase_add(&phrase, " ", "was still running when the recording stopped.");
    else if (ending->kind == NOTE_TARGET_GONE)
        phrase_add(&phrase, " ", "exited.");
    else if (ending->kind == NOTE_TARGET_SIGNAL && *ending->text)
        phrase_add(&phrase, " ", "was killed by %s.", ending->text);
    else if (ending->kind == NOTE_TARGET_SIGNAL)
        phrase_add(&phrase, " ", "was killed by signal %" PRId64 ".", ending->value);
    else if (ending->value > INT32_MAX) /* a Windows error status */
        phrase_add(&phrase, " ", "exited with code 0x%" PRIX64 ".", (uint64_t)ending->value);
    else
        phrase_add(&phrase, " ", "exited with code %" PRId64 ".", ending->value);
    return phrase;
}

struct phrase target_phrases_rules(const struct target_rules *rules, const char *hook_socket)
{
    struct phrase title = {0};
    for (size_t i = 0; i < rules->count; i++)
        phrase_add(&title, ", ", "%s",
                   rules->items[i].all_ort ? "every program with ONNX Runtime"
                                           : rules->items[i].label);
    if (hook_socket)
        phrase_add(&title, ", ", "whatever reports on %s", hook_socket);
    return title;
}
