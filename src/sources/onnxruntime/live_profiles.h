/* Reads the profiles that hooks have the runtime write, and records their operators. */
#pragma once

#include "hook/channel.h"
#include "sources/source.h"

struct live_profiles;

/* Makes the folder, and fills in what hooks are to be told. NULL with the reason. */
struct live_profiles *live_profiles_create(struct source_context *context,
                                           struct profile_order *order, struct error *error);
/* Removes the folder. Takes NULL. */
void live_profiles_destroy(struct live_profiles *profiles);

/* For the sampler's thread: a hook's news, and the end of a process's channel. */
void live_profiles_hear(struct live_profiles *profiles, int32_t pid, bool foreign_tids,
                        const struct profile_event *event);
void live_profiles_process_ended(struct live_profiles *profiles, int32_t pid);

/* For one other thread. Reads a piece of a file; false if none is ready. With `at_end`, nothing
 * more is waited for. */
bool live_profiles_read(struct live_profiles *profiles, bool at_end);
