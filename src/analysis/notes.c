#include "analysis/notes.h"

#include <string.h>

#include "base/text.h"

#define DROPS_KEPT 32

static bool count_drop(struct summary *summary, const struct note *note)
{
    struct drop drop = {.count = (double)max_i64(note->value, 0)};
    text_copy(drop.what, sizeof drop.what, note->text);
    summary->dropped += drop.count;
    for (size_t i = 0; i < summary->drops.count; i++) {
        if (strcmp(summary->drops.items[i].what, drop.what) == 0) {
            summary->drops.items[i].count += drop.count;
            return true;
        }
    }
    return summary->drops.count == DROPS_KEPT || ARRAY_PUSH(summary->drops, drop);
}

static bool take_profile_note(struct summary *summary, const struct note *note)
{
    struct operators *operators;
    summary->lacks_operators |= note->kind == NOTE_PROFILE_INCOMPLETE;
    return models_find_operators(&summary->models, note->value, &operators) &&
           (!operators || operators_take_note(operators, note));
}

static void take_rate_change(struct rate_changes *changes, const struct note *note)
{
    changes->lowest_hz = changes->count++ ? min_i64(changes->lowest_hz, note->value) : note->value;
    if (changes->kept == RATE_CHANGES_KEPT)
        memmove(changes->latest, changes->latest + 1, --changes->kept * sizeof *changes->latest);
    struct rate_change *change = &changes->latest[changes->kept++];
    change->time_ns = note->time_ns;
    change->hz = note->value;
    text_copy(change->why, sizeof change->why, note->text);
}

bool notes_take(struct summary *summary, const struct note *note)
{
    /* A drop is noted when it is found, so one outside the range may still have hit it. */
    if (note->kind == NOTE_DROPPED)
        return count_drop(summary, note);
    if (note->kind == NOTE_PROFILE_INCOMPLETE || note->kind == NOTE_PROFILE_REPAIRED)
        return take_profile_note(summary, note);
    if (note->kind == NOTE_TARGET_EXIT || note->kind == NOTE_TARGET_SIGNAL) {
        summary->ended = true;
        summary->signalled = note->kind == NOTE_TARGET_SIGNAL;
        summary->exit_value = note->value;
        text_copy(summary->signal_name, sizeof summary->signal_name, note->text);
    }
    if (note->kind == NOTE_SNAPSHOT) {
        text_copy(summary->snapshot_cause, sizeof summary->snapshot_cause, note->text);
        summary->snapshot_ns = note->time_ns;
    }
    if (note->kind == NOTE_RATE_CHANGE && note->time_ns <= summary->range.to_ns)
        take_rate_change(&summary->rate_changes, note);
    summary->still_running |= note->kind == NOTE_TARGET_RUNNING;
    summary->gone |= note->kind == NOTE_TARGET_GONE;
    return true;
}
