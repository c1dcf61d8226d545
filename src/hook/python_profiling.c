/* The runtime's profiler, through the Python module. */
#include "hook/python_wrappers.h"

#include "hook/objects.h"
#include "hook/reporter.h"

#define ENABLE "enable_profiling"
#define PREFIX "profile_file_prefix"

static void end_profile(struct traced_session *session)
{
    const struct python_module *module = session->profile.runtime;
    /* The last run may have failed. */
    py_object *type = NULL, *value = NULL, *traceback = NULL;
    py.PyErr_Fetch(&type, &value, &traceback);
    py.Py_DecRef(py_checked(
        py.PyObject_CallFunctionObjArgs(module->end_profiling, session->profile.object, NULL)));
    py.PyErr_Restore(type, value, traceback);
}

static void pause_without_gil(void)
{
    void *thread = py.PyEval_SaveThread();
    platform_pause();
    py.PyEval_RestoreThread(thread);
}

static const struct profiler profiler = {end_profile, pause_without_gil};

static py_object *end_at_exit(py_object *self, py_object *arguments, py_object *keywords)
{
    (void)self, (void)arguments, (void)keywords;
    profile_end_all(&profiler, true);
    return py.PyTuple_New(0);
}

void python_profiling_watch_exit(void)
{
    static struct py_method method = {"end_profiles", end_at_exit, PY_TAKES_TUPLE_AND_KEYWORDS,
                                      NULL};
    py_object *atexit = py_checked(py.PyImport_ImportModule("atexit"));
    py_object *function = py_checked(py.PyCFunction_NewEx(&method, NULL, NULL));
    if (function)
        py.Py_DecRef(py_call_method(atexit, "register", function));
    py.Py_DecRef(function);
    py.Py_DecRef(atexit);
}

static bool set_options(py_object *options, bool enable, const char *prefix)
{
    py_object *flag = py_checked(py.PyBool_FromLong(enable));
    py_object *text = py_checked(py.PyUnicode_FromString(prefix));
    bool done = flag && text && py.PyObject_SetAttrString(options, PREFIX, text) == 0 &&
                py.PyObject_SetAttrString(options, ENABLE, flag) == 0;
    py.PyErr_Clear();
    py.Py_DecRef(text);
    py.Py_DecRef(flag);
    return done;
}

/* Options that a thread has profiling on in, with the generation in which it took them. */
static struct object_table held_options;

/* __init__ gives up the GIL, so threads that share options take turns. False if out of memory. */
static bool hold_options(const py_object *options)
{
    void *generation = (void *)(uintptr_t)reporter_generation();
    for (;; pause_without_gil()) {
        platform_lock();
        bool is_free = objects_find(&held_options, options) != generation;
        if (is_free)
            objects_remove(&held_options, options);
        bool is_held = is_free && objects_add(&held_options, options, generation);
        platform_unlock();
        if (is_free)
            return is_held;
    }
}

py_object *python_construct_profiled(const struct python_call *call, struct traced_session *session)
{
    py_object *options = py_argument(call->arguments, 1);
    bool is_held = call->module->can_profile && hold_options(options);
    bool changes = is_held && profile_prepare(session, py_number_attribute(options, ENABLE) != 0);
    if (changes) {
        py_object *prefix = py_attribute(options, PREFIX);
        const char *text = py_text(prefix, NULL);
        copy_text(session->programs_prefix, sizeof session->programs_prefix, text ? text : "");
        size_t size = 0;
        changes = session->profile.is_ours = py_text(prefix, &size) &&
                                             size < sizeof session->programs_prefix &&
                                             set_options(options, true, session->profile.prefix);
        py.Py_DecRef(prefix);
    }
    py_object *result = py.PyObject_Call(call->original, call->arguments, call->keywords);
    if (changes) {
        py_object *type = NULL, *value = NULL, *traceback = NULL;
        py.PyErr_Fetch(&type, &value, &traceback);
        set_options(options, false, session->programs_prefix);
        py.PyErr_Restore(type, value, traceback);
    }
    if (is_held)
        objects_remove(&held_options, options);
    return result;
}

void python_profiling_start(struct python_module *module, struct traced_session *session,
                            py_object *object)
{
    if (!profile_is_wanted())
        return;
    /* The wrapper below gives the truth until the profile has started. */
    int64_t origin_ns =
        module->can_profile ? py_number_attribute(object, "get_profiling_start_time_ns") : 0;
    profile_start(session, &profiler, module, object, origin_ns);
}

static struct traced_session *session_called(const struct python_call *call)
{
    return session_find(py_argument(call->arguments, 0));
}

/* end_profiling(self) */
py_object *python_end_profiling(const struct python_call *call)
{
    struct traced_session *session = session_called(call);
    if (session && session->profile.is_ours)
        return py.PyUnicode_FromString("");
    py_object *result = py.PyObject_Call(call->original, call->arguments, call->keywords);
    const char *path = py_text(result, NULL);
    if (session && path)
        profile_copy(session, path);
    return result;
}

/* The getter of get_profiling_start_time_ns */
py_object *python_profiling_start_time(const struct python_call *call)
{
    const struct traced_session *session = session_called(call);
    if (session && session->profile.is_ours && session->profile.profiler)
        return py.PyLong_FromLongLong(0);
    return py.PyObject_Call(call->original, call->arguments, call->keywords);
}

/* The getter of session_options, which gives a copy */
py_object *python_session_options(const struct python_call *call)
{
    const struct traced_session *session = session_called(call);
    py_object *options = py.PyObject_Call(call->original, call->arguments, call->keywords);
    if (options && session && session->profile.is_ours)
        set_options(options, false, session->programs_prefix);
    return options;
}
