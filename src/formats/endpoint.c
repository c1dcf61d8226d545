#include "formats/endpoint.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/scan.h"

#define LONGEST_TEXT 900
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define V4_PREFIX_BYTES 12

static const struct ip_address any_v6, any_v4 = {{[10] = 0xFF, 0xFF}}, loopback_v6 = {{[15] = 1}};

struct ip_address ip_address_v4(const uint8_t bytes[4])
{
    struct ip_address address = any_v4;
    memcpy(address.bytes + V4_PREFIX_BYTES, bytes, 4);
    return address;
}

int ip_address_preference(const struct ip_address *bound, const struct ip_address *wanted)
{
    if (memcmp(bound, wanted, sizeof *bound) == 0)
        return 3;
    if (memcmp(bound, &any_v4, sizeof *bound) == 0)
        return memcmp(wanted, &any_v4, V4_PREFIX_BYTES) == 0 ? 2 : 0;
    return memcmp(bound, &any_v6, sizeof *bound) == 0;
}

static bool read_v4(const char *text, uint8_t bytes[4])
{
    for (int i = 0; i < 4; i++) {
        int64_t part = scan_number(&text);
        if (part < 0 || part > UINT8_MAX || *text++ != (i < 3 ? '.' : '\0'))
            return false;
        bytes[i] = (uint8_t)part;
    }
    return true;
}

static void find_loopbacks(struct endpoint *endpoint)
{
    const char *host = endpoint->host;
    bool is_named = strcmp(host, "localhost") == 0;
    uint8_t v4[4] = {127, 0, 0, 1};
    if (is_named || strcmp(host, "0.0.0.0") == 0 || (read_v4(host, v4) && v4[0] == 127))
        endpoint->loopbacks[endpoint->loopback_count++] = ip_address_v4(v4);
    if (is_named || strcmp(host, "[::1]") == 0)
        endpoint->loopbacks[endpoint->loopback_count++] = loopback_v6;
}

/* Each of these moves `*text` past its part. */

static bool read_scheme(const char **text, struct endpoint *endpoint, struct error *error)
{
    const char *rest = strstr(*text, "://");
    endpoint->is_secure = text_starts_with(*text, "https://");
    if (rest && !endpoint->is_secure && !text_starts_with(*text, "http://"))
        return error_set(error, "it must start with http:// or https://");
    *text = rest ? rest + strlen("://") : *text;
    return true;
}

static bool read_host(const char **text, struct endpoint *endpoint, struct error *error)
{
    const char *host = *text;
    size_t length = strspn(host, LETTERS DIGITS ".-_");
    if (*host == '[') {
        size_t inside = strspn(host + 1, DIGITS "abcdefABCDEF:.");
        length = inside && host[inside + 1] == ']' ? inside + 2 : 0;
    }
    if (!length || length >= sizeof endpoint->host || !strchr(":/", host[length]))
        return error_set(error, "its host is not a name or an address");
    for (size_t i = 0; i < length; i++)
        endpoint->host[i] = (char)tolower((unsigned char)host[i]);
    *text += length;
    return true;
}

static bool read_port(const char **text, struct endpoint *endpoint, struct error *error)
{
    int64_t port = endpoint->is_secure ? 443 : 80;
    if (**text == ':') {
        ++*text;
        port = isdigit((unsigned char)**text) ? scan_number(text) : 0;
    }
    endpoint->port = (int)port;
    return (port > 0 && port <= UINT16_MAX && (!**text || **text == '/')) ||
           error_set(error, "its port is not a number from 1 to 65535");
}

/* People also paste the address of the route itself. */
static size_t base_length(const char *path)
{
    static const char route[] = "/chat/completions";
    size_t length = strlen(path), route_length = strlen(route);
    while (length && path[length - 1] == '/')
        length--;
    if (length >= route_length && memcmp(path + length - route_length, route, route_length) == 0)
        length -= route_length;
    return length;
}

bool endpoint_parse_exact(const char *text, struct endpoint *endpoint, struct error *error)
{
    *endpoint = (struct endpoint){0};
    if (strlen(text) > LONGEST_TEXT)
        return error_set(error, "it is longer than %d bytes", LONGEST_TEXT);
    if (!read_scheme(&text, endpoint, error))
        return false;
    if (memchr(text, '@', strcspn(text, "/")))
        return error_set(error, "it must not hold a user name or a password");
    if (strpbrk(text, "?#"))
        return error_set(error, "it must not hold a query or a fragment");
    if (!read_host(&text, endpoint, error) || !read_port(&text, endpoint, error))
        return false;
    if (text[strspn(text, LETTERS DIGITS "/-._~%!$&'()*+,;=:@")])
        return error_set(error, "its path holds a character that must be written with %%");
    endpoint->path_at =
        (size_t)snprintf(endpoint->url, sizeof endpoint->url, "%s://%s:%d",
                         endpoint->is_secure ? "https" : "http", endpoint->host, endpoint->port);
    memcpy(endpoint->url + endpoint->path_at, text, strlen(text) + 1);
    find_loopbacks(endpoint);
    return true;
}

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error)
{
    if (!endpoint_parse_exact(text, endpoint, error))
        return false;
    char *path = endpoint->url + endpoint->path_at;
    if (path[strspn(path, "/")])
        path[base_length(path)] = '\0';
    else
        memcpy(path, "/v1", sizeof "/v1");
    return true;
}
