/*
 * The functions that stand in for the runtime's. Each is told which runtime and which slot it was
 * called through, and then takes the arguments of that slot. Statuses and all of the runtime's
 * objects are plain pointers here; a NULL status means success.
 */
#pragma once

#include "hook/ort_slots.h"
#include "hook/platform.h"
#include "hook/trace.h"

/* One loaded copy of ONNX Runtime. */
struct runtime {
    any_function *table;
    any_function original[ORT_SLOT_COUNT]; /* NULL where this version has none */
    char version[VERSION_TEXT_MAX];
    uint64_t global_pool;
    struct thread_settings global_threads;
    bool has_side_doors;
    atomic_bool watches_exit;
};

/* The runtime's own function in a slot, given the type that it returns and those that it takes. */
#define ORIGINAL(runtime, slot, result, ...) ((result(*)(__VA_ARGS__))(runtime)->original[slot])

#define VIA struct runtime *runtime, enum ort_slot slot

/* ort_options.c */
void *wrap_set_number(VIA, void *options, int value);
void *wrap_disable_session_threads(VIA, void *options);
void *wrap_add_config_entry(VIA, void *options, void *key, void *value);
void *wrap_set_policy_delegate(VIA, void *options, void *delegate, void *state);
void *wrap_append_with_struct(VIA, void *options, void *settings);
void *wrap_append_with_pairs(VIA, void *options, void *keys, void *values, size_t count);
void *wrap_append_by_name(VIA, void *options, void *name, void *keys, void *values, size_t count);
void *wrap_append_devices(VIA, void *options, void *env, void *devices, size_t device_count,
                          void *keys, void *values, size_t count);
void *wrap_enable_profiling(VIA, void *options, void *prefix);
void *wrap_disable_profiling(VIA, void *options);
void *wrap_clone_options(VIA, void *options, void *out);
void wrap_release_options(VIA, void *options);
void *wrap_create_env(VIA, int level, void *log_id, void *threading, void *out);
void *wrap_create_env_with_logger(VIA, void *logger, void *state, int level, void *log_id,
                                  void *threading, void *out);
void *wrap_create_env_with_options(VIA, void *options, void *out);
/* Fills in the providers, thread settings and pool that these options, or NULL, ask for. */
void options_describe(const struct runtime *runtime, const void *options,
                      struct traced_session *session);
bool options_ask_for_profile(const void *options);
/* Waits until no other thread holds them. False if this thread does, or when out of memory. */
bool options_hold(const void *options);
void options_let_go(const void *options);

/* ort_profiling.c */
/* The options that a session is created with, which have profiling on for just that long. */
struct lent_options {
    void *options; /* the program's at first, which may be NULL */
    bool is_held, is_made, is_changed;
};
void profiling_lend_options(struct runtime *runtime, struct traced_session *session,
                            struct lent_options *lent);
void profiling_return_options(struct runtime *runtime, const struct lent_options *lent);
void profiling_start(struct runtime *runtime, struct traced_session *session, void *object);
void profiling_releasing(struct traced_session *session);
/* Counts an environment that was created with this status, and returns the status. */
void *profiling_count_env(void *status);
void *wrap_create_plain_env(VIA, int level, void *log_id, void *out);
void *wrap_create_plain_env_with_logger(VIA, void *logger, void *state, int level, void *log_id,
                                        void *out);
void wrap_release_env(VIA, void *env);
void *wrap_end_profiling(VIA, void *object, void *allocator, void *out);
void *wrap_profiling_start_time(VIA, void *object, void *out);

/* ort_sessions.c */
/* For the hook's own calls, whose statuses nobody else frees. */
bool runtime_succeeded(struct runtime *runtime, void *status);
void *wrap_create(VIA, void *env, void *path, void *options, void *out);
void *wrap_create_prepacked(VIA, void *env, void *path, void *options, void *weights, void *out);
void *wrap_create_from_array(VIA, void *env, void *bytes, size_t size, void *options, void *out);
void *wrap_create_from_array_prepacked(VIA, void *env, void *bytes, size_t size, void *options,
                                       void *weights, void *out);
void wrap_release_session(VIA, void *object);
void *wrap_run(VIA, void *object, void *options, void *names, void *inputs, size_t count,
               void *output_names, size_t output_count, void *outputs);
void *wrap_run_async(VIA, void *object, void *options, void *names, void *inputs, size_t count,
                     void *output_names, size_t output_count, void *outputs, any_function callback,
                     void *user_data);
void *wrap_run_with_binding(VIA, void *object, void *options, void *binding);
void *wrap_bind_input(VIA, void *binding, void *name, void *value);
void wrap_forget_bound_inputs(VIA, void *binding);
