/* What the hook needs of an OS. Any thread may call these, and none of them changes errno. */
#pragma once

#include "hook/channel.h"

/* Any function. It is cast to its real type to be called. */
typedef void (*any_function)(void);

/* The timeline's clock. */
int64_t platform_clock_ns(void);
/* CPU time of a thread of this process, or with 0 of the calling one; or UNKNOWN. */
int64_t platform_thread_cpu_ns(int32_t tid);
int32_t platform_thread_id(void);
/* What this process has allocated and not freed; or UNKNOWN. It may take long. */
int64_t platform_allocated_bytes(void);

/* Each thread has its own value of these, which starts as 0 and lasts as long as the thread. */
enum thread_word {
    WORD_TID,
    WORD_RING,
    WORD_LAST_KEY,
    WORD_POOL,
    WORD_POOL_OWNER,
    WORD_IN_WRAPPER, /* for the OS's part */
    THREAD_WORDS,
};
uint64_t platform_thread_word(enum thread_word word);
void platform_set_thread_word(enum thread_word word, uint64_t value);

/* One lock, for rare and short steps. It is never held across a call into the runtime. */
void platform_lock(void);
void platform_unlock(void);

/* Makes a channel and hands it to the collector, without waiting. NULL if that failed. */
struct channel *platform_channel_open(void);
void platform_channel_close(struct channel *channel);

/* True if the collector is a standing one, which may start later, end, and start again. */
bool platform_collector_is_standing(void);
/* Only for such a one. False if the one that took the latest channel is known to be there still. */
bool platform_collector_may_be_gone(void);
/* The same. Lets go of a channel's memory, though other threads may still be writing to it. */
void platform_channel_retire(struct channel *channel);

/* Overwrites one aligned word of a loaded library, even if it is read-only. */
bool platform_patch(void *address, uintptr_t value);
/* True if the address can be read, and lies in a loaded library. */
bool platform_is_loaded(const void *address);
/* The address of a function or variable that the Python interpreter exports, or 0. */
uintptr_t platform_find_symbol(const char *name);

/* A path as ONNX Runtime takes it on this OS, as terminated text. One too long loses its start. */
void platform_path_text(char *out, size_t capacity, const void *path);
/* The reverse, for a path that fits. */
void platform_native_path(void *out, size_t bytes, const char *path);

/* The rest is for profiles. */
const struct profile_order *platform_profile_order(void);
int64_t platform_wall_clock_ns(void);
/* Sleeps for about a millisecond. */
void platform_pause(void);
/* Calls it on a normal exit, while the runtime still works. */
void platform_at_exit(void (*function)(void));
/* True if a large file can be written there. */
bool platform_can_write_in(const char *folder);
/* Empty if it is not known. */
void platform_working_folder(char *out, size_t capacity);
/* A relative `path` starts in `folder`. */
bool platform_copy_file(const char *folder, const char *path, const char *to);
/* Has the open file whose path begins so write to a new one at `path`. If that is NULL or cannot
 * be made, it writes to nowhere, and the result is false. */
bool platform_redirect_file(const char *prefix, const char *path);
