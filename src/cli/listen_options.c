#include "cli/listen_options.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "os/machine.h"
#include "os/processes.h"
#include "os/thread.h"

#define TOKEN_VARIABLE "INFERSPY_TOKEN"

static bool read_address(const char *flag, const char *address, struct server_options *options,
                         struct error *error)
{
    char host[GUARD_HOST_BYTES] = "";
    const char *port = address;
    bool is_port = !address[strspn(address, "0123456789")];
    if (!address[0] || (!is_port && !guard_split_address(address, host, &port)))
        return error_set(error, "%s takes HOST:PORT, [IPV6]:PORT, HOST or PORT, not '%s'", flag,
                         address);
    if (host[0])
        text_copy(options->host, sizeof options->host, host);
    if (!port)
        return true;
    options->port_may_change = false;
    char what[64];
    snprintf(what, sizeof what, "the port of %s", flag);
    return cli_whole_number(what, port, 0, 65535, &options->port, error);
}

static bool take_token(const char *token, const char *origin, struct server_options *options,
                       struct error *error)
{
    struct error cause;
    if (!guard_check_token(token, &cause))
        return error_set(error, "%s does not hold a token: %s", origin, cause.text);
    text_copy(options->token, sizeof options->token, token);
    return true;
}

static bool read_token_file(const char *path, struct server_options *options, struct error *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char text[2 * GUARD_TOKEN_BYTES];
    FILE *file = os_file_open(path, error);
    if (!file)
        return false;
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    if (memchr(text, 0, size))
        return error_set(error, "%s does not hold a token: save it as ASCII or UTF-8 text", path);
    while (size && strchr(" \t\r\n", text[size - 1]))
        size--;
    text[size] = '\0';
    size_t skipped = text_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    return take_token(text + skipped, path, options, error);
}

bool listen_options_read(const struct listen_words *words, bool port_may_change,
                         struct server_options *options, struct error *error)
{
    *options = (struct server_options){
        .host = SERVER_DEFAULT_HOST,
        .port = SERVER_DEFAULT_PORT,
        .port_may_change = port_may_change,
    };
    if (words->listen && !read_address("--listen", words->listen, options, error))
        return false;
    const char *token = os_environment_get(TOKEN_VARIABLE);
    bool read = words->token_file
                    ? read_token_file(words->token_file, options, error)
                    : !token || !*token || take_token(token, TOKEN_VARIABLE, options, error);
    os_environment_remove(TOKEN_VARIABLE);
    return read;
}

struct listen_words listen_words_over(struct listen_words typed, const struct config *config)
{
    const char *token = os_environment_get(TOKEN_VARIABLE);
    if (!typed.listen)
        typed.listen = config->server.listen;
    if (!typed.token_file && !(token && *token))
        typed.token_file = config->server.token_file;
    return typed;
}

bool listen_metrics_read(const char *typed, const struct config *config,
                         struct metrics_options *options, struct error *error)
{
    const struct config_prometheus *configured = &config->exporters.prometheus;
    const char *address = typed ? typed : configured->listen;
    *options = (struct metrics_options){.is_off = !typed && !configured->enabled};
    if (!address)
        return true;
    struct server_options own = {.host = SERVER_DEFAULT_HOST, .port = METRICS_DEFAULT_PORT};
    if (!read_address(typed ? "--metrics-listen" : "listen", address, &own, error))
        return !typed && config_blame(config, &configured->listen, error);
    text_copy(options->host, sizeof options->host, own.host);
    options->port = own.port;
    return true;
}

void listen_announce_metrics(const struct metrics *metrics)
{
    if (*metrics_url(metrics))
        cli_say("Metrics: %s", metrics_url(metrics));
}

void listen_announce(const struct server *server)
{
    if (!server_is_loopback(server))
        cli_say("Other machines can reach this server. They need the token, and nothing is "
                "encrypted.");
    cli_say("Dashboard: %s", server_url(server));
}

void listen_wait_for_stop(void)
{
    for (enum os_wake wake; (wake = os_wait(NULL, OS_FOREVER)) != WAKE_STOP;)
        if (wake == WAKE_SUSPEND)
            os_suspend();
}
