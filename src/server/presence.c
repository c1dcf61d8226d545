#include "server/presence.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/folder.h"

#define PREFIX "serve-"
#define SUFFIX ".state"
#define TEXT_BYTES 1024

struct search {
    const char *folder;
    presence_list *found;
    bool failed;
};

/* Cuts the first line off `*text`. NULL if there is no whole one. */
static char *take_line(char **text)
{
    char *line = *text, *end = strchr(line, '\n');
    if (!end)
        return NULL;
    *end = '\0';
    *text = end + 1;
    return line;
}

static void read_entry(void *context, const char *name)
{
    struct search *search = context;
    const char *extension = strrchr(name, '.');
    char path[2 * OS_PATH_BYTES], text[TEXT_BYTES], *rest = text;
    snprintf(path, sizeof path, "%s/%s", search->folder, name);
    if (!text_starts_with(name, PREFIX) || !extension || strcmp(extension, SUFFIX) != 0 ||
        !os_claim_read(path, text, sizeof text))
        return;
    const char *pid = take_line(&rest), *origin = take_line(&rest), *token = take_line(&rest);
    if (!pid || !origin || !token || !guard_check_token(token, NULL))
        return;
    struct presence presence = {.pid = (int)strtol(pid, NULL, 10)};
    text_copy(presence.origin, sizeof presence.origin, origin);
    text_copy(presence.token, sizeof presence.token, token);
    search->failed |= !ARRAY_PUSH(*search->found, presence);
}

static void pass_by(void *context, const char *name)
{
    (void)context;
    (void)name;
}

static bool search_folder(const char *folder, presence_list *found, struct error *passed_over)
{
    struct search search = {folder, found, false};
    if (os_folder_each(folder, pass_by, NULL) && os_state_is_trusted(folder, passed_over))
        os_folder_each(folder, read_entry, &search);
    return !search.failed;
}

bool presence_find(presence_list *found, struct error *passed_over)
{
    struct os_state_folders folders;
    os_state_folders(&folders);
    passed_over->text[0] = '\0';
    for (size_t i = 0; i < folders.count; i++)
        if (!search_folder(folders.paths[i], found, passed_over))
            return false;
    return true;
}

struct os_claim *presence_announce(const struct server *server, struct error *error)
{
    const char *url = server_url(server);
    char text[TEXT_BYTES], path[OS_PATH_BYTES + 64];
    snprintf(text, sizeof text, "%d\n%.*s\n%s\n", (int)os_own_pid(), (int)strcspn(url, "?") - 1,
             url, server_token(server));
    struct os_state_folders folders;
    os_state_folders(&folders);
    struct os_claim *claim = NULL;
    for (size_t i = 0; i < folders.count && !claim; i++) {
        const char *folder = folders.paths[i];
        if (!os_state_make_folder(folder, error) || !os_state_is_trusted(folder, error))
            continue;
        /* Reading removes what killed servers left, so that a crash loop fills nothing. */
        presence_list others = {0};
        search_folder(folder, &others, NULL);
        free(others.items);
        /* Containers that share the folder may share a pid too. */
        snprintf(path, sizeof path, "%s/" PREFIX "%d-%" PRIx64 SUFFIX, folder, (int)os_own_pid(),
                 (uint64_t)os_wall_clock_ns());
        claim = os_claim_create(path, text, error);
    }
    return claim;
}
