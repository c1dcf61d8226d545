/* The lifetime totals in Prometheus's text format. */
#pragma once

#include "analysis/totals.h"
#include "base/buffer.h"

#define PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void prometheus_write(const struct totals_snapshot *snapshot, struct buffer *out);
