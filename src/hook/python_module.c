#include "hook/python_module.h"

#include <stdlib.h>
#include <string.h>

#include "hook/objects.h"
#include "hook/python_wrappers.h"
#include "hook/reporter.h"

#define MODULES_MAX 4
#define PY_MOD_EXEC 2
#define PY_TP_DEALLOC 52
/* Words between an object's header and PyModuleDef's m_slots, or a type's tp_dealloc. */
#define WORDS_BEFORE_MODULE_SLOTS 7
#define WORDS_BEFORE_DEALLOC 4

static any_function inits[MODULES_MAX];
static struct python_module modules[MODULES_MAX];

/* A word of a Python object. The header's size differs between builds of the interpreter. */
static void *word_after_header(py_object *object, size_t index)
{
    int64_t header_size = py_number_attribute(py.PyBaseObject_Type, "__basicsize__");
    return header_size > 0 ? (char *)object + header_size + index * sizeof(void *) : NULL;
}

/* It lives as long as the process, as the module does. */
struct wrapped_function {
    struct py_method method;
    struct python_module *module;
    python_wrapper *wrapper;
    py_object *original;
    char doc[];
};

static py_object *call_wrapped(py_object *self, py_object *arguments, py_object *keywords)
{
    struct wrapped_function *wrapped = (void *)(intptr_t)py.PyLong_AsLongLong(self);
    return wrapped->wrapper(
        &(struct python_call){wrapped->module, wrapped->original, arguments, keywords});
}

/* A built-in function with the name and docstring of `original`. It adds no frame to tracebacks. */
static py_object *make_function(struct python_module *module, py_object *original, const char *name,
                                python_wrapper *wrapper)
{
    py_object *doc = py_attribute(original, "__doc__");
    size_t doc_size = 0;
    const char *doc_text = py_text(doc, &doc_size);
    struct wrapped_function *wrapped = objects_allocate(sizeof *wrapped + doc_size + 1);
    if (wrapped && doc_text)
        memcpy(wrapped->doc, doc_text, doc_size);
    py.Py_DecRef(doc);
    if (!wrapped)
        return NULL;
    wrapped->method = (struct py_method){name, call_wrapped, PY_TAKES_TUPLE_AND_KEYWORDS,
                                         doc_text ? wrapped->doc : NULL};
    wrapped->module = module;
    wrapped->wrapper = wrapper;
    wrapped->original = original;

    py_object *self = py_checked(py.PyLong_FromLongLong((intptr_t)wrapped));
    py_object *module_name = py_attribute(original, "__module__");
    py_object *function =
        self ? py_checked(py.PyCFunction_NewEx(&wrapped->method, self, module_name)) : NULL;
    py.Py_DecRef(module_name);
    py.Py_DecRef(self);
    if (function)
        py.Py_IncRef(original);
    else
        free(wrapped);
    return function;
}

/* Replaces a function of a module, or a method of a class. */
static bool wrap(struct python_module *module, py_object *owner, const char *name,
                 python_wrapper *wrapper)
{
    /* pybind11 keeps a method's function inside an object that binds it to the instance. */
    py_object *members = py_attribute(owner, "__dict__");
    py_object *key = py_checked(py.PyUnicode_InternFromString(name));
    py_object *member = key ? py_call_method(members, "__getitem__", key) : NULL;
    py_object *inner = py_attribute(member, "__func__");
    py_object *replacement = NULL;
    if (inner) {
        py_object *function = make_function(module, inner, name, wrapper);
        py_object *binder = py.PyObject_Type(member);
        if (function)
            replacement = py_checked(py.PyObject_CallFunctionObjArgs(binder, function, NULL));
        py.Py_DecRef(binder);
        py.Py_DecRef(function);
    } else if (member && owner != module->session_class && owner != module->binding_class) {
        replacement = make_function(module, member, name, wrapper);
    }
    bool done = replacement && py.PyObject_SetAttrString(owner, name, replacement) == 0;
    py.PyErr_Clear();
    py.Py_DecRef(replacement);
    py.Py_DecRef(inner);
    py.Py_DecRef(member);
    py.Py_DecRef(key);
    py.Py_DecRef(members);
    return done;
}

/* Replaces a read-only property of the session class. */
static bool wrap_getter(struct python_module *module, const char *name, python_wrapper *wrapper)
{
    py_object *property = py_attribute(module->session_class, name);
    py_object *getter = py_attribute(property, "fget");
    py_object *function = getter ? make_function(module, getter, name, wrapper) : NULL;
    py_object *replacement = function ? py_call_method(property, "getter", function) : NULL;
    bool done =
        replacement && py.PyObject_SetAttrString(module->session_class, name, replacement) == 0;
    py.PyErr_Clear();
    py.Py_DecRef(replacement);
    py.Py_DecRef(function);
    py.Py_DecRef(getter);
    py.Py_DecRef(property);
    return done;
}

/* Profiling is turned on only if it can be kept from the program's sight. */
static void wrap_profiling(struct python_module *module)
{
    module->end_profiling = py_attribute(module->session_class, "end_profiling");
    module->can_profile =
        module->end_profiling &&
        wrap(module, module->session_class, "end_profiling", python_end_profiling) &&
        wrap_getter(module, "get_profiling_start_time_ns", python_profiling_start_time) &&
        wrap_getter(module, "session_options", python_session_options);
    python_profiling_watch_exit();
}

static void free_object(py_object *object)
{
    for (struct python_module *module = modules; module < modules + MODULES_MAX; module++) {
        if (module->free_session && py_has_type(object, module->session_class)) {
            python_free_session(module, object);
            return;
        }
        if (module->free_binding && py_has_type(object, module->binding_class)) {
            python_free_binding(module, object);
            return;
        }
    }
}

/* A weak reference or a __del__ would be visible to the program, and could not time the release. */
static bool wrap_dealloc(py_object *type, void (**original)(py_object *))
{
    uintptr_t *word = type ? word_after_header(type, WORDS_BEFORE_DEALLOC) : NULL;
    bool found = word && *word && *word == py.PyType_GetSlot(type, PY_TP_DEALLOC);
    py.PyErr_Clear();
    if (found) {
        *original = (void (*)(py_object *))(*word);
        *word = (uintptr_t)free_object;
    }
    return found;
}

static bool wrap_members(struct python_module *module, py_object *python_module)
{
    py_object *session = module->session_class, *binding = module->binding_class;
    if (!wrap_dealloc(session, &module->free_session) ||
        !wrap(module, session, "initialize_session", python_initialize) ||
        !wrap(module, session, "__init__", python_construct) ||
        !wrap(module, session, "run", python_run))
        return false;

    if (profile_is_wanted())
        wrap_profiling(module);

    /* Not every version has these. */
    wrap(module, session, "run_async", python_run_async);
    wrap(module, session, "run_with_iobinding", python_run_with_binding);
    wrap(module, session, "run_with_ort_values", python_run_with_values);
    wrap(module, session, "run_with_ortvaluevector", python_run_with_vector);
    wrap(module, python_module, "set_global_thread_pool_sizes", python_set_global_pool);
    if (wrap_dealloc(binding, &module->free_binding)) {
        wrap(module, binding, "bind_input", python_bind_input);
        wrap(module, binding, "bind_ortvalue_input", python_bind_input);
        wrap(module, binding, "clear_binding_inputs", python_clear_bound_inputs);
    }
    return true;
}

/* Always 0, which is success for a module's exec step. */
static int wrap_module(py_object *python_module)
{
    py_object *session_class = py_attribute(python_module, "InferenceSession");
    struct python_module *module = modules;
    while (module < modules + MODULES_MAX && module->session_class &&
           module->session_class != session_class)
        module++;
    if (module == modules + MODULES_MAX || module->session_class) {
        if (module == modules + MODULES_MAX)
            reporter_problem("one process imported ONNX Runtime's module more than 4 times");
        py.Py_DecRef(session_class);
        return 0;
    }

    *module = (struct python_module){
        .session_class = session_class,
        .binding_class = py_attribute(python_module, "SessionIOBinding"),
        .value_class = py_attribute(python_module, "OrtValue"),
        .global_pool = reporter_new_key(),
        .global_threads = UNKNOWN_THREAD_SETTINGS,
    };
    py_object *version = py_call_method(python_module, "get_version_string", NULL);
    const char *version_text = py_text(version, NULL);
    copy_text(module->version, sizeof module->version, version_text ? version_text : "");
    py.Py_DecRef(version);

    if (!wrap_members(module, python_module))
        reporter_problem("ONNX Runtime's Python module is not laid out as the hook expects");
    return 0;
}

void python_module_adopt(void *module)
{
    if (!reporter_is_lodger())
        return;
    if (python_abi_load())
        wrap_module(module);
    else
        reporter_problem("this Python interpreter lacks functions that the hook needs");
}

/* PyModuleDef_Slot */
struct module_slot {
    int kind;
    any_function function;
};

/* A module that is initialised in several phases is still empty, so wrapping becomes its last. */
static void add_last_phase(py_object *definition)
{
    struct module_slot **slots = word_after_header(definition, WORDS_BEFORE_MODULE_SLOTS);
    if (!slots)
        return;
    size_t count = 0;
    for (; *slots && (*slots)[count].kind; count++) {
        if ((*slots)[count].function == (any_function)wrap_module)
            return;
    }
    struct module_slot *longer = objects_allocate((count + 2) * sizeof *longer);
    if (!longer)
        return;
    if (count)
        memcpy(longer, *slots, count * sizeof *longer);
    longer[count] = (struct module_slot){PY_MOD_EXEC, (any_function)wrap_module};
    *slots = longer;
}

static py_object *initialise(size_t n)
{
    py_object *result = ((py_object * (*)(void)) inits[n])();
    if (!result)
        return NULL;
    reporter_channel();
    if (!python_abi_load())
        reporter_problem("this Python interpreter lacks functions that the hook needs");
    else if (py.PyErr_Occurred())
        return result;
    else if (py_has_type(result, py.PyModuleDef_Type))
        add_last_phase(result);
    else
        wrap_module(result);
    return result;
}

/* clang-format off */
static py_object *initialise_0(void) { return initialise(0); }
static py_object *initialise_1(void) { return initialise(1); }
static py_object *initialise_2(void) { return initialise(2); }
static py_object *initialise_3(void) { return initialise(3); }
/* clang-format on */

any_function python_module_wrap_init(any_function init)
{
    static py_object *(*const entry_points[MODULES_MAX])(void) = {initialise_0, initialise_1,
                                                                  initialise_2, initialise_3};
    for (size_t n = 0; n < MODULES_MAX; n++) {
        if (init == (any_function)entry_points[n])
            return NULL;
        if (!inits[n] || inits[n] == init) {
            inits[n] = init;
            return (any_function)entry_points[n];
        }
    }
    reporter_problem("one process holds more than 4 copies of ONNX Runtime's Python module");
    return NULL;
}
