#include "hook/reporter.h"

#include <string.h>

#include "hook/platform.h"

#define RETRY_NS NS_PER_S
/* A standing collector counts only what happens once it is found, and a try takes microseconds. */
#define STANDING_RETRY_NS (100 * NS_PER_MS)
/* It reads each channel ten times a second. */
#define SILENCE_NS NS_PER_S
#define LONGEST_SILENCE_NS (60 * NS_PER_S)
#define KEYS_TAKEN_AT_ONCE 1024

static struct channel *_Atomic current;
static struct channel *parents_channel;
static _Atomic int64_t next_try_ns;
static _Atomic uint64_t lost_without_channel[LOSS_KINDS];
static _Atomic uint64_t keys_taken;
static uint32_t generation = 1;
static _Atomic uint32_t channel_number;
static uint32_t channels_opened;
static _Atomic int64_t next_check_ns, patience_ns = SILENCE_NS;
static atomic_bool is_lodger;

static void open_channel(void)
{
    if (parents_channel)
        platform_channel_close(parents_channel);
    parents_channel = NULL;

    bool is_standing = platform_collector_is_standing();
    struct channel *channel = platform_channel_open();
    if (!channel) {
        next_try_ns = platform_clock_ns() + (is_standing ? STANDING_RETRY_NS : RETRY_NS);
        return;
    }
    current = channel;
    channel_number = ++channels_opened;
    /* What happened before a standing collector was there is no gap in its recording. */
    for (int loss = 0; loss < LOSS_KINDS && !is_standing; loss++)
        channel->lost[loss] += atomic_exchange(&lost_without_channel[loss], 0);
}

struct channel *reporter_channel(void)
{
    struct channel *channel = current;
    if (channel || is_lodger || platform_clock_ns() < next_try_ns)
        return channel;
    platform_lock();
    if (!current && platform_clock_ns() >= next_try_ns)
        open_channel();
    platform_unlock();
    return current;
}

int64_t reporter_created_ns(const struct channel *channel)
{
    int64_t created_ns = channel->created_ns;
    return created_ns > 0 && created_ns <= platform_clock_ns() ? created_ns : 0;
}

/* How long the collector has not read it. */
static int64_t silence_of(const struct channel *channel, int64_t now_ns)
{
    int64_t heard_ns = atomic_load_explicit(&channel->heard_ns, memory_order_relaxed);
    return heard_ns == CHANNEL_ABANDONED ? INT64_MAX
                                         : now_ns - max_i64(heard_ns, channel->created_ns);
}

static void check_collector(struct channel *channel, int64_t now_ns)
{
    if (silence_of(channel, now_ns) <= LONGEST_SILENCE_NS && !platform_collector_may_be_gone()) {
        next_check_ns = now_ns + SILENCE_NS;
        return;
    }
    /* A collector that is only stopped must not be sent one channel after another. */
    patience_ns = channel->heard_ns ? SILENCE_NS : min_i64(2 * patience_ns, LONGEST_SILENCE_NS);
    channel_number = 0;
    current = NULL;
    platform_channel_retire(channel);
}

void reporter_keep_in_touch(void)
{
    struct channel *channel = current;
    if (!channel || !platform_collector_is_standing())
        return;
    int64_t now_ns = platform_clock_ns(), silence_ns = silence_of(channel, now_ns);
    if (silence_ns <= SILENCE_NS || (!channel->heard_ns && silence_ns <= patience_ns) ||
        (now_ns < next_check_ns && silence_ns != INT64_MAX))
        return;
    platform_lock();
    if (current == channel)
        check_collector(channel, now_ns);
    platform_unlock();
}

uint32_t reporter_channel_number(void)
{
    return channel_number;
}

static int32_t own_tid(void)
{
    int32_t tid = (int32_t)platform_thread_word(WORD_TID);
    if (!tid) {
        tid = platform_thread_id();
        platform_set_thread_word(WORD_TID, (uint64_t)tid);
    }
    return tid;
}

bool reporter_write(enum channel_reach reach, const struct channel_record *record)
{
    struct channel *channel = reporter_channel();
    if (!channel)
        return false;
    if (!record->event->tid)
        record->event->tid = own_tid();
    uint32_t last_ring = (uint32_t)platform_thread_word(WORD_RING), ring = last_ring;
    bool written = channel_write(channel, &ring, reach, record);
    if (ring != last_ring)
        platform_set_thread_word(WORD_RING, ring);
    return written;
}

void reporter_count_loss(enum channel_loss loss)
{
    struct channel *channel = current;
    atomic_fetch_add(channel ? &channel->lost[loss] : &lost_without_channel[loss], 1);
}

void reporter_problem(const char *why)
{
    struct event event = {.kind = EVENT_PROBLEM, .time_ns = platform_clock_ns()};
    reporter_write(REACH_SESSION, &(struct channel_record){&event, sizeof event, why, strlen(why)});
}

uint64_t reporter_new_key(void)
{
    /* Threads take keys in blocks, so that they do not fight over one counter. */
    uint64_t key = platform_thread_word(WORD_LAST_KEY);
    if (key % KEYS_TAKEN_AT_ONCE == 0)
        key = atomic_fetch_add(&keys_taken, KEYS_TAKEN_AT_ONCE);
    platform_set_thread_word(WORD_LAST_KEY, ++key);
    return key;
}

void reporter_lodge(struct channel *channel)
{
    is_lodger = true;
    platform_lock();
    current = channel;
    channel_number = channel ? ++channels_opened : 0;
    platform_unlock();
}

bool reporter_is_lodger(void)
{
    return is_lodger;
}

uint32_t reporter_generation(void)
{
    return generation;
}

void reporter_forked(void)
{
    struct channel *channel = atomic_exchange(&current, NULL);
    if (channel)
        parents_channel = channel;
    for (int loss = 0; loss < LOSS_KINDS; loss++)
        lost_without_channel[loss] = 0;
    next_try_ns = 0;
    channel_number = 0;
    generation++;
    platform_set_thread_word(WORD_TID, 0);
    platform_set_thread_word(WORD_RING, 0);
}
