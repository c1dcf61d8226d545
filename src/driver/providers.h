/* Execution providers: their names, adding one to a session, and learning which ones ran. */
#pragma once

#include "driver/ort.h"

bool providers_list(const struct ort *ort, struct job_providers *available, struct error *error);
/* Takes a full or a short name, in any case, and gives the full one. NULL lists the choices. */
const char *providers_resolve(const struct job_providers *available, const char *name,
                              struct error *error);
bool providers_append(const struct ort *ort, void *options, const char *provider,
                      const struct job_pairs *pairs, struct error *error);
/* Ends a session's profile, and counts the operators that each provider ran. */
bool providers_read_placement(const struct ort *ort, void *session, struct job_providers *placed,
                              struct error *error);

/* Without "ExecutionProvider". */
struct provider_name {
    char text[PROVIDER_NAME_BYTES];
};
struct provider_name providers_short_name(const char *provider);
/* The name that SessionOptionsAppendExecutionProvider takes in every release. */
struct provider_name providers_append_name(const char *provider);
/* How many operators `provider` ran; or all of them together, for NULL. */
int64_t providers_operators(const struct job_providers *placed, const char *provider);
