/* Hooks ONNX Runtime's C interface, by patching its table of functions in place. */
#pragma once

#include "hook/platform.h"

/* Takes a library's OrtGetApiBase. A library that is hooked already is left alone, and calls must
 * not overlap. `has_side_doors` says that it can take built-in providers without the table. */
void ort_api_attach(any_function get_api_base, bool has_side_doors);

/* Exported functions that are such side doors, up to a NULL. */
extern const char *const ort_api_side_doors[];
