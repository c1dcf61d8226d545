#include "formats/container.h"

#include <string.h>

#include "base/text.h"

#define HEX "0123456789abcdef"
#define LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
#define UNIT_LETTERS LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ:_.@\\"
#define SHORT_ID_DIGITS 12
#define UID_LENGTH 36
#define MOUNT_POINT "/sys/fs/cgroup/"

/* Leaves `out` alone unless all of the text fits. */
static bool keep(char *out, size_t capacity, const char *text, size_t length)
{
    if (!length || length >= capacity)
        return false;
    memcpy(out, text, length);
    out[length] = '\0';
    return true;
}

static size_t length_without(const char *part, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && memcmp(part + length - size, suffix, size) == 0 ? length - size
                                                                            : length;
}

/* The start of the last `count` bytes, if they are of `letters` and follow `lead`; or NULL. */
static const char *ending(const char *part, size_t length, const char *lead, size_t count,
                          const char *letters)
{
    size_t lead_size = strlen(lead);
    if (length < lead_size + count)
        return NULL;
    const char *start = part + length - count;
    return memcmp(start - lead_size, lead, lead_size) == 0 && strspn(start, letters) >= count
               ? start
               : NULL;
}

/* As in ID, docker-ID.scope, cri-containerd-ID.scope and SLICE:cri-containerd:ID. */
static void read_id(struct container_facts *facts, const char *part, size_t length)
{
    length = length_without(part, length, ".scope");
    const char *id = ending(part, length, "", CONTAINER_ID_DIGITS, HEX);
    /* conmon watches a container from outside. */
    if (id && (id == part || id[-1] == '-' || id[-1] == ':') &&
        !ending(part, length, "conmon-", CONTAINER_ID_DIGITS, HEX))
        keep(facts->id, sizeof facts->id, id, CONTAINER_ID_DIGITS);
}

/* As in podUID, and kubepods-burstable-podUID.slice, where the UID's dashes are underscores. A
 * static pod's UID has none. */
static void read_pod(struct container_facts *facts, const char *part, size_t length)
{
    size_t before_colon = strcspn(part, ":");
    length = length_without(part, before_colon < length ? before_colon : length, ".slice");
    size_t count = UID_LENGTH;
    const char *uid = ending(part, length, "pod", count, HEX "-_");
    if (!uid && !(uid = ending(part, length, "pod", count = UID_LENGTH - 4, HEX)))
        return;
    keep(facts->pod_uid, sizeof facts->pod_uid, uid, count);
    for (char *at = facts->pod_uid; (at = strchr(at, '_'));)
        *at = '-';
}

/* Moves past the next line, and gives its path: what follows the second colon. */
static const char *next_path(const char **text, const char **end)
{
    while (**text) {
        const char *line = *text;
        *end = line + strcspn(line, "\n");
        *text = *end + (**end == '\n');
        const char *colon = memchr(line, ':', (size_t)(*end - line));
        if (colon && (colon = memchr(colon + 1, ':', (size_t)(*end - colon - 1))))
            return colon + 1;
    }
    return NULL;
}

void container_read_cgroups(struct container_facts *facts, const char *membership)
{
    const char *end;
    for (const char *part; (part = next_path(&membership, &end));) {
        for (size_t length; part < end; part += length + (part[length] == '/')) {
            length = strcspn(part, "/\n");
            read_id(facts, part, length);
            read_pod(facts, part, length);
            if (length_without(part, length, ".service") != length &&
                strspn(part, UNIT_LETTERS) == length)
                keep(facts->unit, sizeof facts->unit, part, length);
        }
    }
}

/* The kubelet mounts pods/UID/containers/NAME/RANDOM as the container's termination log. */
bool container_read_mount(struct container_facts *facts, const char *line)
{
    static const char folder[] = "/containers/";
    const char *at = *facts->pod_uid ? strstr(line, facts->pod_uid) : NULL;
    if (!at || !text_starts_with(at += strlen(facts->pod_uid), folder))
        return false;
    at += strlen(folder);
    size_t length = strspn(at, LABEL);
    return at[length] == '/' && keep(facts->name, sizeof facts->name, at, length);
}

void container_read_hostname(struct container_facts *facts, const char *text)
{
    size_t length = strspn(text, LABEL ".");
    if (!text[length] || text[length] == '\n')
        keep(facts->pod, sizeof facts->pod, text, length);
}

/* A pod searches NAMESPACE.svc.DOMAIN first. */
void container_read_resolver(struct container_facts *facts, const char *text)
{
    static const char key[] = "search ";
    for (; *text; text += strcspn(text, "\n"), text += *text == '\n') {
        if (!text_starts_with(text, key))
            continue;
        const char *name = text + strlen(key);
        size_t length = strspn(name, LABEL);
        if (text_starts_with(name + length, ".svc."))
            keep(facts->pod_namespace, sizeof facts->pod_namespace, name, length);
    }
}

static bool is_start_of_id(const char *membership, const char *group)
{
    if (strlen(group) < SHORT_ID_DIGITS)
        return false;
    struct container_facts facts = {0};
    container_read_cgroups(&facts, membership);
    return text_starts_with(facts.id, group);
}

bool container_is_in_cgroup(const char *membership, const char *group)
{
    if (is_start_of_id(membership, group))
        return true;
    if (text_starts_with(group, MOUNT_POINT))
        group += strlen(MOUNT_POINT) - 1;
    bool is_from_root = *group == '/';
    group += is_from_root;
    size_t length = strlen(group);
    length -= length && group[length - 1] == '/';
    const char *end;
    for (const char *path; (path = next_path(&membership, &end));) {
        if (!length)
            return is_from_root;
        for (const char *at = path; at < end && (at == path || !is_from_root); at++)
            if (*at == '/' && (size_t)(end - at) > length && memcmp(at + 1, group, length) == 0 &&
                (at + 1 + length == end || at[1 + length] == '/'))
                return true;
    }
    return false;
}
