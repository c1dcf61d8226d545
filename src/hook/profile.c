#include "hook/profile.h"

#include <stdlib.h>
#include <string.h>

#include "hook/objects.h"
#include "hook/platform.h"
#include "hook/reporter.h"
#include "hook/trace.h"

#define HOLD_NS NS_PER_S
#define BETWEEN_HOLDS_NS (10 * NS_PER_S)
#define CLOCK_TRIES 3

/* Those with a profile of ours. */
static struct traced_session *profiled;

bool profile_is_wanted(void)
{
    return platform_profile_order()->folder[0] != '\0';
}

static void choose_name(struct profile *profile)
{
    /* Process ids repeat across namespaces, so the time is mixed in. */
    profile->event.name = ((uint64_t)platform_clock_ns() * UINT64_C(0x9E3779B97F4A7C15)) ^
                          (uint64_t)platform_thread_id();
    char *end = profile->prefix;
    copy_text(end, PROFILE_FOLDER_MAX, platform_profile_order()->folder);
    end += strlen(end);
    *end++ = '/';
    profile_name_text(end, profile->event.name);
}

/* The path of a file that the hook makes itself. */
static void own_path(const struct profile *profile, char out[PROFILE_PREFIX_MAX + 8])
{
    copy_text(out, PROFILE_PREFIX_MAX, profile->prefix);
    copy_text(out + strlen(out), 8, ".json");
}

static void report(const struct traced_session *session, enum profile_news news)
{
    struct profile_event fixed = session->profile.event;
    fixed.event.kind = EVENT_PROFILE;
    fixed.event.key = session->key;
    fixed.event.time_ns = platform_clock_ns();
    fixed.news = news;
    if (!reporter_write(REACH_SESSION, &(struct channel_record){&fixed.event, sizeof fixed, 0, 0}))
        reporter_count_loss(LOSS_SESSION_EVENTS);
}

/* The closest of a few readings, as the thread may be preempted in one. */
static int64_t wall_clock_ahead_ns(void)
{
    int64_t ahead_ns = 0, least_ns = INT64_MAX;
    for (int i = 0; i < CLOCK_TRIES; i++) {
        int64_t before_ns = platform_clock_ns(), wall_ns = platform_wall_clock_ns();
        int64_t took_ns = platform_clock_ns() - before_ns;
        if (took_ns < least_ns) {
            least_ns = took_ns;
            ahead_ns = wall_ns - before_ns - took_ns / 2;
        }
    }
    return ahead_ns;
}

bool profile_prepare(struct traced_session *session, bool program_profiles)
{
    if (!session || !profile_is_wanted())
        return false;
    struct profile *profile = &session->profile;
    choose_name(profile);
    profile->wall_ahead_ns = wall_clock_ahead_ns();
    profile->began_ns = platform_clock_ns();
    /* Options that come from the model replace the program's, and so ours. */
    const char *from_model = getenv("ORT_LOAD_CONFIG_FROM_MODEL");
    profile->is_programs = program_profiles;
    profile->is_ours = !program_profiles && !(from_model && strcmp(from_model, "1") == 0) &&
                       platform_can_write_in(platform_profile_order()->folder);
    return profile->is_ours;
}

/* The runtime uses C++'s high_resolution_clock, which is the wall clock in GCC's library and the
 * steady one in others. */
static int64_t on_our_clock(const struct profile *profile, int64_t origin_ns)
{
    int64_t now_ns = platform_clock_ns();
    if (origin_ns > now_ns + NS_PER_S)
        origin_ns -= profile->wall_ahead_ns;
    return origin_ns >= profile->began_ns && origin_ns <= now_ns ? origin_ns : profile->began_ns;
}

void profile_start(struct traced_session *session, const struct profiler *profiler, void *runtime,
                   void *object, int64_t origin_ns)
{
    struct profile *profile = &session->profile;
    profile->profiler = profiler;
    profile->runtime = runtime;
    profile->object = object;
    profile->generation = reporter_generation();
    profile->is_programs = !profile->is_ours && origin_ns > 0;
    profile->event.origin_ns = profile->event.since_ns = on_our_clock(profile, origin_ns);
    if (profile->is_programs) {
        profile->working_folder = objects_allocate(PROFILE_PATH_MAX);
        if (profile->working_folder)
            platform_working_folder(profile->working_folder, PROFILE_PATH_MAX);
        report(session, PROFILE_PROGRAMS_BEGAN);
    } else if (profile->is_ours) {
        report(session, PROFILE_BEGAN);
        platform_lock();
        profile->state = PROFILE_ON;
        profile->next = profiled;
        profiled = session;
        platform_unlock();
    } else {
        report(session, PROFILE_REFUSED);
    }
}

/* A forked child shares its parent's open file, and has a copy of its events. So it gets a file of
 * its own, or with `keeps` false none, and the collector passes over what came before. */
static void leave_parents_file(struct traced_session *session, bool keeps)
{
    struct profile *profile = &session->profile;
    platform_lock();
    bool is_inherited =
        profile->state != PROFILE_IDLE && profile->generation != reporter_generation();
    if (is_inherited) {
        keeps &= profile->state == PROFILE_ON;
        profile->generation = reporter_generation();
        profile->state = PROFILE_BUSY;
        profile->runs = profile->in_flight = 0;
        profile->is_due = false;
    }
    platform_unlock();
    if (!is_inherited)
        return;

    char parents[PROFILE_PREFIX_MAX], path[PROFILE_PREFIX_MAX + 8];
    copy_text(parents, sizeof parents, profile->prefix);
    choose_name(profile);
    own_path(profile, path);
    keeps = keeps && session_is_stated(session);
    keeps = platform_redirect_file(parents, keeps ? path : NULL) && keeps;
    profile->event.since_ns = platform_clock_ns();
    if (keeps)
        report(session, PROFILE_BEGAN);
    profile->state = keeps ? PROFILE_ON : PROFILE_IDLE;
}

/* Under the lock. True if the caller is now the one to end it. */
static bool claim(struct profile *profile)
{
    if (profile->state != PROFILE_ON || !profile->is_due || profile->in_flight)
        return false;
    profile->state = PROFILE_BUSY;
    return true;
}

static void end(struct traced_session *session)
{
    session->profile.profiler->end(session);
    report(session, PROFILE_WRITTEN);
    session->profile.state = PROFILE_IDLE;
}

/* Under the lock. */
static bool holds_runs_back(struct profile *profile)
{
    if (profile->state != PROFILE_ON || !profile->is_due)
        return false;
    int64_t now_ns = platform_clock_ns();
    if (!profile->hold_until_ns || now_ns > profile->hold_until_ns + BETWEEN_HOLDS_NS)
        profile->hold_until_ns = now_ns + HOLD_NS;
    return now_ns < profile->hold_until_ns;
}

void profile_enter(struct traced_session *session, bool may_wait)
{
    if (!session || session->profile.state == PROFILE_IDLE)
        return;
    struct profile *profile = &session->profile;
    leave_parents_file(session, true);
    for (bool waits = true; waits;) {
        platform_lock();
        bool ends = claim(profile);
        waits = profile->state == PROFILE_BUSY || (may_wait && holds_runs_back(profile));
        if (!waits && profile->state == PROFILE_ON) {
            profile->in_flight++;
            profile->runs += profile->runs < UINT32_MAX;
            uint32_t limit = platform_profile_order()->run_limit;
            profile->is_due |= limit && profile->runs >= limit;
        }
        platform_unlock();
        if (ends)
            end(session);
        else if (waits)
            profile->profiler->pause();
    }
}

void profile_leave(struct traced_session *session)
{
    if (!session || session->profile.state == PROFILE_IDLE)
        return;
    struct profile *profile = &session->profile;
    platform_lock();
    profile->in_flight -= profile->in_flight > 0;
    bool ends = profile->generation == reporter_generation() && claim(profile);
    platform_unlock();
    if (ends)
        end(session);
}

void profile_copy(struct traced_session *session, const char *path)
{
    struct profile *profile = &session->profile;
    if (!profile->is_programs || !*path || profile->generation != reporter_generation())
        return;
    char copy[PROFILE_PREFIX_MAX + 8];
    own_path(profile, copy);
    /* The program may remove its file at once. */
    if (profile->working_folder && platform_can_write_in(platform_profile_order()->folder) &&
        platform_copy_file(profile->working_folder, path, copy))
        report(session, PROFILE_WRITTEN);
    profile->is_programs = false;
}

void profile_releasing(struct traced_session *session, bool may_end)
{
    if (!session || !session->profile.is_ours || !session->profile.profiler)
        return;
    struct profile *profile = &session->profile;
    leave_parents_file(session, false);
    platform_lock();
    struct traced_session **link = &profiled;
    while (*link && *link != session)
        link = &(*link)->profile.next;
    if (*link)
        *link = profile->next;
    profile->is_due = true;
    bool ends = may_end && claim(profile);
    platform_unlock();
    if (ends)
        end(session);
    while (profile->state == PROFILE_BUSY)
        profile->profiler->pause();
}

void profile_released(struct traced_session *session)
{
    if (!session)
        return;
    if (session->profile.state == PROFILE_ON)
        report(session, PROFILE_WRITTEN);
    free(session->profile.working_folder);
}

void profile_end_all(const struct profiler *profiler, bool is_exit)
{
    int64_t deadline_ns = platform_clock_ns() + HOLD_NS;
    for (bool waits = true; waits;) {
        waits = false;
        platform_lock();
        struct traced_session *session = profiled;
        for (; session; session = session->profile.next) {
            struct profile *profile = &session->profile;
            if (profile->profiler != profiler || profile->generation != reporter_generation() ||
                (!profile->runs && !is_exit))
                continue;
            profile->is_due = true;
            waits |= profile->state == PROFILE_BUSY ||
                     (profile->state == PROFILE_ON &&
                      (!profile->in_flight || platform_clock_ns() < deadline_ns));
            if (claim(profile))
                break;
        }
        platform_unlock();
        if (session && !session->profile.runs) {
            report(session, PROFILE_UNUSED);
            session->profile.state = PROFILE_IDLE;
        } else if (session) {
            end(session);
        } else if (waits) {
            profiler->pause();
        }
    }
}
