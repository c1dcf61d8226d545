/* Hooks ONNX Runtime's Python module, which holds its own copy of the runtime and uses no table. */
#pragma once

#include "hook/platform.h"

#define PYTHON_MODULE_INIT "PyInit_onnxruntime_pybind11_state"

/* Takes the module's init function. Returns the one that Python should call instead, or NULL if it
 * should stay as it is. Calls must not overlap. */
any_function python_module_wrap_init(any_function init);
/* For a module that was imported before the hook was loaded. The caller holds the GIL. */
void python_module_adopt(void *module);
