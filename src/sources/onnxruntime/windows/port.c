/* The collector's side of the lobby. Hooks can write anything there, so nothing is trusted. */
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/windows/cpu_time.h"
#include "os/windows/private.h"
#include "sources/onnxruntime/windows/launch.h"

/* After this, another source may step in. A hook that loads later is still taken. */
#define LOAD_PATIENCE_NS (3 * NS_PER_S)

struct port {
    struct invitation invitation;
    SECURITY_ATTRIBUTES security;
    HANDLE lobby_section, spares[HANDOVER_OFFERS];
    struct lobby *lobby;
    uint32_t last_serial;
    int32_t expected_pid;
    int64_t expected_since_ns;
};

/* NULL with the last error set. */
static HANDLE create_section(struct port *port, uint32_t serial, DWORD flags, DWORD size)
{
    wchar_t name[HANDOVER_NAME_UNITS];
    handover_name(name, port->invitation.name, serial);
    HANDLE section = CreateFileMappingW(INVALID_HANDLE_VALUE, &port->security,
                                        PAGE_READWRITE | flags, 0, size, name);
    if (section && GetLastError() == ERROR_ALREADY_EXISTS) {
        windows_close(&section);
        SetLastError(ERROR_ALREADY_EXISTS);
    }
    return section;
}

/* A spare is only reserved, and takes no memory. */
static bool make_offer(struct port *port, size_t index)
{
    struct offer *offer = &port->lobby->offers[index];
    offer->serial = ++port->last_serial;
    port->spares[index] =
        create_section(port, port->last_serial, SEC_RESERVE, sizeof(struct channel));
    offer->state = port->spares[index] ? OFFER_OPEN : OFFER_NONE;
    return port->spares[index] != NULL;
}

static bool invent_invitation(struct invitation *invitation)
{
    /* RtlGenRandom */
    typedef BOOLEAN WINAPI fill_randomly(void *out, ULONG size);
    fill_randomly *fill = (fill_randomly *)windows_function(L"advapi32.dll", "SystemFunction036");
    invitation->magic = INVITATION_MAGIC;
    return fill && fill(&invitation->name, sizeof invitation->name) &&
           fill(invitation->token, sizeof invitation->token);
}

static bool open_lobby(struct port *port)
{
    if (!invent_invitation(&port->invitation) || !windows_private_begin(&port->security))
        return false;
    port->lobby_section = create_section(port, LOBBY_SERIAL, SEC_COMMIT, sizeof *port->lobby);
    if (port->lobby_section)
        port->lobby = MapViewOfFile(port->lobby_section, FILE_MAP_WRITE, 0, 0, 0);
    if (!port->lobby)
        return false;
    memcpy(port->lobby->token, port->invitation.token, sizeof port->lobby->token);
    port->lobby->ns_per_cycle = windows_ns_per_cycle();
    for (size_t i = 0; i < HANDOVER_OFFERS; i++) {
        if (!make_offer(port, i))
            return false;
    }
    return true;
}

struct port *port_open(struct error *error)
{
    struct port *port = calloc(1, sizeof *port);
    if (!port) {
        error_no_memory(error);
        return NULL;
    }
    if (open_lobby(port))
        return port;
    error_set(error, "cannot make shared memory for the hook: %s",
              windows_message(GetLastError()).text);
    port_close(port);
    return NULL;
}

const bool hook_socket_is_offered = false;

static bool refuse_hook_socket(struct error *error)
{
    return error_set(error, "Windows loads no library because the environment names it, so there "
                            "is no socket for the hook; as an administrator, serve gets "
                            "inferences from ETW");
}

bool hook_socket_check(const char *name, struct error *error)
{
    /* One file may serve both systems. */
    (void)name, (void)error;
    return true;
}

bool hook_socket_print_environment(const char *name, FILE *out, struct error *error)
{
    (void)name, (void)out;
    return refuse_hook_socket(error);
}

struct port *port_open_standing(const char *name, struct error *error)
{
    (void)name;
    refuse_hook_socket(error);
    return NULL;
}

bool port_announce(struct port *port, const struct profile_order *order, struct error *error)
{
    /* Each process is told of it along with the hook. */
    port->lobby->profile_order = *order;
    (void)error;
    return true;
}

void port_close(struct port *port)
{
    if (!port)
        return;
    windows_close(&port->lobby_section);
    for (size_t i = 0; i < HANDOVER_OFFERS; i++)
        windows_close(&port->spares[i]);
    if (port->lobby)
        UnmapViewOfFile(port->lobby);
    windows_private_end(&port->security);
    free(port);
}

void port_close_channel(struct channel *channel)
{
    UnmapViewOfFile(channel);
}

const struct invitation *port_invitation(const struct port *port)
{
    return &port->invitation;
}

void port_expect_hook(struct port *port, int32_t pid)
{
    port->expected_pid = pid;
    port->expected_since_ns = os_clock_ns();
}

bool hook_is_overdue(const struct port *port, bool at_end, struct obstacle *obstacle)
{
    if (!port->expected_pid || port->lobby->hook_has_loaded ||
        (!at_end && os_clock_ns() - port->expected_since_ns < LOAD_PATIENCE_NS))
        return false;
    error_set(&obstacle->why, "Windows did not load the hook into the program, or the program "
                              "ended before its own code began");
    obstacle->fix = "see whether an application control policy or a virus scanner blocks "
                    "inferspy_hook.dll";
    return true;
}

static struct arrival arrival_of(const struct offer *offer, HANDLE section)
{
    struct arrival arrival = {.pid = offer->pid};
    DWORD cause = offer->error;
    if (!cause && !(arrival.channel = handover_map_channel(section)))
        cause = GetLastError();
    if (!arrival.channel)
        error_set(&arrival.problem.why, "its shared memory cannot be mapped: %s",
                  windows_message(cause).text);
    return arrival;
}

void port_accept(struct port *port, void (*take)(void *context, const struct arrival *arrival),
                 void *context)
{
    for (size_t i = 0; i < HANDOVER_OFFERS; i++) {
        struct offer *offer = &port->lobby->offers[i];
        if (port->spares[i] && offer->state == OFFER_TAKEN) {
            struct arrival arrival = arrival_of(offer, port->spares[i]);
            windows_close(&port->spares[i]);
            if (arrival.pid > 0)
                take(context, &arrival);
            else if (arrival.channel)
                port_close_channel(arrival.channel);
        }
        if (!port->spares[i])
            make_offer(port, i);
    }

    uint64_t word = port->lobby->refusal ? atomic_exchange(&port->lobby->refusal, 0) : 0;
    if (word) {
        struct refusal refusal;
        memcpy(&refusal, &word, sizeof refusal);
        struct arrival arrival = {.pid = refusal.pid};
        refusal_describe(refusal, &arrival.problem);
        take(context, &arrival);
    }
}

bool port_probe(struct error *error)
{
    struct port *port = port_open(error);
    if (!port)
        return false;
    struct channel *channel = handover_map_channel(port->spares[0]);
    if (channel)
        port_close_channel(channel);
    else
        error_set(error, "cannot map shared memory: %s", windows_message(GetLastError()).text);
    port_close(port);
    return channel != NULL;
}
