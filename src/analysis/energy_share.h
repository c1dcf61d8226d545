/* The target's part of the energy that was used in a summary's range, by the rules for a run. */
#pragma once

#include "analysis/summary.h"

struct energy_share {
    double joules;     /* NAN when unknown */
    bool is_estimated; /* some came from power or few readings, or was split with other work */
    bool covers_cpu;   /* otherwise it is the accelerators' alone */
};

struct energy_share energy_share_of_target(const struct summary *summary);
