#include "os/listener.h"

#include <stdio.h>
#include <stdlib.h>
#include <winsock2.h>
#include <ws2tcpip.h>

#include "os/windows/windows.h"

static bool describe(SOCKET handle, struct os_listener *listener)
{
    struct sockaddr_storage bound;
    int size = sizeof bound;
    char port[8];
    if (getsockname(handle, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, listener->address, sizeof listener->address,
                    port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    listener->socket = (intptr_t)handle;
    listener->port = (int)strtol(port, NULL, 10);
    return true;
}

static enum os_listening listen_at(const struct addrinfo *address, struct os_listener *listener,
                                   struct error *error)
{
    SOCKET handle = WSASocketW(address->ai_family, SOCK_STREAM, 0, NULL, 0,
                               WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    BOOL on = TRUE;
    /* Otherwise another program could bind the same port, and be sent the token. */
    if (handle != INVALID_SOCKET &&
        setsockopt(handle, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, (const char *)&on, sizeof on) == 0 &&
        bind(handle, address->ai_addr, (int)address->ai_addrlen) == 0 &&
        listen(handle, SOMAXCONN) == 0 && describe(handle, listener))
        return LISTEN_OK;
    int cause = WSAGetLastError();
    if (handle != INVALID_SOCKET)
        closesocket(handle);
    error_set(error, "%s", windows_message((DWORD)cause).text);
    /* A port that is reserved, or that another holds exclusively, is "forbidden". */
    return cause == WSAEADDRINUSE || cause == WSAEACCES ? LISTEN_PORT_TAKEN : LISTEN_FAILED;
}

enum os_listening os_listener_open(const char *host, int port, struct os_listener *listener,
                                   struct error *error)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    WSADATA winsock;
    int failure = WSAStartup(MAKEWORD(2, 2), &winsock);
    if (!failure)
        failure = getaddrinfo(host, service, &wanted, &found);
    if (failure || !found) {
        error_set(error, "%s", windows_message((DWORD)failure).text);
        return LISTEN_FAILED;
    }
    const struct addrinfo *ipv4 = found;
    while (ipv4 && ipv4->ai_family != AF_INET)
        ipv4 = ipv4->ai_next;
    enum os_listening result = listen_at(ipv4 ? ipv4 : found, listener, error);
    freeaddrinfo(found);
    return result;
}

void os_listener_close(struct os_listener *listener)
{
    closesocket((SOCKET)listener->socket);
}

bool os_socket_is_hung_up(intptr_t socket)
{
    fd_set readable = {.fd_count = 1, .fd_array = {(SOCKET)socket}};
    char byte;
    return select(0, &readable, NULL, NULL, &(struct timeval){0}) > 0 &&
           recv((SOCKET)socket, &byte, 1, MSG_PEEK) <= 0;
}

void os_socket_peer(intptr_t socket, char *out, size_t capacity)
{
    struct sockaddr_storage peer;
    int size = sizeof peer;
    if (getpeername((SOCKET)socket, (struct sockaddr *)&peer, &size) != 0 ||
        getnameinfo((struct sockaddr *)&peer, size, out, (DWORD)capacity, NULL, 0,
                    NI_NUMERICHOST) != 0)
        *out = '\0';
}
