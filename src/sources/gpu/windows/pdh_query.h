/* Raw values of performance counters that have instances. */
#pragma once

#include "base/error.h"
#include "os/windows/windows.h"

typedef void (*instance_visitor)(void *context, const char *name, int64_t value);

struct pdh_query;

struct pdh_query *pdh_query_open(struct error *error);
/* `path` is in English, whatever the system's language. NULL if there is no such counter. */
HANDLE pdh_query_add(struct pdh_query *query, const wchar_t *path);
/* Takes a new sample of all its counters. */
bool pdh_query_collect(struct pdh_query *query);
/* Visits the instances in the last sample, if any. False for a NULL counter, or on failure. */
bool pdh_query_visit(struct pdh_query *query, HANDLE counter, instance_visitor visit,
                     void *context);
void pdh_query_close(struct pdh_query *query);
