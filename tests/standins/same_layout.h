/* Holds inferspy's own declarations to those of a vendor's header. */
#pragma once

#include <stddef.h>

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)
#define SIZE(ours, theirs) SAME(sizeof(struct ours), sizeof(theirs))
#define FIELD(ours, field, theirs, their_field)                                                    \
    SAME(offsetof(struct ours, field), offsetof(theirs, their_field));                             \
    SAME(sizeof(((struct ours *)0)->field), sizeof(((theirs *)0)->their_field))
