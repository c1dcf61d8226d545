/* The runtime's profiler, through the C interface. */
#include "hook/ort_wrappers.h"

static atomic_int environments;

static void *default_allocator(struct runtime *runtime)
{
    void *allocator = NULL;
    runtime_succeeded(runtime, ORIGINAL(runtime, ORT_GetAllocatorWithDefaultOptions, void *,
                                        void **)(&allocator));
    return allocator;
}

static void end_profile(struct traced_session *session)
{
    struct runtime *runtime = session->profile.runtime;
    /* At exit, its library may be gone. */
    if (!platform_is_loaded(runtime->table))
        return;
    void *allocator = default_allocator(runtime);
    char *path = NULL;
    if (!allocator || !runtime_succeeded(runtime, ORIGINAL(runtime, ORT_SessionEndProfiling, void *,
                                                           void *, void *, char **)(
                                                      session->profile.object, allocator, &path)))
        return;
    profile_copy(session, path);
    runtime_succeeded(
        runtime, ORIGINAL(runtime, ORT_AllocatorFree, void *, void *, void *)(allocator, path));
}

static const struct profiler profiler = {end_profile, platform_pause};

static void end_at_exit(void)
{
    profile_end_all(&profiler, true);
}

void profiling_lend_options(struct runtime *runtime, struct traced_session *session,
                            struct lent_options *lent)
{
    if (!session || !profile_is_wanted() || !runtime->original[ORT_SessionGetProfilingStartTimeNs])
        return;
    /* A clone would be simpler, but some releases leave custom operators out of it. */
    lent->is_held = lent->options && options_hold(lent->options);
    if (!profile_prepare(session, options_ask_for_profile(lent->options)))
        return;
    if (!lent->options)
        lent->is_made = runtime_succeeded(
            runtime, ORIGINAL(runtime, ORT_CreateSessionOptions, void *, void **)(&lent->options));
    uint16_t path[PROFILE_PREFIX_MAX];
    platform_native_path(path, sizeof path, session->profile.prefix);
    lent->is_changed = session->profile.is_ours =
        (lent->is_held || lent->is_made) &&
        runtime_succeeded(runtime, ORIGINAL(runtime, ORT_EnableProfiling, void *, void *,
                                            void *)(lent->options, path));
}

void profiling_return_options(struct runtime *runtime, const struct lent_options *lent)
{
    if (lent->is_changed)
        runtime_succeeded(runtime,
                          ORIGINAL(runtime, ORT_DisableProfiling, void *, void *)(lent->options));
    if (lent->is_made)
        ORIGINAL(runtime, ORT_ReleaseSessionOptions, void, void *)(lent->options);
    if (lent->is_held)
        options_let_go(lent->options);
}

void profiling_start(struct runtime *runtime, struct traced_session *session, void *object)
{
    if (!profile_is_wanted())
        return;
    uint64_t origin_ns = 0;
    if (runtime->original[ORT_SessionGetProfilingStartTimeNs])
        runtime_succeeded(runtime, ORIGINAL(runtime, ORT_SessionGetProfilingStartTimeNs, void *,
                                            void *, uint64_t *)(object, &origin_ns));
    profile_start(session, &profiler, runtime, object, (int64_t)origin_ns);
    /* Asked for now, it comes before the runtime's own clean-up. */
    if (session->profile.is_ours && !atomic_exchange(&runtime->watches_exit, true))
        platform_at_exit(end_at_exit);
}

void profiling_releasing(struct traced_session *session)
{
    /* The release would write the same file, but not say its name. */
    if (session && session->profile.is_programs)
        end_profile(session);
    profile_releasing(session, true);
}

void *profiling_count_env(void *status)
{
    environments += !status;
    return status;
}

void *wrap_create_plain_env(VIA, int level, void *log_id, void *out)
{
    return profiling_count_env(
        ORIGINAL(runtime, slot, void *, int, void *, void *)(level, log_id, out));
}

void *wrap_create_plain_env_with_logger(VIA, void *logger, void *state, int level, void *log_id,
                                        void *out)
{
    return profiling_count_env(ORIGINAL(runtime, slot, void *, void *, void *, int, void *,
                                        void *)(logger, state, level, log_id, out));
}

void wrap_release_env(VIA, void *env)
{
    /* Ending a profile may log, which crashes once the last environment is gone. */
    if (env && --environments == 0 && profile_is_wanted())
        profile_end_all(&profiler, false);
    ORIGINAL(runtime, slot, void, void *)(env);
}

void *wrap_end_profiling(VIA, void *object, void *allocator, void *out)
{
    struct traced_session *session = session_find(object);
    if (session && session->profile.is_ours) {
        /* Without a profile, the runtime gives an empty path. */
        void *status = ORIGINAL(runtime, ORT_AllocatorAlloc, void *, void *, size_t,
                                void *)(allocator, 1, out);
        if (!status && *(char **)out)
            **(char **)out = '\0';
        return status;
    }
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *)(object, allocator, out);
    if (session && !status)
        profile_copy(session, *(char **)out);
    return status;
}

void *wrap_profiling_start_time(VIA, void *object, void *out)
{
    const struct traced_session *session = session_find(object);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *)(object, out);
    if (!status && session && session->profile.is_ours)
        *(uint64_t *)out = 0;
    return status;
}
