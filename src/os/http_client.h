/* One HTTP request, through libcurl or WinHTTP, which is loaded when first needed. It goes to its
 * endpoint alone: no proxy is used, and no redirect is followed. */
#pragma once

#include "formats/endpoint.h"

#define OS_FETCH_CONNECT_S 5
#define OS_FETCH_POLL_MS 50

/* PEM files, each NULL for none. WinHTTP takes none: it uses the certificate store. */
struct os_tls_files {
    const char *authority, *certificate, *key;
};

struct os_fetch {
    const struct endpoint *endpoint;
    const char *route; /* what follows the endpoint's URL, such as "/models" */
    const void *body;  /* of a POST; NULL for a GET */
    size_t body_size;
    const char *body_type;
    const char *key;            /* a bearer token of visible ASCII; or "" */
    const char *const *headers; /* each as "Name: value", in ASCII */
    size_t header_count;
    struct os_tls_files tls;

    /* Both run on the caller's thread, and stop the request by returning false. */
    bool (*take)(void *context, const uint8_t *bytes, size_t size); /* as soon as they arrive */
    bool (*keeps_waiting)(void *context);                           /* asked at each poll */
    void *context;

    int64_t start_ns; /* when the request began, which is after the library has loaded */
    int status;       /* 0 until the answer's headers have come, which is before `take` is called */
    char retry_after[40]; /* that header of the answer; or "" */
};

enum os_fetch_outcome {
    FETCH_DONE, /* with any status */
    FETCH_STOPPED,
    /* These set the error. */
    FETCH_UNREACHABLE,
    FETCH_CUT_OFF,
    FETCH_FAILED,
};

enum os_fetch_outcome os_fetch(struct os_fetch *fetch, struct error *error);
