#include "formats/ort_profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "formats/ort_profile_event.h"
#include "formats/ort_profile_runs.h"

/* An event is scanned only once this much of the input is at hand, so none is ever half there. */
#define MAX_EVENT_BYTES ((size_t)256 << 10)
#define WINDOW_BYTES (4 * MAX_EVENT_BYTES)
#define MAX_NAME_BYTES ((size_t)32 << 20)
#define NAME_OVERHEAD 48
#define MAX_UNREADABLE 1000
#define RUNTIME_EVENT_CAP 1000000
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum place {
    BEFORE_LIST,
    IN_LIST,
    IN_DAMAGE,
    AFTER_LIST
};

struct ort_profile {
    struct ort_runs runs;
    struct ort_profile_facts facts;
    struct map names; /* by hash; one whose hash is taken has the next that is free */
    size_t name_bytes;

    enum place place;
    bool follows_comma, has_excess;
    int64_t host_events, unreadable, stray_commas, raw_names;

    size_t size;
    char window[WINDOW_BYTES + ORT_EVENT_PADDING];
    char unescaped[MAX_EVENT_BYTES];
};

static const char *skip_start(const char *at)
{
    return ort_event_skip_space(text_starts_with(at, BYTE_ORDER_MARK) ? at + 3 : at);
}

bool ort_profile_recognises(const uint8_t *head, size_t size)
{
    char text[512 + 1] = {0};
    memcpy(text, head, size < sizeof text ? size : sizeof text - 1);
    const char *at = skip_start(text);
    if (*at != '[')
        return false;
    at = ort_event_skip_space(at + 1);
    return *at == ']' || (*at == '{' && (strstr(at, "\"Session\"") || strstr(at, "\"Node\"") ||
                                         strstr(at, "\"op_name\"")));
}

struct ort_profile *ort_profile_create(ort_profile_handler *handler, void *context)
{
    struct ort_profile *profile = memory_zeroed(1, sizeof *profile);
    if (profile)
        profile->runs = (struct ort_runs){.handler = handler, .context = context, .pid = UNKNOWN};
    return profile;
}

static bool starts_with(struct ort_event_text text, const char *word)
{
    return text.size >= strlen(word) && memcmp(text.at, word, strlen(word)) == 0;
}

static bool equals(struct ort_event_text text, const char *word)
{
    return text.size == strlen(word) && starts_with(text, word);
}

/* The one lasting copy of a name. NULL when out of memory, or past the limit. */
static const char *keep_name(struct ort_profile *profile, struct ort_event_text text, bool is_raw)
{
    if (!is_raw && memchr(text.at, '\\', text.size))
        text = (struct ort_event_text){profile->unescaped,
                                       ort_event_unescape(profile->unescaped, text)};
    uint64_t key = text_hash_bytes(0, text.at, text.size);
    char *name;
    for (; (name = map_get(&profile->names, key)); key++)
        if (equals(text, name))
            return name;
    profile->name_bytes += text.size + NAME_OVERHEAD;
    name = profile->name_bytes <= MAX_NAME_BYTES ? memory_zeroed(1, text.size + 1) : NULL;
    if (name && map_put(&profile->names, key, name))
        return memcpy(name, text.at, text.size);
    free(name);
    return NULL;
}

static bool take_node(struct ort_profile *profile, const struct ort_event *event)
{
    /* Older releases add events for the fences around each node. */
    static const char suffix[] = "_kernel_time";
    struct ort_event_text node = event->name;
    if (node.size < strlen(suffix))
        return true;
    node.size -= strlen(suffix);
    if (memcmp(node.at + node.size, suffix, strlen(suffix)) != 0)
        return true;
    struct ort_profile_operator added = {
        .start_ns = event->start_ns,
        .duration_ns = event->duration_ns,
        .tid = (int32_t)event->tid,
    };
    added.node = keep_name(profile, node, event->has_raw_name);
    added.type = keep_name(profile, event->type, false);
    added.provider = keep_name(profile, event->provider, false);
    profile->facts.operators++;
    return added.node && added.type && added.provider &&
           ort_runs_add_operator(&profile->runs, added);
}

static bool take_step(struct ort_profile *profile, const struct ort_event *event)
{
    struct ort_profile_step step = {
        .tid = (int32_t)event->tid, .start_ns = event->start_ns, .duration_ns = event->duration_ns};
    if (equals(event->name, "model_run"))
        step.kind = ORT_PROFILE_RUN;
    else if (equals(event->name, "session_initialization"))
        step.kind = ORT_PROFILE_INITIALIZATION;
    else if (starts_with(event->name, "model_loading"))
        step.kind = ORT_PROFILE_LOADING;
    else
        return true;
    profile->facts.runs += step.kind == ORT_PROFILE_RUN;
    return ort_runs_add_step(&profile->runs, step);
}

static bool take_event(struct ort_profile *profile, const struct ort_event *event)
{
    profile->facts.events++;
    profile->stray_commas += event->has_stray_comma;
    profile->raw_names += event->has_raw_name;
    bool is_node = equals(event->category, "Node");
    if (!is_node && !equals(event->category, "Session")) {
        profile->unreadable += !event->category.size;
        return true;
    }
    profile->host_events++;
    if (event->start_ns == UNKNOWN || event->duration_ns == UNKNOWN || !event->name.size) {
        profile->unreadable++;
        return true;
    }
    if (profile->runs.pid == UNKNOWN)
        profile->runs.pid = event->pid;
    return is_node ? take_node(profile, event) : take_step(profile, event);
}

static bool explain_failure(const struct ort_profile *profile, struct error *error)
{
    if (profile->runs.stopped)
        return false;
    if (profile->name_bytes > MAX_NAME_BYTES)
        return error_set(error, "its nodes' names take more than %zu MiB", MAX_NAME_BYTES >> 20);
    return error_no_memory(error);
}

/* Moves to the next line that opens an event, and otherwise as far as is safe. */
static const char *skip_damage(struct ort_profile *profile, const char *at, const char *stop)
{
    for (; (at = memchr(at, '\n', (size_t)(stop - at))); at++) {
        if (at[1] == ']' || at[1 + strspn(at + 1, " \t")] == '{') {
            profile->place = IN_LIST;
            return at + 1;
        }
    }
    return stop;
}

/* Reads the next thing in the list. NULL on failure. */
static const char *read_item(struct ort_profile *profile, const char *at, const char *end)
{
    bool followed_comma = profile->follows_comma;
    profile->follows_comma = *at == ',';
    if (*at == ',' || *at == ']') {
        profile->stray_commas += followed_comma;
        profile->place = *at == ']' ? AFTER_LIST : IN_LIST;
        return at + 1;
    }
    struct ort_event event;
    const char *next = ort_event_scan(
        at, (size_t)(end - at) > MAX_EVENT_BYTES ? at + MAX_EVENT_BYTES : end, &event);
    if (next)
        return take_event(profile, &event) ? next : NULL;
    profile->unreadable++;
    profile->place = IN_DAMAGE;
    return at + 1;
}

static bool read_window(struct ort_profile *profile, bool is_last, struct error *error)
{
    memset(profile->window + profile->size, 0, ORT_EVENT_PADDING);
    const char *at = profile->window, *end = at + profile->size;
    const char *stop = is_last ? end : end - MAX_EVENT_BYTES;
    while (at < stop) {
        const char *next = ort_event_skip_space(at);
        if (profile->place == IN_DAMAGE) {
            at = skip_damage(profile, at, stop);
        } else if (next != at) {
            at = next;
        } else if (profile->place == BEFORE_LIST) {
            at = skip_start(at);
            if (*at++ != '[')
                return error_set(error, "it is not a list of events");
            profile->place = IN_LIST;
        } else if (profile->place == AFTER_LIST) {
            profile->has_excess = true;
            at = end;
        } else if (!(at = read_item(profile, at, end))) {
            return explain_failure(profile, error);
        } else if (profile->unreadable > MAX_UNREADABLE) {
            return error_set(error, "more than %d of its events cannot be read", MAX_UNREADABLE);
        }
    }
    profile->size = (size_t)(end - at);
    memmove(profile->window, at, profile->size);
    return true;
}

bool ort_profile_feed(struct ort_profile *profile, const void *bytes, size_t size,
                      struct error *error)
{
    for (const char *at = bytes; size;) {
        size_t room = WINDOW_BYTES - profile->size, taken = size < room ? size : room;
        memcpy(profile->window + profile->size, at, taken);
        profile->size += taken;
        at += taken;
        size -= taken;
        if (profile->size == WINDOW_BYTES && !read_window(profile, false, error))
            return false;
    }
    return true;
}

/* Adds a clause to one of the facts' texts. */
static void add_clause(char *text, const char *clause)
{
    size_t length = strlen(text);
    snprintf(text + length, sizeof((struct ort_profile_facts *)0)->incomplete - length, "%s%s",
             length ? "; " : "", clause);
}

static void add_count(char *text, int64_t count, const char *noun, const char *rest)
{
    char clause[100];
    snprintf(clause, sizeof clause, "%" PRId64 " %s%s %s", count, noun, count == 1 ? "" : "s",
             rest);
    if (count)
        add_clause(text, clause);
}

bool ort_profile_finish(struct ort_profile *profile, struct ort_profile_facts *facts,
                        struct error *error)
{
    if (!read_window(profile, true, error))
        return false;
    if (!ort_runs_give_leftovers(&profile->runs))
        return explain_failure(profile, error);
    *facts = profile->facts;
    if (profile->place != AFTER_LIST)
        add_clause(facts->incomplete,
                   profile->place == BEFORE_LIST ? "the file is empty" : "the file is cut short");
    if (profile->host_events == RUNTIME_EVENT_CAP)
        add_clause(facts->incomplete, "ONNX Runtime stopped at its limit of 1,000,000 events");
    if (profile->has_excess)
        add_clause(facts->incomplete, "what follows the list of events was not read");
    /* The event that a cut runs through is no further damage. */
    add_count(facts->incomplete, profile->unreadable - (profile->place == IN_DAMAGE), "event",
              "could not be read");
    add_count(facts->incomplete, profile->runs.leftovers, "operator", "came from no whole run");
    add_count(facts->repaired, profile->stray_commas, "event", "had a stray comma");
    add_count(facts->repaired, profile->raw_names, "event", "had a name that was not escaped");
    return true;
}

void ort_profile_destroy(struct ort_profile *profile)
{
    if (!profile)
        return;
    char *name;
    MAP_FOR_EACH (name, &profile->names)
        free(name);
    map_free(&profile->names);
    ort_runs_free(&profile->runs);
    free(profile);
}
