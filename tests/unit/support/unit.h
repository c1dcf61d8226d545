/* cmocka, with the headers that it needs first, and what every test may want. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka prints with mingw-w64's own printf, which GCC would take for Microsoft's, without %zu. */
#if defined(__MINGW32__) && !defined(__clang__)
#define __printf__ __gnu_printf__
#endif
#include <cmocka.h>
#undef __printf__

#define MS INT64_C(1000000)

/* The next number of a seeded sequence, so that a property test fails the same way twice. */
uint64_t unit_random(uint64_t *seed);

#define assert_near(actual, expected, tolerance)                                                   \
    unit_assert_near((double)(actual), (double)(expected), (double)(tolerance), __FILE__, __LINE__)
void unit_assert_near(double actual, double expected, double tolerance, const char *file, int line);
