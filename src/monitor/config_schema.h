/* The keys of a configuration file, and the reader that follows them. Private to config*.c. */
#pragma once

#include "monitor/config.h"

#define CONFIG_MAX_BYTES ((size_t)256 * 1024)

/* Each with the type of its field. */
enum key_kind {
    KEY_SECTION,  /* a struct, of `keys` */
    KEY_SECTIONS, /* a count, and then an array of such structs */
    KEY_SWITCH,   /* bool */
    KEY_WHOLE,    /* int */
    KEY_NUMBER,   /* double */
    KEY_TEXT,     /* const char * */
    KEY_PATH,     /* the same, where a relative one counts from the file's folder */
    KEY_CHOICE,   /* int: the value of one of `words` */
    KEY_SET,      /* unsigned: the values of some of `words` */
    KEY_WORDS,    /* struct config_words */
    KEY_PAIRS,    /* struct config_pairs */
};

/* A list of these ends with a NULL name, as does a list of keys. */
struct key_word {
    const char *name;
    int value;
};

struct key {
    const char *name;
    enum key_kind kind;
    size_t offset; /* in the struct of its section */
    double low, high;
    const struct key_word *words;
    const struct key *keys;
    struct {
        size_t offset, size, most;
    } items;
    /* For a text, or each of several. */
    bool (*check_text)(const char *text, struct error *error);
    /* Once a section has been read: checks its keys together, and fills in what follows from them.
     */
    bool (*finish)(struct config *config, void *section, struct error *error);
};

/* The file as a whole, whose struct is the config. */
extern const struct key config_schema;

bool config_read_yaml(struct config *config, const char *text, size_t size, struct error *error);
/* Text that lasts until config_free(). NULL when out of memory. */
const char *config_keep(struct config *config, const char *format, ...) PRINTF_LIKE(2, 3);
