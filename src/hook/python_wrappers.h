/* The functions that stand in for those of the Python module. */
#pragma once

#include "hook/python_abi.h"
#include "hook/trace.h"

/* One imported copy of the module. It keeps its classes alive. */
struct python_module {
    py_object *session_class, *binding_class, *value_class;
    void (*free_session)(py_object *), (*free_binding)(py_object *);
    char version[VERSION_TEXT_MAX];
    uint64_t global_pool;
    struct thread_settings global_threads;

    /* Set only when operators are wanted. */
    py_object *end_profiling;
    bool can_profile;
};

/* One call of a wrapped function. A method's first argument is its object. */
struct python_call {
    struct python_module *module;
    py_object *original, *arguments, *keywords;
};

typedef py_object *python_wrapper(const struct python_call *call);

python_wrapper python_construct, python_initialize, python_set_global_pool;
python_wrapper python_run, python_run_async, python_run_with_values, python_run_with_vector;
python_wrapper python_run_with_binding, python_bind_input, python_clear_bound_inputs;

void python_free_session(struct python_module *module, py_object *object);
void python_free_binding(struct python_module *module, py_object *object);

/* python_profiling.c */
python_wrapper python_end_profiling, python_profiling_start_time, python_session_options;
void python_profiling_watch_exit(void);
/* Calls __init__, with profiling on in its options for just that long if operators are wanted. */
py_object *python_construct_profiled(const struct python_call *call,
                                     struct traced_session *session);
void python_profiling_start(struct python_module *module, struct traced_session *session,
                            py_object *object);
