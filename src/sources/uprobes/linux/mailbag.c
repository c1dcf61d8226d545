#include "sources/uprobes/linux/mailbag.h"

#include <stdlib.h>

#include "base/text.h"
#include "timeline/schema.h"

#define LETTERS_MAX 500000

bool mailbag_add(struct mailbag *bag, const struct activity *activity)
{
    if (bag->letters.count == LETTERS_MAX || !ARRAY_RESERVE(bag->letters, bag->letters.count + 1))
        return false;
    struct letter letter = {.activity = *activity};
    if (activity->kind == ACTIVITY_SESSION_BEGIN || activity->kind == ACTIVITY_SESSION_READY) {
        letter.facts = definition_copy(
            &(struct definition){.kind = DEFINITION_SESSION, .session = *activity->session.facts});
        if (!letter.facts)
            return false;
        letter.activity.session.facts = &letter.facts->session;
    }
    letter.activity.text = letter.text = text_duplicate(activity->text);
    bag->letters.items[bag->letters.count++] = letter;
    return true;
}

void mailbag_deliver(struct mailbag *bag, const struct activity_sink *sink)
{
    for (size_t i = 0; i < bag->letters.count; i++) {
        struct letter *letter = &bag->letters.items[i];
        if (sink)
            sink->emit(sink->context, &letter->activity);
        free(letter->text);
        free(letter->facts);
    }
    ARRAY_EMPTY(bag->letters);
}

void mailbag_free(struct mailbag *bag)
{
    mailbag_deliver(bag, NULL);
    free(bag->letters.items);
    *bag = (struct mailbag){0};
}
