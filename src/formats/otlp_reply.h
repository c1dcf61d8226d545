/* What an OTLP/HTTP receiver answers. */
#pragma once

#include "base/common.h"

struct otlp_reply {
    int64_t rejected;  /* spans or points, of a request that was accepted in part */
    char message[256]; /* one printable line; or "" */
};

/* Reads the export response of a good status, or else a google.rpc.Status. Any other body, such as
 * a proxy's page, says nothing. */
void otlp_reply_parse(int status, const uint8_t *body, size_t size, struct otlp_reply *reply);

bool otlp_status_is_retryable(int status);

/* The wait that a Retry-After header asks for, in seconds or as a date. UNKNOWN if neither. */
int64_t otlp_retry_after_ns(const char *value, int64_t wall_ns);
