#include "hook/python_abi.h"

#include "hook/trace.h"

struct python_abi py;

bool python_abi_load(void)
{
    bool complete = true;
#define LOAD_FUNCTION(result, name, ...)                                                           \
    py.name = (result(*)(__VA_ARGS__))platform_find_symbol(#name);                                 \
    complete &= py.name != NULL;
#define LOAD_TYPE(name)                                                                            \
    py.name = (py_object *)platform_find_symbol(#name);                                            \
    complete &= py.name != NULL;
    PYTHON_FUNCTIONS(LOAD_FUNCTION)
    PYTHON_TYPES(LOAD_TYPE)
    return complete;
}

py_object *py_checked(py_object *result)
{
    if (!result)
        py.PyErr_Clear();
    return result;
}

py_object *py_attribute(py_object *object, const char *name)
{
    return object ? py_checked(py.PyObject_GetAttrString(object, name)) : NULL;
}

py_object *py_call_method(py_object *object, const char *name, py_object *argument)
{
    py_object *method = py_attribute(object, name);
    if (!method)
        return NULL;
    py_object *result = py_checked(py.PyObject_CallFunctionObjArgs(method, argument, NULL));
    py.Py_DecRef(method);
    return result;
}

py_object *py_argument(py_object *tuple, intptr_t index)
{
    return index < py.PyTuple_Size(tuple) ? py.PyTuple_GetItem(tuple, index) : NULL;
}

const char *py_text(py_object *object, size_t *size)
{
    intptr_t length = 0;
    const char *text = object ? py.PyUnicode_AsUTF8AndSize(object, &length) : NULL;
    if (object && !text) {
        py.PyErr_Clear();
        if (py.PyBytes_AsStringAndSize(object, &text, &length) != 0) {
            py.PyErr_Clear();
            return NULL;
        }
    }
    if (size)
        *size = (size_t)length;
    return text;
}

int64_t py_number_attribute(py_object *object, const char *name)
{
    py_object *value = py_attribute(object, name);
    py_object *whole = value ? py_checked(py.PyNumber_Long(value)) : NULL;
    int64_t number = whole ? py.PyLong_AsLongLong(whole) : UNKNOWN;
    py.PyErr_Clear();
    py.Py_DecRef(whole);
    py.Py_DecRef(value);
    return number < 0 ? UNKNOWN : number;
}

bool py_has_type(py_object *object, py_object *type)
{
    if (!object || !type)
        return false;
    py_object *actual = py.PyObject_Type(object);
    bool matches = actual == type || py.PyType_IsSubtype(actual, type);
    py.Py_DecRef(actual);
    return matches;
}

void py_describe_exception(char *out, size_t capacity)
{
    py_object *type = NULL, *value = NULL, *traceback = NULL;
    py.PyErr_Fetch(&type, &value, &traceback);
    py_object *message = value ? py_checked(py.PyObject_Str(value)) : NULL;
    const char *text = py_text(message, NULL);
    copy_text(out, capacity, text ? text : "");
    py.Py_DecRef(message);
    py.PyErr_Restore(type, value, traceback);
}
