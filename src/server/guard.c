#include "server/guard.h"

#include <stdio.h>
#include <string.h>

#include "base/ascii.h"
#include "os/random.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const struct guard_refusal foreign_host = {
    403, "the Host header does not name this server",
    "use the address that inferspy printed; a proxy must send Host: localhost"};
static const struct guard_refusal foreign_page = {
    403, "another site's page may not use this server", "open the address that inferspy printed"};
static const struct guard_refusal no_token = {
    401, "this request has no token",
    "open the address that inferspy printed, or send its token as Authorization: Bearer TOKEN"};
static const struct guard_refusal wrong_token = {
    401, "the token is wrong", "open the address that inferspy printed when it last started"};

static bool is_made_of(const char *text, const char *characters)
{
    return text[0] && !text[strspn(text, characters)];
}

/* What follows `prefix`, in any case; or NULL. */
static const char *after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (ascii_lower(*text) != ascii_lower(*prefix))
            return NULL;
    return text;
}

bool guard_is_loopback(const char *address)
{
    return after(address, "127.") || after(address, "::ffff:127.") || strcmp(address, "::1") == 0;
}

bool guard_split_address(const char *address, char host[GUARD_HOST_BYTES], const char **port)
{
    bool bracketed = address[0] == '[';
    address += bracketed;
    size_t length = strcspn(address, bracketed ? "]" : ":");
    if (length >= GUARD_HOST_BYTES || (bracketed && !address[length]))
        return false;
    snprintf(host, GUARD_HOST_BYTES, "%.*s", (int)length, address);
    const char *rest = address + length + bracketed;
    *port = *rest ? rest + 1 : NULL;
    if (*rest && (*rest != ':' || !is_made_of(*port, DIGITS)))
        return false;
    if (bracketed)
        return strchr(host, ':') && is_made_of(host, DIGITS "abcdefABCDEF:.");
    return !host[0] || is_made_of(host, DIGITS LETTERS ".-_");
}

/* Another site reaches a loopback server as its own by pointing its name there, which it cannot do
 * with a bare address. Any port will do, so that tunnels work. A server that is open to the network
 * goes by names that it cannot know, and the token alone protects it. */
static bool is_own_host(const struct guard *guard, const char *header)
{
    char host[GUARD_HOST_BYTES];
    const char *port;
    if (!header || !guard_split_address(header, host, &port) || !host[0])
        return false;
    return !guard->is_loopback || header[0] == '[' || is_made_of(host, DIGITS ".") ||
           ascii_same_but_for_case(host, "localhost") || ascii_same_but_for_case(host, guard->host);
}

static bool is_own_page(const struct guard_claims *claims, bool is_public)
{
    if (claims->origin) {
        const char *host = after(claims->origin, "http://");
        if (!host)
            host = after(claims->origin, "https://");
        if (!host || !ascii_same_but_for_case(host, claims->host))
            return false;
    }
    /* A browser sends no Origin for a script or an image. Any page may link to a public route. */
    return is_public || !claims->fetch_site ||
           ascii_same_but_for_case(claims->fetch_site, "same-origin") ||
           ascii_same_but_for_case(claims->fetch_site, "none");
}

/* Takes as long wherever the first difference is. */
static bool is_token(const struct guard *guard, const char *offered)
{
    size_t length = strlen(guard->token), offered_length = strlen(offered);
    volatile unsigned difference = length != offered_length || !length;
    for (size_t i = 0; i < offered_length && length; i++)
        difference |= (uint8_t)(offered[i] ^ guard->token[i % length]);
    return !difference;
}

const struct guard_refusal *guard_check(const struct guard *guard,
                                        const struct guard_claims *claims, bool is_public)
{
    if (!is_own_host(guard, claims->host))
        return &foreign_host;
    if (!is_own_page(claims, is_public))
        return &foreign_page;
    if (is_public)
        return NULL;
    const char *bearer = claims->authorization ? after(claims->authorization, "Bearer ") : NULL;
    const char *offered = bearer ? bearer + strspn(bearer, " ") : claims->token;
    if (!offered)
        return &no_token;
    return is_token(guard, offered) ? NULL : &wrong_token;
}

bool guard_make_token(char token[GUARD_TOKEN_BYTES], struct error *error)
{
    uint8_t bytes[16];
    if (!os_random(bytes, sizeof bytes, error))
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

bool guard_check_token(const char *token, struct error *error)
{
    size_t length = strlen(token);
    if (length < GUARD_SHORTEST_TOKEN || length >= GUARD_TOKEN_BYTES)
        return error_set(error, "a token has %d to %d characters", GUARD_SHORTEST_TOKEN,
                         GUARD_TOKEN_BYTES - 1);
    /* Those of a bearer token, which covers hexadecimal and base64. */
    return is_made_of(token, DIGITS LETTERS "-._~+/=") ||
           error_set(error, "a token has only letters, digits and - . _ ~ + / =");
}
