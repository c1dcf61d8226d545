/*
 * How a hook gets a channel. The collector keeps spare ones open, and lists them in a small piece
 * of shared memory, the lobby. So a hook waits for nobody, and its channel outlives its process.
 * All are named objects that only the collector's user can open.
 */
#pragma once

#include <windows.h>

#include "hook/channel.h"

#define HANDOVER_OFFERS 64
#define HANDOVER_PATH_UNITS 1024
#define HANDOVER_NAME_UNITS 48
#define INVITATION_MAGIC (UINT64_C(0x7970737265666E00) + CHANNEL_VERSION)

/* It is written into a process before that starts, and so needs no environment variable. */
struct invitation {
    uint64_t magic;
    int64_t issued;    /* under nested collectors, the latest counts */
    uint64_t name;     /* of the lobby; anyone in the session can list it */
    uint64_t token[2]; /* the secret */
    wchar_t hook_path[HANDOVER_PATH_UNITS];
};

/* Why a process is left without the hook. */
enum refusal_kind {
    REFUSAL_NONE,
    REFUSAL_32_BIT,
    REFUSAL_ARCHITECTURE,
    REFUSAL_SIGNED_ONLY,
    REFUSAL_EXPLOIT_PROTECTION,
    REFUSAL_OTHER_USER,
    REFUSAL_SANDBOX,
    REFUSAL_SYSTEM, /* see `error` */
    REFUSAL_NO_SPARE_CHANNEL,
    REFUSAL_KINDS,
};

struct refusal {
    int32_t pid;
    uint16_t kind, error;
};

enum offer_state {
    OFFER_NONE,
    OFFER_OPEN,
    OFFER_CLAIMED,
    OFFER_TAKEN, /* `pid` and `error` are set */
};

struct offer {
    _Atomic uint32_t state;
    uint32_t serial;
    int32_t pid;
    uint32_t error; /* what kept the hook from using the channel, or 0 */
};

struct lobby {
    uint64_t token[2];
    double ns_per_cycle;      /* of a thread's cycle count; 0 where that does not work */
    _Atomic uint64_t refusal; /* a struct refusal: the first that is yet to be read, or 0 */
    _Atomic uint32_t hook_has_loaded;
    struct profile_order profile_order;
    struct offer offers[HANDOVER_OFFERS];
};

#define LOBBY_SERIAL 0

static inline void handover_name(wchar_t out[HANDOVER_NAME_UNITS], uint64_t name, uint32_t serial)
{
    for (const wchar_t *prefix = L"Local\\inferspy-"; *prefix; prefix++)
        *out++ = *prefix;
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = L"0123456789abcdef"[name >> shift & 15];
    for (int shift = 28; shift >= 0; shift -= 4)
        *out++ = L"0123456789abcdef"[serial >> shift & 15];
    *out = L'\0';
}

/* Maps a channel and commits its memory. NULL with the last error set. */
static inline struct channel *handover_map_channel(HANDLE section)
{
    void *view = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, sizeof(struct channel));
    if (!view || VirtualAlloc(view, sizeof(struct channel), MEM_COMMIT, PAGE_READWRITE))
        return view;
    DWORD cause = GetLastError();
    UnmapViewOfFile(view);
    SetLastError(cause);
    return NULL;
}
