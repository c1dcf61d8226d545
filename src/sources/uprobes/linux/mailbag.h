/* Activity on its way from one thread to another. One that is all zeros is empty. */
#pragma once

#include "base/array.h"
#include "sources/activity.h"

struct letter {
    struct activity activity;
    char *text;
    struct definition *facts;
};

struct mailbag {
    ARRAY(struct letter) letters;
};

/* Copies it. False if the bag is full, or memory is. */
bool mailbag_add(struct mailbag *bag, const struct activity *activity);
/* Gives all to `sink`, which may be NULL, and empties the bag. */
void mailbag_deliver(struct mailbag *bag, const struct activity_sink *sink);
void mailbag_free(struct mailbag *bag);
