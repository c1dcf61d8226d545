/* Fills a tracker from files. What the reader has to say is added to `notes`. */
#pragma once

#include "trades/reader.h"
#include "trades/tracker.h"

bool tracker_import_trades(struct tracker *tracker, const char *path,
                           const struct sheet_options *options, struct sheet_notes *notes,
                           struct error *error);
bool tracker_import_benchmark(struct tracker *tracker, const char *path,
                              const struct sheet_options *options, struct sheet_notes *notes,
                              struct error *error);
