/* The likely fix for a word that the schema does not have. Each writes it into `hint`. */
#pragma once

#include "monitor/config_schema.h"

/* For a key that is none of `keys`. */
void config_hint_for_key(const char *name, const struct key *keys, struct error *hint);
/* For a value that is none of `words`. */
void config_hint_for_word(const char *text, const struct key_word *words, struct error *hint);
/* True if they differ at most in case, and in '-' for '_'. */
bool config_same_word(const char *a, const char *b);
