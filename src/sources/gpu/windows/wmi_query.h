/* Rows of WMI's classes. All calls for one connection are made on one thread. */
#pragma once

#include "sources/gpu/windows/pdh_query.h"

struct wmi;

struct wmi *wmi_connect(struct error *error);
/* Visits the Name of each instance of a class, with a property that is a whole number. */
bool wmi_visit(struct wmi *wmi, const wchar_t *class_name, const wchar_t *property,
               instance_visitor visit, void *context);
void wmi_close(struct wmi *wmi);
