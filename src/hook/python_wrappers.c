/* Sessions and runs that come through the Python module. */
#include "hook/python_wrappers.h"

#include <stdlib.h>
#include <string.h>

#include "hook/objects.h"

#define HOST "python"
#define ERROR_BYTES 1024

static struct object_table bindings;

static py_object *call_original(const struct python_call *call)
{
    return py.PyObject_Call(call->original, call->arguments, call->keywords);
}

/* The session that a method was called on, or NULL if the call is bound to be refused. */
static py_object *session_object(const struct python_call *call)
{
    py_object *object = py_argument(call->arguments, 0);
    return py_has_type(object, call->module->session_class) ? object : NULL;
}

static int32_t read_spinning(py_object *options)
{
    py_object *key = py_checked(py.PyUnicode_InternFromString(SPINNING_CONFIG_KEY));
    py_object *value = key ? py_call_method(options, "get_session_config_entry", key) : NULL;
    const char *text = py_text(value, NULL);
    int32_t spinning = !text || strcmp(text, "1") == 0;
    py.Py_DecRef(value);
    py.Py_DecRef(key);
    return spinning;
}

static void read_options(const struct python_module *module, py_object *options,
                         struct traced_session *session)
{
    int64_t mode = py_number_attribute(options, "execution_mode");
    if (mode == UNKNOWN)
        return;
    if (py_number_attribute(options, "use_per_session_threads") == 0) {
        session->pool = module->global_pool;
        session->threads = module->global_threads;
        session->threads.global_pool = 1;
    } else {
        session->threads = (struct thread_settings){
            .intra_op_threads = (int32_t)py_number_attribute(options, "intra_op_num_threads"),
            .inter_op_threads = (int32_t)py_number_attribute(options, "inter_op_num_threads"),
            .spinning = read_spinning(options),
        };
    }
    session->threads.parallel = mode != 0;
}

/* Asks a working session about itself. */
static void describe_session(const struct python_module *module, py_object *object,
                             struct traced_session *session)
{
    py_object *options = py_attribute(object, "session_options");
    read_options(module, options, session);
    py.Py_DecRef(options);

    py_object *providers = py_call_method(object, "get_providers", NULL);
    intptr_t count = py_has_type(providers, py.PyList_Type) ? py.PySequence_Size(providers) : 0;
    for (intptr_t i = 0; i < count; i++) {
        py_object *provider = py_checked(py.PySequence_GetItem(providers, i));
        const char *name = py_text(provider, NULL);
        providers_add(session->providers, name ? name : "");
        py.Py_DecRef(provider);
    }
    py.Py_DecRef(providers);

    if (session->path[0])
        return;
    py_object *metadata = py_attribute(object, "model_meta");
    py_object *graph_name = py_attribute(metadata, "graph_name");
    const char *name = py_text(graph_name, NULL);
    session_name_by_graph(session, name ? name : "");
    py.Py_DecRef(graph_name);
    py.Py_DecRef(metadata);
}

/* The runtime only warns of a provider that it lacks or cannot load, and goes on without it. */
static void note_missing_providers(py_object *asked, struct traced_session *session)
{
    intptr_t count = py_has_type(asked, py.PyList_Type) ? py.PySequence_Size(asked) : 0;
    for (intptr_t i = 0; session->providers[0] && i < count; i++) {
        py_object *provider = py_checked(py.PySequence_GetItem(asked, i));
        const char *name = py_text(provider, NULL);
        if (name && !providers_have(session->providers, name))
            providers_add(session->missing_providers, name);
        py.Py_DecRef(provider);
    }
}

/* Takes one of the two steps of a creation. If it fails, the session is reported and freed. */
static py_object *create(const struct python_call *call, struct traced_session *session,
                         bool is_first)
{
    uint64_t outer_pool = pool_enter_own(session);
    py_object *result = is_first ? python_construct_profiled(call, session) : call_original(call);
    pool_enter(outer_pool);
    if (!result) {
        char error[ERROR_BYTES];
        py_describe_exception(error, sizeof error);
        session_ready(session, platform_clock_ns(), error);
        free(session);
    }
    return result;
}

/* __init__(self, options, path or bytes, is_path, read_config_from_model) */
py_object *python_construct(const struct python_call *call)
{
    py_object *object = session_object(call), *is_path = py_argument(call->arguments, 3);
    size_t size = 0;
    const char *model = py_text(py_argument(call->arguments, 2), &size);
    struct traced_session *session = NULL;
    if (object && model && is_path && !session_find(object))
        session = session_new(HOST, call->module->version);
    if (!session)
        return call_original(call);

    if (py.PyObject_IsTrue(is_path) == 1)
        copy_text_end(session->path, sizeof session->path, model);
    else
        session_name_by_bytes(session, model, size);
    py.PyErr_Clear();
    read_options(call->module, py_argument(call->arguments, 1), session);
    session_begin(session);
    py_object *result = create(call, session, true);
    if (result)
        session_keep(session, object);
    return result;
}

py_object *python_initialize(const struct python_call *call)
{
    py_object *object = session_object(call);
    struct traced_session *session = session_find(object);
    if (!session || !session->creating)
        return call_original(call);

    session_take(object);
    py_object *result = create(call, session, false);
    if (result) {
        int64_t end_ns = platform_clock_ns();
        describe_session(call->module, object, session);
        note_missing_providers(py_argument(call->arguments, 1), session);
        session_ready(session, end_ns, NULL);
        if (session_keep(session, object))
            python_profiling_start(call->module, session, object);
    }
    return result;
}

static int32_t thread_count(py_object *number)
{
    long long count = number ? py.PyLong_AsLongLong(number) : UNKNOWN;
    py.PyErr_Clear();
    return (int32_t)count;
}

/* set_global_thread_pool_sizes(intra_op_num_threads, inter_op_num_threads) */
py_object *python_set_global_pool(const struct python_call *call)
{
    uint64_t outer_pool = pool_enter(call->module->global_pool);
    py_object *result = call_original(call);
    pool_enter(outer_pool);
    if (result) {
        struct thread_settings *threads = &call->module->global_threads;
        threads->intra_op_threads = thread_count(py_argument(call->arguments, 0));
        threads->inter_op_threads = thread_count(py_argument(call->arguments, 1));
        threads->spinning = 1;
    }
    return result;
}

void python_free_session(struct python_module *module, py_object *object)
{
    struct traced_session *session = session_take(object);
    /* No method may be called on an object that is being freed. */
    profile_releasing(session, false);
    int64_t start_ns = session_releasing(session);
    module->free_session(object);
    session_released(session, start_ns);
}

/* A session that was made some other way, as from a model package, is met at its first run. */
static struct traced_session *session_of(const struct python_call *call)
{
    struct traced_session *session = session_find(py_argument(call->arguments, 0));
    py_object *object = session ? NULL : session_object(call);
    if (!object)
        return session;
    session = session_new(HOST, call->module->version);
    if (!session)
        return NULL;
    describe_session(call->module, object, session);
    return session_adopt(session, object);
}

static void read_sizes(py_object *sizes, struct shape *shape)
{
    shape->rank = UNKNOWN;
    if (!py_has_type(sizes, py.PyTuple_Type) && !py_has_type(sizes, py.PyList_Type))
        return;
    shape->rank = py.PySequence_Size(sizes);
    for (intptr_t i = 0; i < min_i64(shape->rank, SHAPE_RANK_MAX); i++) {
        py_object *size = py.PySequence_GetItem(sizes, i);
        shape->sizes[i] = size ? py.PyLong_AsLongLong(size) : UNKNOWN;
        if (shape->sizes[i] < 0)
            py.PyErr_Clear();
        py.Py_DecRef(size);
    }
}

/* A class that a module has defined by now, or NULL. It imports nothing. */
static py_object *loaded_class(py_object **cache, const char *module, const char *name)
{
    if (!*cache)
        *cache = py_attribute(py.PyDict_GetItemString(py.PyImport_GetModuleDict(), module), name);
    return *cache;
}

/* Only arrays and the runtime's own values are asked: other objects may run any code. */
static void read_shape(const struct python_module *module, py_object *value, struct shape *shape)
{
    static py_object *array_class, *public_value_class, *shape_name;
    if (!shape_name)
        shape_name = py_checked(py.PyUnicode_InternFromString("shape"));

    py_object *sizes = NULL;
    if (shape_name && py_has_type(value, loaded_class(&array_class, "numpy", "ndarray"))) {
        sizes = py_checked(py.PyObject_GetAttr(value, shape_name));
    } else if (py_has_type(value, module->value_class)) {
        sizes = py_call_method(value, "shape", NULL);
    } else if (py_has_type(value, loaded_class(&public_value_class, "onnxruntime", "OrtValue"))) {
        py_object *inner = py_attribute(value, "_ortvalue");
        sizes = py_call_method(inner, "shape", NULL);
        py.Py_DecRef(inner);
    }
    read_sizes(sizes, shape);
    py.Py_DecRef(sizes);
}

static bool add_input(const struct python_call *call, struct shapes *shapes, py_object *name,
                      py_object *value)
{
    struct shape shape;
    read_shape(call->module, value, &shape);
    const char *text = py_text(name, NULL);
    return shapes_add(shapes, text ? text : "", &shape);
}

/* The argument at `index` maps names to values. Anything but a dict gives no shapes. */
static void describe_feed(const struct python_call *call, intptr_t index, struct shapes *shapes)
{
    shapes_clear(shapes);
    py_object *feed = py_argument(call->arguments, index), *name = NULL, *value = NULL;
    intptr_t position = 0;
    while (feed && py.PyDict_Next(feed, &position, &name, &value) &&
           add_input(call, shapes, name, value)) {
    }
}

static void end_with_exception(uint64_t key, enum event_call kind)
{
    char error[ERROR_BYTES];
    py_describe_exception(error, sizeof error);
    run_end(key, kind, error);
}

static py_object *run(const struct python_call *call, enum event_call kind,
                      const struct shapes *shapes)
{
    struct traced_session *session = session_of(call);
    profile_enter(session, true);
    uint64_t key = run_begin(session, kind, shapes);
    py_object *result = call_original(call);
    if (result)
        run_end(key, kind, NULL);
    else
        end_with_exception(key, kind);
    profile_leave(session);
    return result;
}

/* run(self, output_names, feed, options) */
py_object *python_run(const struct python_call *call)
{
    struct shapes shapes;
    describe_feed(call, 2, &shapes);
    return run(call, EVENT_CALL_SYNC, &shapes);
}

/* run_with_ort_values(self, feed, output_names, options) */
py_object *python_run_with_values(const struct python_call *call)
{
    struct shapes shapes;
    describe_feed(call, 1, &shapes);
    return run(call, EVENT_CALL_SYNC, &shapes);
}

/* run_with_ortvaluevector(self, options, names, values, ...) */
py_object *python_run_with_vector(const struct python_call *call)
{
    struct shapes shapes;
    shapes_clear(&shapes);
    py_object *names = py_argument(call->arguments, 2), *values = py_argument(call->arguments, 3);
    intptr_t count = 0;
    if (values && (py_has_type(names, py.PyList_Type) || py_has_type(names, py.PyTuple_Type)))
        count = min_i64(py.PySequence_Size(names), py.PySequence_Size(values));
    py.PyErr_Clear();
    for (intptr_t i = 0; i < count && !shapes.cut; i++) {
        py_object *name = py_checked(py.PySequence_GetItem(names, i));
        py_object *value = py_checked(py.PySequence_GetItem(values, i));
        add_input(call, &shapes, name, value);
        py.Py_DecRef(value);
        py.Py_DecRef(name);
    }
    return run(call, EVENT_CALL_SYNC, &shapes);
}

/* Called as callback(results, user_data, error). `self` holds the program's callback, the key and
 * the session's address. */
static py_object *finish_async_run(py_object *self, py_object *arguments, py_object *keywords)
{
    const char *error = py_text(py_argument(arguments, 2), NULL);
    run_end((uint64_t)py.PyLong_AsLongLong(py_argument(self, 1)), EVENT_CALL_ASYNC,
            error && *error ? error : NULL);
    profile_leave(session_find((void *)(intptr_t)py.PyLong_AsLongLong(py_argument(self, 2))));
    return py.PyObject_Call(py_argument(self, 0), arguments, keywords);
}

#define CALLBACK_INDEX 3

/* A copy of run_async's arguments whose callback ends the run first. NULL when out of memory. */
static py_object *with_own_callback(py_object *arguments, uint64_t key)
{
    static struct py_method method = {"callback", finish_async_run, PY_TAKES_TUPLE_AND_KEYWORDS,
                                      NULL};
    py_object *number = py.PyLong_FromLongLong((long long)key);
    py_object *address =
        number ? py.PyLong_FromLongLong((intptr_t)py_argument(arguments, 0)) : NULL;
    py_object *self =
        address ? py.PyTuple_Pack(3, py_argument(arguments, CALLBACK_INDEX), number, address)
                : NULL;
    py_object *callback = self ? py.PyCFunction_NewEx(&method, self, NULL) : NULL;
    intptr_t count = py.PyTuple_Size(arguments);
    py_object *copy = py_checked(callback ? py.PyTuple_New(count) : NULL);
    for (intptr_t i = 0; copy && i < count; i++) {
        py_object *item = i == CALLBACK_INDEX ? callback : py_argument(arguments, i);
        py.Py_IncRef(item);
        py.PyTuple_SetItem(copy, i, item);
    }
    py.Py_DecRef(callback);
    py.Py_DecRef(self);
    py.Py_DecRef(address);
    py.Py_DecRef(number);
    return copy;
}

/* run_async(self, output_names, feed, callback, user_data, options) */
py_object *python_run_async(const struct python_call *call)
{
    struct shapes shapes;
    describe_feed(call, 2, &shapes);
    py_object *callback = py_argument(call->arguments, CALLBACK_INDEX);
    if (!callback || !py.PyCallable_Check(callback))
        return run(call, EVENT_CALL_ASYNC, &shapes);

    struct traced_session *session = session_of(call);
    profile_enter(session, false);
    uint64_t key = run_begin(session, EVENT_CALL_ASYNC, &shapes);
    py_object *arguments = with_own_callback(call->arguments, key);
    py_object *result =
        py.PyObject_Call(call->original, arguments ? arguments : call->arguments, call->keywords);
    /* A run that was refused never calls back. */
    if (!result) {
        end_with_exception(key, EVENT_CALL_ASYNC);
        profile_leave(session);
    }
    py.Py_DecRef(arguments);
    return result;
}

/* run_with_iobinding(self, binding, options) */
py_object *python_run_with_binding(const struct python_call *call)
{
    struct shapes shapes;
    bound_inputs_describe(objects_find(&bindings, py_argument(call->arguments, 1)), &shapes);
    return run(call, EVENT_CALL_BOUND, &shapes);
}

/* bind_input(self, name, value), or bind_input(self, name, device, type, sizes, address) */
py_object *python_bind_input(const struct python_call *call)
{
    py_object *result = call_original(call);
    const char *name = result ? py_text(py_argument(call->arguments, 1), NULL) : NULL;
    if (!name)
        return result;
    struct shape shape = {0};
    py_object *sizes = py_argument(call->arguments, 4);
    if (sizes)
        read_sizes(sizes, &shape);
    else
        read_shape(call->module, py_argument(call->arguments, 2), &shape);
    struct bound_inputs *bound =
        objects_find_or_add(&bindings, py_argument(call->arguments, 0), NULL, sizeof *bound);
    if (bound)
        bound_inputs_set(bound, name, &shape);
    return result;
}

py_object *python_clear_bound_inputs(const struct python_call *call)
{
    free(objects_remove(&bindings, py_argument(call->arguments, 0)));
    return call_original(call);
}

void python_free_binding(struct python_module *module, py_object *object)
{
    free(objects_remove(&bindings, object));
    module->free_binding(object);
}
