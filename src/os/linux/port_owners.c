/* The kernel lists sockets by inode, and each process's descriptors name the inodes it holds. */
#include "os/port_owners.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/proc_tcp.h"
#include "formats/scan.h"
#include "os/processes.h"

#define SOCKET_LINK "socket:["

struct listening {
    struct tcp_listener socket;
    bool has_owner;
};

struct search {
    ARRAY(struct listening) sockets;
    port_owner_list *owners;
    bool out_of_memory;
};

static bool read_table(struct search *search, const char *path, int port)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    struct listening found = {0};
    for (char line[512]; fgets(line, sizeof line, table);)
        if (proc_tcp_parse_listener(line, &found.socket) && found.socket.port == port)
            search->out_of_memory |= !ARRAY_PUSH(search->sockets, found);
    fclose(table);
    return true;
}

static void add_owner(struct search *search, struct listening *listening, int32_t pid)
{
    listening->has_owner = true;
    search->out_of_memory |=
        !ARRAY_PUSH(*search->owners, (struct port_owner){listening->socket.address, pid});
}

static void search_process(void *context, int32_t pid, int64_t birth)
{
    (void)birth;
    struct search *search = context;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char link[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) < 0 ||
            !text_starts_with(link, SOCKET_LINK))
            continue;
        const char *digits = link + strlen(SOCKET_LINK);
        int64_t inode = scan_number(&digits);
        for (size_t i = 0; i < search->sockets.count; i++)
            if (search->sockets.items[i].socket.inode == inode)
                add_owner(search, &search->sockets.items[i], pid);
    }
    closedir(folder);
}

bool os_port_owners(int port, port_owner_list *owners, struct error *error)
{
    struct search search = {.owners = owners};
    if (!read_table(&search, "/proc/net/tcp", port))
        return error_set(error, "cannot read /proc/net/tcp: %s", strerror(errno));
    read_table(&search, "/proc/net/tcp6", port); /* a kernel may have no IPv6 */
    bool searched = !search.sockets.count || os_pids_each(search_process, &search, error);
    for (size_t i = 0; i < search.sockets.count; i++)
        if (!search.sockets.items[i].has_owner)
            add_owner(&search, &search.sockets.items[i], 0);
    free(search.sockets.items);
    return searched && (!search.out_of_memory || error_no_memory(error));
}
