/* The rules that findings.c asks. */
#pragma once

#include "analysis/summary.h"

finding_rule finding_spin_waste;
