/* Learns about a session from its object, in another process's memory. */
#pragma once

#include "formats/ort_sites.h"

#define ORT_PATH_SIZE 1024
#define ORT_NAME_SIZE 128

struct memory_reader {
    /* False unless all `size` bytes could be read. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;
};

/* What cannot be told for sure is "" or UNKNOWN. */
struct ort_session_facts {
    char path[ORT_PATH_SIZE]; /* as the program gave it, so it may be relative */
    char name[ORT_NAME_SIZE]; /* the graph's, for a model that has no path */
    char providers[256];      /* in order, between commas; whole once Initialize has returned */
    int64_t intra_op_threads; /* UNKNOWN so far: a bare number has no shape to know it by */
};

/* The object may be changing, or gone: nothing that is read is trusted. */
void ort_session_read(const struct ort_sites *sites, const struct memory_reader *memory,
                      uint64_t session, struct ort_session_facts *facts);
