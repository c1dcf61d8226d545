#include "sources/etw/request.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/tracelogging.h"
#include "sources/etw/etw.h"
#include "sources/etw/ort_events.h"

#define DEFAULT_LIST "ort,switches,process"
#define LEVEL_VERBOSE 5
#define ALL_KEYWORDS UINT64_MAX

static const struct {
    const char *word, *name, *guid;
    uint64_t keywords;
} well_known[] = {
    /* Sessions and measures. Its log lines and its profiling would slow inference. */
    {"ort", ORT_PROVIDER_NAME, "3a26b1ff-7484-7484-7484-15261f42614d", 0x400000000001},
    /* Processes, threads and images. */
    {"process", "Microsoft-Windows-Kernel-Process", "22fb2cd6-0e7b-422b-a0c7-2fad1fd0e716", 0x70},
    /* Memory information, in both forms, and working set swaps. */
    {"memory", "Microsoft-Windows-Kernel-Memory", "d1d93ef7-e1f2-4f45-9943-03d245fe6c00", 0xE0},
    /* Its base events. */
    {"gpu", "Microsoft-Windows-DxgKrnl", "802ec45a-1e99-4b83-9920-87c98277ba9d", 0x1},
};

static bool is_word(const char *text, const char *word)
{
    for (; *word && tolower((unsigned char)*text) == tolower((unsigned char)*word); word++)
        text++;
    return !*text && !*word;
}

/* Takes the full name, and also its last parts, as in Kernel-Process and DxgKrnl. */
static bool is_name(const char *text, const char *name)
{
    static const char prefix[] = "Microsoft-Windows-";
    return is_word(text, name) ||
           (!strncmp(name, prefix, sizeof prefix - 1) && is_word(text, name + sizeof prefix - 1));
}

static bool identify(const char *text, struct etw_provider *provider, struct error *error)
{
    bool is_guid = guid_parse(text, &provider->guid);
    for (size_t i = 0; i < COUNT_OF(well_known); i++) {
        struct guid guid;
        guid_parse(well_known[i].guid, &guid);
        if (is_guid ? guid_equal(&guid, &provider->guid)
                    : is_word(text, well_known[i].word) || is_name(text, well_known[i].name)) {
            memcpy(provider->name, well_known[i].name, strlen(well_known[i].name) + 1);
            provider->guid = guid;
            provider->keywords = well_known[i].keywords;
            return true;
        }
    }
    if (is_guid)
        return true;
    if (*text == '{' || (strlen(text) > 8 && !text[strspn(text, "0123456789abcdefABCDEF-")]))
        return error_set(error, "--etw: '%s' is not a GUID: it needs 8-4-4-4-12 digits", text);
    /* A slip of the finger would otherwise be a provider that never writes. */
    if (*text != '*' && !strpbrk(text, ".-_ "))
        return error_set(error,
                         "--etw: '%s' is none of ort, switches, cpu, process, memory, gpu, rundown "
                         "and default; for a provider of that name, write '*%s'",
                         text, text);
    const char *name = text + (*text == '*');
    provider->guid_is_derived = true;
    if (!tracelogging_guid_of_name(name, &provider->guid))
        return error_set(error,
                         "--etw: give '%s' by its GUID: a name must be ASCII, of 1 to %d "
                         "characters",
                         text, ETW_NAME_BYTES - 1);
    memcpy(provider->name, name, strlen(name) + 1);
    return true;
}

/* Cuts the text at the separator, and gives what followed it; or NULL. */
static char *split(char *text, char separator)
{
    char *found = text ? strchr(text, separator) : NULL;
    if (found)
        *found++ = '\0';
    return found;
}

/* Leaves the value as it is for no text. */
static bool read_number(const char *text, uint64_t *value)
{
    if (!text || !*text)
        return true;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, text[0] == '0' && tolower(text[1] & 0x7F) == 'x' ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

static size_t index_of(const struct etw_request *request, const struct guid *provider)
{
    size_t i = 0;
    while (i < request->provider_count && !guid_equal(&request->providers[i].guid, provider))
        i++;
    return i;
}

bool etw_request_has(const struct etw_request *request, const struct guid *provider)
{
    return index_of(request, provider) < request->provider_count;
}

static bool add_provider(struct etw_request *request, char *item, struct error *error)
{
    char *keywords = split(item, ':'), *level_text = split(keywords, ':');
    struct etw_provider provider = {.keywords = ALL_KEYWORDS};
    uint64_t level = LEVEL_VERBOSE;
    if (!*item)
        return error_set(error, "--etw: an item of the list has no name");
    if (is_word(item, "switches") || is_word(item, "cpu") || is_word(item, "rundown"))
        return error_set(error, "--etw: %s takes no keywords or level", item);
    if (!identify(item, &provider, error))
        return false;
    if (!read_number(keywords, &provider.keywords))
        return error_set(error,
                         "--etw: the keywords of %s must be a 64-bit number such as 0x10, "
                         "not '%s'",
                         item, keywords);
    if (!read_number(level_text, &level) || level > UINT8_MAX)
        return error_set(error, "--etw: the level of %s must be from 0 to 255, not '%s'", item,
                         level_text);
    provider.level = (uint8_t)level;
    size_t index = index_of(request, &provider.guid);
    if (index == ETW_MAX_PROVIDERS)
        return error_set(error, "--etw takes at most %d providers", ETW_MAX_PROVIDERS);
    request->providers[index] = provider;
    request->provider_count += index == request->provider_count;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the default list does not name itself
static bool add_list(struct etw_request *request, const char *list, struct error *error)
{
    for (;; list++) {
        char item[ETW_NAME_BYTES + 64];
        size_t length = strcspn(list, ",");
        if (length >= sizeof item)
            return error_set(error, "--etw: an item of the list is longer than %zu characters",
                             sizeof item - 1);
        memcpy(item, list, length);
        item[length] = '\0';
        if (is_word(item, "switches"))
            request->switches = true;
        else if (is_word(item, "cpu"))
            request->cpu_samples = true;
        else if (is_word(item, "rundown"))
            request->rundown = true;
        else if (is_word(item, "default") ? !add_list(request, DEFAULT_LIST, error)
                                          : !add_provider(request, item, error))
            return false;
        list += length;
        if (!*list)
            return true;
    }
}

bool etw_request_parse(const char *list, struct etw_request *request, struct error *error)
{
    memset(request, 0, sizeof *request);
    if (!add_list(request, *list ? list : DEFAULT_LIST, error))
        return false;
    if (request->rundown && !etw_request_has(request, &ort_provider))
        return error_set(error, "--etw: rundown replays ONNX Runtime's sessions, so add ort");
    return true;
}

bool etw_options_check(const char *list, struct error *error)
{
    struct etw_request request;
    return etw_request_parse(list, &request, error);
}
