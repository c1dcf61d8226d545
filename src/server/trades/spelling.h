/* Times and numbers of served trades as text, so that they are read back exactly. */
#pragma once

#include "base/common.h"

struct spelling {
    char text[64];
};

/* As in 2024-01-05T14:30:00.000Z; "" for TRADE_NO_TIME. */
struct spelling spelling_of_time(int64_t time_ms);
/* "" for NAN. */
struct spelling spelling_of_number(double number);
/* Takes ISO 8601: a date, then perhaps a time, then perhaps a zone. Without one it is UTC. */
bool spelling_read_time(const char *text, int64_t *time_ms);
