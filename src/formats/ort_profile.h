/* Reads the JSON profile that ONNX Runtime writes, piece by piece and in bounded memory. The file
 * is often not valid JSON: docs/import.md lists what is put up with. */
#pragma once

#include "base/error.h"

/* Times are nanoseconds since profiling began; the file gives whole microseconds. */
struct ort_profile_operator {
    int64_t start_ns, duration_ns;
    int64_t nested_ns; /* of that, in the operators of its subgraphs, as for If and Loop */
    const char *node, *type, *provider; /* "" if not given. They last as long as the parser. */
    int32_t tid;
};

enum ort_profile_step_kind {
    ORT_PROFILE_LOADING,
    ORT_PROFILE_INITIALIZATION,
    ORT_PROFILE_RUN,
    ORT_PROFILE_LEFTOVERS, /* operators of runs whose ends the file lacks; its times span them */
};

/* Steps come in the order of their ends. */
struct ort_profile_step {
    enum ort_profile_step_kind kind;
    int64_t pid;
    int32_t tid;
    int64_t start_ns, duration_ns;
    const struct ort_profile_operator *operators; /* valid during the call */
    size_t operator_count;
};

struct ort_profile_facts {
    int64_t events, runs, operators;
    char incomplete[200]; /* what is missing, in words; or "" */
    char repaired[200];   /* what was invalid but could be read, in words; or "" */
};

/* Returning false stops the reading. */
typedef bool ort_profile_handler(void *context, const struct ort_profile_step *step);

struct ort_profile;

/* True if a file that begins so can be such a profile. */
bool ort_profile_recognises(const uint8_t *head, size_t size);

/* NULL when out of memory. */
struct ort_profile *ort_profile_create(ort_profile_handler *handler, void *context);
/* Takes the next bytes, cut anywhere. False when out of memory or past a limit, with the reason; or
 * if the handler stopped it, with `error` untouched. */
bool ort_profile_feed(struct ort_profile *profile, const void *bytes, size_t size,
                      struct error *error);
/* Ends the input, and gives the leftovers. Fails as feeding does. */
bool ort_profile_finish(struct ort_profile *profile, struct ort_profile_facts *facts,
                        struct error *error);
void ort_profile_destroy(struct ort_profile *profile);
