/* The hook's side of the lobby. No handle stays open. */
#include <string.h>

#include "hook/windows/hook.h"

static const struct invitation *invitation;

static HANDLE open_section(uint32_t serial)
{
    wchar_t name[HANDOVER_NAME_UNITS];
    handover_name(name, invitation->name, serial);
    return OpenFileMappingW(FILE_MAP_WRITE, FALSE, name);
}

struct lobby *handover_open_lobby(void)
{
    HANDLE section = invitation ? open_section(LOBBY_SERIAL) : NULL;
    if (!section)
        return NULL;
    struct lobby *lobby = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, sizeof *lobby);
    CloseHandle(section);
    /* Once the collector is gone, another user could take its name. */
    if (lobby && memcmp(lobby->token, invitation->token, sizeof lobby->token) != 0) {
        UnmapViewOfFile(lobby);
        return NULL;
    }
    return lobby;
}

bool handover_start(const struct invitation *given)
{
    invitation = given;
    struct lobby *lobby = handover_open_lobby();
    if (!lobby)
        return false;
    threads_use_cycles(lobby->ns_per_cycle);
    profile_files_take_order(&lobby->profile_order);
    lobby->hook_has_loaded = 1;
    UnmapViewOfFile(lobby);
    return true;
}

static void tell_refusal(struct lobby *lobby, struct refusal refusal)
{
    uint64_t word = 0, none = 0;
    memcpy(&word, &refusal, sizeof word);
    atomic_compare_exchange_strong(&lobby->refusal, &none, word);
}

void handover_invite(struct lobby *lobby, const PROCESS_INFORMATION *child)
{
    struct refusal refusal = invite_process(child->hProcess, child->hThread, invitation);
    if (refusal.kind != REFUSAL_NONE)
        tell_refusal(lobby, refusal);
}

static struct channel *take_offer(struct offer *offer)
{
    HANDLE section = open_section(offer->serial);
    struct channel *channel = section ? handover_map_channel(section) : NULL;
    offer->error = channel ? 0 : GetLastError();
    offer->pid = (int32_t)GetCurrentProcessId();
    if (section)
        CloseHandle(section);
    if (channel) {
        channel->created_ns = platform_clock_ns();
        channel->pid = offer->pid;
    }
    offer->state = OFFER_TAKEN;
    return channel;
}

static struct channel *take_any_offer(struct lobby *lobby)
{
    for (size_t i = 0; i < HANDOVER_OFFERS; i++) {
        uint32_t open = OFFER_OPEN;
        if (atomic_compare_exchange_strong(&lobby->offers[i].state, &open, OFFER_CLAIMED))
            return take_offer(&lobby->offers[i]);
    }
    tell_refusal(lobby,
                 (struct refusal){(int32_t)GetCurrentProcessId(), REFUSAL_NO_SPARE_CHANNEL, 0});
    return NULL;
}

struct channel *platform_channel_open(void)
{
    DWORD saved_error = GetLastError();
    struct lobby *lobby = handover_open_lobby();
    struct channel *channel = lobby ? take_any_offer(lobby) : NULL;
    if (lobby)
        UnmapViewOfFile(lobby);
    SetLastError(saved_error);
    return channel;
}

void platform_channel_close(struct channel *channel)
{
    UnmapViewOfFile(channel);
}

/* Only a process that the collector started gets the hook here. */
bool platform_collector_is_standing(void)
{
    return false;
}

bool platform_collector_may_be_gone(void)
{
    return false;
}

void platform_channel_retire(struct channel *channel)
{
    (void)channel;
}
