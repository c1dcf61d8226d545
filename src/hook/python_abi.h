/* The part of Python's stable ABI that the hook uses, looked up in the running interpreter. */
#pragma once

#include "hook/platform.h"

typedef struct py_object py_object;

/* PyMethodDef */
struct py_method {
    const char *name;
    py_object *(*call)(py_object *self, py_object *arguments, py_object *keywords);
    int flags;
    const char *doc;
};
#define PY_TAKES_TUPLE_AND_KEYWORDS 3 /* METH_VARARGS | METH_KEYWORDS */

/* X(result, name, parameters...) */
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(void, Py_IncRef, py_object *)                                                                \
    X(void, Py_DecRef, py_object *)                                                                \
    X(py_object *, PyErr_Occurred, void)                                                           \
    X(void, PyErr_Clear, void)                                                                     \
    X(void, PyErr_Fetch, py_object **, py_object **, py_object **)                                 \
    X(void, PyErr_Restore, py_object *, py_object *, py_object *)                                  \
    X(py_object *, PyObject_Call, py_object *, py_object *, py_object *)                           \
    X(py_object *, PyObject_CallFunctionObjArgs, py_object *, ...)                                 \
    X(py_object *, PyObject_GetAttr, py_object *, py_object *)                                     \
    X(py_object *, PyObject_GetAttrString, py_object *, const char *)                              \
    X(int, PyObject_SetAttrString, py_object *, const char *, py_object *)                         \
    X(py_object *, PyObject_Str, py_object *)                                                      \
    X(py_object *, PyObject_Type, py_object *)                                                     \
    X(int, PyObject_IsTrue, py_object *)                                                           \
    X(int, PyCallable_Check, py_object *)                                                          \
    X(int, PyType_IsSubtype, py_object *, py_object *)                                             \
    X(uintptr_t, PyType_GetSlot, py_object *, int)                                                 \
    X(py_object *, PyCFunction_NewEx, struct py_method *, py_object *, py_object *)                \
    X(py_object *, PyImport_GetModuleDict, void)                                                   \
    X(py_object *, PyImport_ImportModule, const char *)                                            \
    X(void *, PyEval_SaveThread, void)                                                             \
    X(void, PyEval_RestoreThread, void *)                                                          \
    X(py_object *, PyBool_FromLong, long)                                                          \
    X(py_object *, PyUnicode_FromString, const char *)                                             \
    X(py_object *, PyDict_GetItemString, py_object *, const char *)                                \
    X(int, PyDict_Next, py_object *, intptr_t *, py_object **, py_object **)                       \
    X(py_object *, PyTuple_New, intptr_t)                                                          \
    X(py_object *, PyTuple_Pack, intptr_t, ...)                                                    \
    X(intptr_t, PyTuple_Size, py_object *)                                                         \
    X(py_object *, PyTuple_GetItem, py_object *, intptr_t)                                         \
    X(int, PyTuple_SetItem, py_object *, intptr_t, py_object *)                                    \
    X(intptr_t, PySequence_Size, py_object *)                                                      \
    X(py_object *, PySequence_GetItem, py_object *, intptr_t)                                      \
    X(py_object *, PyNumber_Long, py_object *)                                                     \
    X(long long, PyLong_AsLongLong, py_object *)                                                   \
    X(py_object *, PyLong_FromLongLong, long long)                                                 \
    X(py_object *, PyUnicode_InternFromString, const char *)                                       \
    X(const char *, PyUnicode_AsUTF8AndSize, py_object *, intptr_t *)                              \
    X(int, PyBytes_AsStringAndSize, py_object *, const char **, intptr_t *)

#define PYTHON_TYPES(X) X(PyBaseObject_Type) X(PyModuleDef_Type) X(PyList_Type) X(PyTuple_Type)

struct python_abi {
#define DECLARE_FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);
#define DECLARE_TYPE(name) py_object *name;
    PYTHON_FUNCTIONS(DECLARE_FUNCTION)
    PYTHON_TYPES(DECLARE_TYPE)
};
extern struct python_abi py;

/* Fills in `py`. False if the interpreter lacks any of it. */
bool python_abi_load(void);

/*
 * These take NULL for any object, and give NULL or UNKNOWN on failure with no exception left set.
 * None may be called while an exception is set. The caller releases an object with Py_DecRef, which
 * takes NULL too, unless it is said to be borrowed.
 */
py_object *py_checked(py_object *result);
py_object *py_attribute(py_object *object, const char *name);
/* Calls a method with one argument, or with NULL for none. */
py_object *py_call_method(py_object *object, const char *name, py_object *argument);
/* Borrowed from the tuple. */
py_object *py_argument(py_object *tuple, intptr_t index);
/* The bytes of a str or a bytes object, valid as long as it is. `size` may be NULL. */
const char *py_text(py_object *object, size_t *size);
int64_t py_number_attribute(py_object *object, const char *name);
/* Unlike isinstance, it runs none of the program's code. */
bool py_has_type(py_object *object, py_object *type);

/* Copies the message of the exception that is set, and leaves it set. */
void py_describe_exception(char *out, size_t capacity);
