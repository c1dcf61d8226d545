/* Which ONNX Runtime another process has loaded. It is read from that process's memory, since the
 * files may have been replaced since. */
#pragma once

#include "base/common.h"

enum runtime_presence {
    RUNTIME_UNREADABLE,
    RUNTIME_ABSENT,
    RUNTIME_LOADED,
};

struct loaded_runtime {
    enum runtime_presence presence;
    uint32_t version; /* of its oldest copy, as major << 16 | minor; 0 if any states none */
};

/* It takes a millisecond or so, and can block. */
struct loaded_runtime runtime_of_process(int32_t pid);
