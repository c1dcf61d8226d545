/* Runs a model flat out, first to warm it up and then to time it. */
#pragma once

#include "driver/model.h"

bool timing_measure(const struct driven_model *model, const struct job *job,
                    struct job_timing *timing, struct error *error);
