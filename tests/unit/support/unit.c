#include "support/unit.h"

#include <math.h>

uint64_t unit_random(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *seed ^ (*seed >> 32);
}

void unit_assert_near(double actual, double expected, double tolerance, const char *file, int line)
{
    if (fabs(actual - expected) <= tolerance)
        return;
    print_error("%g is not within %g of %g\n", actual, tolerance, expected);
    _fail(file, line);
}
