/* The runtime has no getters for most options, so the hook notes them as they are set. */
#include <stdlib.h>
#include <string.h>

#include "hook/objects.h"
#include "hook/ort_wrappers.h"
#include "hook/reporter.h"

#define PROVIDER_SUFFIX "ExecutionProvider"
/* A provider that has a library of its own, such as CUDA, is loaded when it is first added. */
#define PROVIDER_LIBRARY_ENTRY "GetProvider"
#define ORT_PARALLEL 1

/* Mirrors an OrtSessionOptions or an OrtThreadingOptions. */
struct options {
    struct thread_settings threads;
    bool runtime_picks_providers, profiles;
    uint64_t holder; /* a generation and a thread, or 0; under the platform's lock */
    char providers[PROVIDERS_TEXT_MAX];
};

static const struct options default_options = {.threads = {.spinning = 1}};
static struct object_table all_options;

/* Where to note a call that returned `status`, or NULL if it changed nothing. */
static struct options *changed(const void *options, const void *status)
{
    if (status)
        return NULL;
    return objects_find_or_add(&all_options, options, &default_options, sizeof default_options);
}

static const struct options *noted(const void *options)
{
    const struct options *found = objects_find(&all_options, options);
    return found ? found : &default_options;
}

void options_describe(const struct runtime *runtime, const void *options,
                      struct traced_session *session)
{
    const struct options *asked = noted(options);
    session->threads = asked->threads;
    if (asked->threads.global_pool) {
        session->pool = runtime->global_pool;
        session->threads.intra_op_threads = runtime->global_threads.intra_op_threads;
        session->threads.inter_op_threads = runtime->global_threads.inter_op_threads;
        session->threads.spinning = runtime->global_threads.spinning;
    }
    /* With none seen, "CPU" would be a guess if some could have come another way. */
    if (!asked->providers[0] && (asked->runtime_picks_providers || runtime->has_side_doors ||
                                 platform_find_symbol(PROVIDER_LIBRARY_ENTRY)))
        return;
    copy_text(session->providers, sizeof session->providers, asked->providers);
    providers_add(session->providers, "CPU" PROVIDER_SUFFIX);
}

void *wrap_set_number(VIA, void *options, int value)
{
    void *status = ORIGINAL(runtime, slot, void *, void *, int)(options, value);
    struct options *asked = changed(options, status);
    if (!asked)
        return status;
    if (slot == ORT_SetIntraOpNumThreads || slot == ORT_SetGlobalIntraOpNumThreads)
        asked->threads.intra_op_threads = value;
    else if (slot == ORT_SetInterOpNumThreads || slot == ORT_SetGlobalInterOpNumThreads)
        asked->threads.inter_op_threads = value;
    else if (slot == ORT_SetGlobalSpinControl)
        asked->threads.spinning = value != 0;
    else if (slot == ORT_SetSessionExecutionMode)
        asked->threads.parallel = value == ORT_PARALLEL;
    else if (slot == ORT_SessionOptionsSetEpSelectionPolicy)
        asked->runtime_picks_providers = true;
    return status;
}

void *wrap_disable_session_threads(VIA, void *options)
{
    void *status = ORIGINAL(runtime, slot, void *, void *)(options);
    struct options *asked = changed(options, status);
    if (asked)
        asked->threads.global_pool = 1;
    return status;
}

void *wrap_add_config_entry(VIA, void *options, void *key, void *value)
{
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *)(options, key, value);
    struct options *asked = changed(options, status);
    if (asked && strcmp(key, SPINNING_CONFIG_KEY) == 0)
        asked->threads.spinning = strcmp(value, "1") == 0;
    return status;
}

void *wrap_set_policy_delegate(VIA, void *options, void *delegate, void *state)
{
    void *status =
        ORIGINAL(runtime, slot, void *, void *, void *, void *)(options, delegate, state);
    struct options *asked = changed(options, status);
    if (asked)
        asked->runtime_picks_providers = true;
    return status;
}

/* Notes a provider by its full name, given that or the short one. */
static void note_provider(struct options *asked, const char *name)
{
    static const char *const spellings[][2] = {
        {"XNNPACK", "Xnnpack"}, {"DML", "Dml"}, {"WEBNN", "WebNN"},
        {"AZURE", "Azure"},     {"JS", "Js"},   {"NvTensorRtRtx", "NvTensorRTRTX"},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcmp(name, spellings[i][0]) == 0)
            name = spellings[i][1];
    }
    char full[96];
    copy_text(full, sizeof full - sizeof PROVIDER_SUFFIX, name);
    if (!strstr(full, PROVIDER_SUFFIX))
        copy_text(full + strlen(full), sizeof PROVIDER_SUFFIX, PROVIDER_SUFFIX);
    providers_add(asked->providers, full);
}

static void *note_provider_of_slot(enum ort_slot slot, void *options, void *status)
{
    static const char *const names[ORT_SLOT_COUNT] = {
        [ORT_SessionOptionsAppendExecutionProvider_CUDA] = "CUDA",
        [ORT_SessionOptionsAppendExecutionProvider_CUDA_V2] = "CUDA",
        [ORT_SessionOptionsAppendExecutionProvider_ROCM] = "ROCM",
        [ORT_SessionOptionsAppendExecutionProvider_OpenVINO] = "OpenVINO",
        [ORT_SessionOptionsAppendExecutionProvider_OpenVINO_V2] = "OpenVINO",
        [ORT_SessionOptionsAppendExecutionProvider_TensorRT] = "Tensorrt",
        [ORT_SessionOptionsAppendExecutionProvider_TensorRT_V2] = "Tensorrt",
        [ORT_SessionOptionsAppendExecutionProvider_MIGraphX] = "MIGraphX",
        [ORT_SessionOptionsAppendExecutionProvider_CANN] = "CANN",
        [ORT_SessionOptionsAppendExecutionProvider_Dnnl] = "Dnnl",
        [ORT_SessionOptionsAppendExecutionProvider_VitisAI] = "VitisAI",
    };
    struct options *asked = changed(options, status);
    if (asked)
        note_provider(asked, names[slot]);
    return status;
}

void *wrap_append_with_struct(VIA, void *options, void *settings)
{
    void *status = ORIGINAL(runtime, slot, void *, void *, void *)(options, settings);
    return note_provider_of_slot(slot, options, status);
}

void *wrap_append_with_pairs(VIA, void *options, void *keys, void *values, size_t count)
{
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *, size_t)(options, keys,
                                                                                   values, count);
    return note_provider_of_slot(slot, options, status);
}

void *wrap_append_by_name(VIA, void *options, void *name, void *keys, void *values, size_t count)
{
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *, void *,
                            size_t)(options, name, keys, values, count);
    struct options *asked = changed(options, status);
    if (asked)
        note_provider(asked, name);
    return status;
}

void *wrap_append_devices(VIA, void *options, void *env, void *devices, size_t device_count,
                          void *keys, void *values, size_t count)
{
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *, size_t, void *, void *,
                            size_t)(options, env, devices, device_count, keys, values, count);
    struct options *asked = changed(options, status);
    if (asked && device_count) {
        /* All of the devices belong to one provider. */
        const char *name =
            ORIGINAL(runtime, ORT_EpDevice_EpName, const char *, void *)(*(void **)devices);
        providers_add(asked->providers, name ? name : "");
    }
    return status;
}

static void *note_profiling(void *options, bool profiles, void *status)
{
    struct options *asked = changed(options, status);
    if (asked)
        asked->profiles = profiles;
    return status;
}

void *wrap_enable_profiling(VIA, void *options, void *prefix)
{
    return note_profiling(options, true,
                          ORIGINAL(runtime, slot, void *, void *, void *)(options, prefix));
}

void *wrap_disable_profiling(VIA, void *options)
{
    return note_profiling(options, false, ORIGINAL(runtime, slot, void *, void *)(options));
}

bool options_ask_for_profile(const void *options)
{
    return noted(options)->profiles;
}

bool options_hold(const void *options)
{
    uint64_t generation = reporter_generation();
    uint64_t self = generation << 32 | (uint32_t)platform_thread_id();
    for (;; platform_pause()) {
        platform_lock();
        struct options *asked = changed(options, NULL);
        uint64_t holder = asked ? asked->holder : self;
        /* A holder from before a fork is not in this process. */
        bool is_free = asked && holder >> 32 != generation;
        if (is_free)
            asked->holder = self;
        platform_unlock();
        if (is_free || holder == self)
            return is_free;
    }
}

void options_let_go(const void *options)
{
    platform_lock();
    struct options *asked = objects_find(&all_options, options);
    if (asked)
        asked->holder = 0;
    platform_unlock();
}

void *wrap_clone_options(VIA, void *options, void *out)
{
    bool is_held = options && profile_is_wanted() && options_hold(options);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *)(options, out);
    struct options *clone = status ? NULL : changed(*(void **)out, NULL);
    if (clone) {
        *clone = *noted(options);
        clone->holder = 0;
    }
    if (is_held)
        options_let_go(options);
    return status;
}

void wrap_release_options(VIA, void *options)
{
    free(objects_remove(&all_options, options));
    ORIGINAL(runtime, slot, void, void *)(options);
}

static void *finish_env(struct runtime *runtime, uint64_t outer_pool, void *threading, void *status)
{
    pool_enter(outer_pool);
    if (!status)
        runtime->global_threads = noted(threading)->threads;
    return profiling_count_env(status);
}

void *wrap_create_env(VIA, int level, void *log_id, void *threading, void *out)
{
    uint64_t outer_pool = pool_enter(runtime->global_pool);
    void *status =
        ORIGINAL(runtime, slot, void *, int, void *, void *, void *)(level, log_id, threading, out);
    return finish_env(runtime, outer_pool, threading, status);
}

void *wrap_create_env_with_logger(VIA, void *logger, void *state, int level, void *log_id,
                                  void *threading, void *out)
{
    uint64_t outer_pool = pool_enter(runtime->global_pool);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, int, void *, void *,
                            void *)(logger, state, level, log_id, threading, out);
    return finish_env(runtime, outer_pool, threading, status);
}

void *wrap_create_env_with_options(VIA, void *options, void *out)
{
    void *threading = options ? ((struct env_creation_options *)options)->threading_options : NULL;
    void *(*create)(void *, void *) = ORIGINAL(runtime, slot, void *, void *, void *);
    if (!threading)
        return profiling_count_env(create(options, out));
    uint64_t outer_pool = pool_enter(runtime->global_pool);
    return finish_env(runtime, outer_pool, threading, create(options, out));
}
