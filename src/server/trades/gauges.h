/* The served trades in Prometheus's text format. */
#pragma once

#include "base/buffer.h"

/* The first to trade have a label, so that no series ever goes away. */
#define TRADE_GAUGES_MAX_STRATEGIES 100

/* For metrics_add_writer(), with a struct book. With no trades it adds nothing. */
void trade_gauges_write(void *book, struct buffer *out);
