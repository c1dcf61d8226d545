/* Text into a YAML document, within limits. */
#pragma once

#include <yaml.h>

#include "base/error.h"

#define CONFIG_MAX_DEPTH 16
#define CONFIG_MAX_NODES 10000

/* The error names `path` and the line. After success, call yaml_document_delete(). */
bool config_document_load(yaml_document_t *document, const char *path, const char *text,
                          size_t size, struct error *error);
