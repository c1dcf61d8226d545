#include "monitor/config_hints.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define WORD_BYTES 64

struct guess {
    char typed[WORD_BYTES];
    const char *best;
    int distance;
    char all[400];
};

static void fold(char out[WORD_BYTES], const char *text)
{
    size_t i = 0;
    for (; text[i] && i < WORD_BYTES - 1; i++)
        out[i] = (char)(text[i] == '-' ? '_' : tolower((unsigned char)text[i]));
    out[i] = '\0';
}

bool config_same_word(const char *a, const char *b)
{
    char first[WORD_BYTES], second[WORD_BYTES];
    fold(first, a);
    fold(second, b);
    return strcmp(first, second) == 0;
}

static struct guess guess_at(const char *typed)
{
    struct guess guess = {.distance = INT_MAX};
    fold(guess.typed, typed);
    return guess;
}

static void consider(struct guess *guess, const char *name)
{
    size_t used = strlen(guess->all), length = strlen(guess->typed);
    snprintf(guess->all + used, sizeof guess->all - used, "%s%s", used ? ", " : "", name);
    char folded[WORD_BYTES];
    fold(folded, name);
    int distance = text_distance(guess->typed, folded);
    /* The last two take in a unit that is missing or another, and a word that was cut short. */
    size_t stem = strrchr(folded, '_') ? (size_t)(strrchr(folded, '_') - folded) : 0;
    bool is_near = distance <= (length > 2) + (length > 3) + (length > 8) ||
                   (stem >= 4 && strncmp(guess->typed, folded, stem) == 0) ||
                   (length >= 2 && (strstr(folded, guess->typed) || strstr(guess->typed, folded)));
    if (is_near && distance < guess->distance) {
        guess->best = name;
        guess->distance = distance;
    }
}

/* Lists the sections under `keys` that have a key of this name. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the schema
static void find_homes(const char *name, const struct key *keys, const char *path, char *homes,
                       size_t capacity)
{
    for (const struct key *key = keys; key->name; key++) {
        size_t used = strlen(homes);
        if (strcmp(key->name, name) == 0)
            snprintf(homes + used, capacity - used, "%s%s", used ? " or " : "",
                     *path ? path : "nothing, at the left margin");
        char inner[128];
        snprintf(inner, sizeof inner, "%.90s%s%.30s", path, *path ? "." : "", key->name);
        if (key->keys)
            find_homes(name, key->keys, inner, homes, capacity);
    }
}

void config_hint_for_key(const char *name, const struct key *keys, struct error *hint)
{
    struct guess guess = guess_at(name);
    for (const struct key *key = keys; key->name; key++)
        consider(&guess, key->name);
    char homes[400] = "";
    find_homes(name, config_schema.keys, "", homes, sizeof homes);
    if (strchr(name, ':'))
        error_set(hint, "put a space after the colon");
    else if (*homes && guess.distance > 1)
        error_set(hint, "it belongs under %s: check the indentation", homes);
    else if (guess.best)
        error_set(hint, "did you mean '%s'?", guess.best);
    else
        error_set(hint, "the keys here are %s", guess.all);
}

void config_hint_for_word(const char *text, const struct key_word *words, struct error *hint)
{
    struct guess guess = guess_at(text);
    for (const struct key_word *word = words; word->name; word++)
        consider(&guess, word->name);
    if (strpbrk(text, ", "))
        error_set(hint, "choose from %s; a list is written [a, b]", guess.all);
    else if (guess.best)
        error_set(hint, "did you mean '%s'?", guess.best);
    else
        error_set(hint, "choose from %s", guess.all);
}
