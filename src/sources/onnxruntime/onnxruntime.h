/* Sessions and inferences, as the hook in each watched process reports them. */
#pragma once

#include "sources/source.h"

extern const struct source onnxruntime_source;
