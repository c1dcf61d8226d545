#include "sources/onnxruntime/linux/hook_socket.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "hook/linux/handover.h"
#include "sources/onnxruntime/hook_address.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

bool hook_socket_check(const char *name, struct error *error)
{
    if (!*name || (*name != '/' && name[strspn(name, NAME_LETTERS)]))
        return error_set(error,
                         "the hook's socket must be an absolute path, or a name of letters, "
                         "digits, '.', '_' and '-', not '%.200s'",
                         name);
    return strlen(name) < STANDING_NAME_BYTES ||
           error_set(error, "the hook's socket may have at most %d bytes, and '%.200s' has more",
                     STANDING_NAME_BYTES - 1, name);
}

static int make_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* As a killed inferspy leaves it. */
static bool is_abandoned_file(const struct sockaddr_un *address, socklen_t size)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;
    int trial = make_socket();
    bool is_refused = trial >= 0 && connect(trial, (const struct sockaddr *)address, size) != 0 &&
                      errno == ECONNREFUSED;
    if (trial >= 0)
        close(trial);
    return is_refused;
}

int hook_socket_listen(const char *name, int backlog, struct error *error)
{
    if (!hook_socket_check(name, error))
        return -1;
    struct sockaddr_un address;
    socklen_t size = handover_standing_address(name, &address);
    bool is_file = *name == '/';
    if (is_file && is_abandoned_file(&address, size))
        unlink(name);
    int listener = make_socket();
    /* Its folder decides who may reach it. */
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0 &&
        (!is_file || chmod(name, 0666) == 0) && listen(listener, backlog) == 0)
        return listener;
    error_set(error, "cannot listen for the hook on %s: %s", name,
              errno == EADDRINUSE ? "it is in use; stop the other inferspy, or name another socket"
              : errno == ENOENT   ? "its folder does not exist"
                                  : strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

static bool any_entry(int32_t pid, const char *file, int separator,
                      bool (*fits)(const char *entry, const char *name), const char *name)
{
    char path[64], *entry = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return false;
    bool found = false;
    while (!found && getdelim(&entry, &capacity, separator, stream) > 0)
        found = fits(entry, name);
    free(entry);
    fclose(stream);
    return found;
}

static bool maps_hook(const char *line, const char *name)
{
    (void)name;
    return text_starts_with(text_file_name(line), "libinferspy_hook.so");
}

/* The same path may be mounted elsewhere in a container, so only the last parts are compared. */
static bool names_another_collector(const char *variable, const char *name)
{
    static const char own[] = STANDING_VARIABLE "=";
    return text_starts_with(variable, HANDOVER_VARIABLE "=") ||
           (text_starts_with(variable, own) &&
            strcmp(text_file_name(variable + strlen(own)), text_file_name(name)) != 0);
}

/* A program may write its title over its environment, so our own variable need not be there. */
bool hook_socket_is_used_by(const char *name, int32_t pid)
{
    return any_entry(pid, "maps", '\n', maps_hook, name) &&
           !any_entry(pid, "environ", '\0', names_another_collector, name);
}
