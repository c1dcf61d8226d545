#include "hook/channel_writer.h"

#include <string.h>

static void note_ring_used(struct channel *channel, uint32_t index)
{
    uint32_t used = atomic_load_explicit(&channel->rings_used, memory_order_relaxed);
    while (used <= index && !atomic_compare_exchange_weak(&channel->rings_used, &used, index + 1)) {
    }
}

/* Bytes to skip at `head`, since a record never straddles the ring's end. */
static uint32_t padding_before(uint32_t head, uint32_t size)
{
    uint32_t left = CHANNEL_RING_BYTES - head % CHANNEL_RING_BYTES;
    return left < size ? left : 0;
}

static bool has_room(struct channel_ring *ring, uint32_t head, uint32_t size)
{
    uint32_t unread = head - atomic_load_explicit(&ring->tail, memory_order_acquire);
    return (uint64_t)unread + padding_before(head, size) + size <= CHANNEL_RING_BYTES;
}

static bool try_ring(struct channel *channel, uint32_t index, const struct channel_record *record)
{
    struct channel_ring *ring = &channel->rings[index];
    uint32_t size = channel_padded(record->event->size);

    /* Looking first keeps the search through a full channel cheap. */
    if (!has_room(ring, atomic_load_explicit(&ring->head, memory_order_relaxed), size)) {
        if (!atomic_load_explicit(&channel->filling, memory_order_relaxed))
            atomic_store_explicit(&channel->filling, 1, memory_order_relaxed);
        return false;
    }
    /* The program may have written over the ring. No other value counts as taken, and an odd head
     * would put the padding past the ring's end. */
    if (atomic_exchange_explicit(&ring->taken, 1, memory_order_acquire) == 1)
        return false;

    uint32_t head = atomic_load_explicit(&ring->head, memory_order_relaxed) & ~UINT32_C(7);
    bool fits = has_room(ring, head, size);
    if (fits) {
        uint8_t *bytes = channel->bytes[index];
        uint32_t padding = padding_before(head, size);
        if (padding) {
            const struct event filler = {.kind = EVENT_PADDING};
            memcpy(bytes + head % CHANNEL_RING_BYTES, &filler, offsetof(struct event, time_ns));
            head += padding;
        }
        bytes += head % CHANNEL_RING_BYTES;
        memcpy(bytes, record->event, record->fixed_size);
        if (record->text_size)
            memcpy(bytes + record->fixed_size, record->text, record->text_size);
        note_ring_used(channel, index);
        atomic_store_explicit(&ring->head, head + size, memory_order_release);
    }
    atomic_store_explicit(&ring->taken, 0, memory_order_release);
    return fits;
}

bool channel_write(struct channel *channel, uint32_t *ring, enum channel_reach reach,
                   const struct channel_record *record)
{
    if (record->fixed_size + record->text_size > CHANNEL_RECORD_MAX)
        return false;
    record->event->size = (uint16_t)(record->fixed_size + record->text_size);

    if (*ring < REACH_RUN_BEGIN && try_ring(channel, *ring, record))
        return true;
    for (uint32_t index = 0; index < (uint32_t)reach; index++) {
        if (try_ring(channel, index, record)) {
            *ring = index;
            return true;
        }
    }
    return false;
}
