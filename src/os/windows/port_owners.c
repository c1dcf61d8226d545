#include "os/port_owners.h"

#include <stdlib.h>
#include <string.h>

#include <winsock2.h>
#include <ws2ipdef.h>

#include <iphlpapi.h>

#include "os/windows/windows.h"

/* The table can grow between asking for its size and reading it. */
#define TRIES 8

/* NULL, with the cause. */
static void *read_table(ULONG family, DWORD *cause)
{
    DWORD size = 4096;
    *cause = ERROR_INSUFFICIENT_BUFFER;
    for (int i = 0; i < TRIES && *cause == ERROR_INSUFFICIENT_BUFFER; i++) {
        void *table = malloc(size);
        *cause = table ? GetExtendedTcpTable(table, &size, FALSE, family,
                                             TCP_TABLE_OWNER_PID_LISTENER, 0)
                       : ERROR_NOT_ENOUGH_MEMORY;
        if (*cause == NO_ERROR)
            return table;
        free(table);
    }
    return NULL;
}

static bool is_listening(DWORD state, DWORD network_port, int port)
{
    return state == MIB_TCP_STATE_LISTEN && ntohs((u_short)network_port) == port;
}

bool os_port_owners(int port, port_owner_list *owners, struct error *error)
{
    DWORD cause;
    MIB_TCPTABLE_OWNER_PID *v4 = read_table(AF_INET, &cause);
    if (!v4)
        return error_set(error, "cannot list TCP ports: %s", windows_message(cause).text);
    MIB_TCP6TABLE_OWNER_PID *v6 = read_table(AF_INET6, &cause); /* IPv6 may be turned off */
    bool has_all = true;
    const MIB_TCPROW_OWNER_PID *row = v4->table;
    for (DWORD i = 0; i < v4->dwNumEntries; i++, row++) {
        struct port_owner owner = {ip_address_v4((const uint8_t *)&row->dwLocalAddr),
                                   (int32_t)row->dwOwningPid};
        if (is_listening(row->dwState, row->dwLocalPort, port))
            has_all &= ARRAY_PUSH(*owners, owner);
    }
    const MIB_TCP6ROW_OWNER_PID *row6 = v6 ? v6->table : NULL;
    for (DWORD i = 0; v6 && i < v6->dwNumEntries; i++, row6++) {
        struct port_owner owner = {.pid = (int32_t)row6->dwOwningPid};
        memcpy(owner.address.bytes, row6->ucLocalAddr, sizeof owner.address.bytes);
        if (is_listening(row6->dwState, row6->dwLocalPort, port))
            has_all &= ARRAY_PUSH(*owners, owner);
    }
    free(v4);
    free(v6);
    return has_all || error_no_memory(error);
}
