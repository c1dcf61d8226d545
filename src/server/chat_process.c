#include "server/chat_process.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/port_owners.h"
#include "os/processes.h"

#define FIX_BY_HAND                                                                                \
    "start recording the server on the Profiling page, and select the response there"

struct holder {
    struct chat_process process;
    int32_t parent_pid;
};

struct search {
    ARRAY(int32_t) pids; /* that hold a socket which takes the endpoint's connections */
    bool has_hidden;
    ARRAY(struct holder) holders;
    bool out_of_memory;
};

/* Their use of resources says nothing of the model's. Linux cuts names at 15 bytes. */
static bool is_forwarder(const char *name)
{
    static const char *const names[] = {
        "docker-proxy", "rootlesskit", "rootlessport", "slirp4netns", "pasta",
        "socat",        "ssh",         "kubectl",      "nginx",       "haproxy",
        "caddy",        "wslrelay",    "wslhost",      "com.docker",  "systemd-socket-",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(name, names[i]) && strchr(".", name[strlen(names[i])]))
            return true;
    return false;
}

static void choose_sockets(struct search *search, const port_owner_list *owners,
                           const struct ip_address *wanted)
{
    int best = 1;
    for (size_t i = 0; i < owners->count; i++)
        best = (int)max_i64(best, ip_address_preference(&owners->items[i].address, wanted));
    for (size_t i = 0; i < owners->count; i++) {
        const struct port_owner *owner = &owners->items[i];
        if (ip_address_preference(&owner->address, wanted) < best)
            continue;
        search->has_hidden |= !owner->pid;
        search->out_of_memory |= !ARRAY_PUSH(search->pids, owner->pid);
    }
}

static void describe(void *context, const struct os_process_info *info)
{
    struct search *search = context;
    /* It keeps a copy of each socket that it hands to a service. */
    if (strcmp(info->name, "systemd") == 0)
        return;
    for (size_t i = 0; i < search->pids.count; i++) {
        if (search->pids.items[i] != info->pid)
            continue;
        struct holder holder = {{.pid = info->pid}, info->parent_pid};
        text_copy(holder.process.name, sizeof holder.process.name, info->name);
        search->out_of_memory |= !ARRAY_PUSH(search->holders, holder);
        return;
    }
}

/* Counts the holders whose parent is none, and gives one of them. */
static size_t count_roots(const struct search *search, struct chat_process *root)
{
    size_t roots = 0;
    for (size_t i = 0; i < search->holders.count; i++) {
        bool is_root = true;
        for (size_t j = 0; j < search->holders.count && is_root; j++)
            is_root = search->holders.items[j].process.pid != search->holders.items[i].parent_pid;
        if (is_root)
            *root = search->holders.items[i].process;
        roots += is_root;
    }
    return roots;
}

static bool decide(const struct search *search, int port, struct chat_process *process,
                   struct chat_failure *failure)
{
    struct error *error = &failure->error;
    size_t roots = count_roots(search, process);
    if (search->out_of_memory)
        return error_no_memory(error);
    if (search->has_hidden) {
        failure->fix = "run inferspy as the server's user, or as root";
        return error_set(error, "port %d belongs to a process that this user cannot see", port);
    }
    if (!roots)
        return error_set(error, "no process here listens on port %d", port);
    if (roots == 1 && !is_forwarder(process->name))
        return true;
    failure->fix = FIX_BY_HAND;
    return roots > 1 ? error_set(error, "%zu unrelated processes listen on port %d", roots, port)
                     : error_set(error, "port %d belongs to %s, which only passes connections on",
                                 port, process->name);
}

bool chat_process_find(const struct endpoint *endpoint, struct chat_process *process,
                       struct chat_failure *failure)
{
    failure->fix = NULL;
    if (!endpoint->loopback_count) {
        failure->fix = "run inferspy on the server's machine, with 127.0.0.1 in the URL";
        return error_set(&failure->error, "%s is not a loopback address, so it may be elsewhere",
                         endpoint->host);
    }
    port_owner_list owners = {0};
    struct search search = {0};
    bool is_found = os_port_owners(endpoint->port, &owners, &failure->error);
    for (size_t i = 0; i < endpoint->loopback_count; i++)
        choose_sockets(&search, &owners, &endpoint->loopbacks[i]);
    is_found = is_found && os_processes_each(describe, &search, &failure->error) &&
               decide(&search, endpoint->port, process, failure);
    free(owners.items);
    free(search.pids.items);
    free(search.holders.items);
    return is_found;
}
