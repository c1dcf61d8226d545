/* Which counters this system really keeps. Wine, for one, answers several calls with success and
 * zeros, so each is tried on this program, where 0 cannot be right. */
#pragma once

#include "sources/source.h"

enum ability {
    CAN_CYCLES,
    CAN_MEMORY,
    CAN_FAULTS,
    CAN_IO,
    CAN_HANDLES,
    CAN_THREADS,
    CAN_SWITCHES,
    CAN_JOB_TOTALS,
    ABILITIES,
};

void abilities_test(bool can[ABILITIES]);
struct probe_result ability_describe(enum ability ability, bool works);
