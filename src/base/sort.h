/* Sorting plain numbers. */
#pragma once

#include "base/common.h"

/* Lowest first. None may be NAN. */
void sort_doubles(double *values, size_t count);
