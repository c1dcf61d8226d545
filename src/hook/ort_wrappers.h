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
void *wrap_clone_options(VIA, void *options, void *out);
void wrap_release_options(VIA, void *options);
void *wrap_create_env(VIA, int level, void *log_id, void *threading, void *out);
void *wrap_create_env_with_logger(VIA, void *logger, void *state, int level, void *log_id,
                                  void *threading, void *out);
void *wrap_create_env_with_options(VIA, void *options, void *out);
/* Fills in the providers, thread settings and pool that these options, or NULL, ask for. */
void options_describe(const struct runtime *runtime, const void *options,
                      struct traced_session *session);

/* ort_sessions.c */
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
