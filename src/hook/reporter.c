#include "hook/reporter.h"

#include <string.h>

#include "hook/platform.h"

#define RETRY_NS NS_PER_S
#define KEYS_TAKEN_AT_ONCE 1024

static struct channel *_Atomic current;
static struct channel *parents_channel;
static _Atomic int64_t next_try_ns;
static _Atomic uint64_t lost_without_channel[LOSS_KINDS];
static _Atomic uint64_t keys_taken;
static uint32_t generation = 1;

static void open_channel(void)
{
    if (parents_channel)
        platform_channel_close(parents_channel);
    parents_channel = NULL;

    struct channel *channel = platform_channel_open();
    if (!channel) {
        next_try_ns = platform_clock_ns() + RETRY_NS;
        return;
    }
    current = channel;
    for (int loss = 0; loss < LOSS_KINDS; loss++)
        channel->lost[loss] += atomic_exchange(&lost_without_channel[loss], 0);
}

struct channel *reporter_channel(void)
{
    struct channel *channel = current;
    if (channel || platform_clock_ns() < next_try_ns)
        return channel;
    platform_lock();
    if (!current && platform_clock_ns() >= next_try_ns)
        open_channel();
    platform_unlock();
    return current;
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
    generation++;
    platform_set_thread_word(WORD_TID, 0);
    platform_set_thread_word(WORD_RING, 0);
}
