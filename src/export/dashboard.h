/* The dashboard as one page. cmake/dashboard.cmake builds it from web/, and defines these. */
#pragma once

#include "base/common.h"

/* HTML, with a NUL after it that the size leaves out. */
extern const unsigned char dashboard_page[];
extern const size_t dashboard_page_size;
/* The sources of a Content-Security-Policy that let its scripts run, and no others. */
extern const char dashboard_script_hashes[];
