#include "timeline/column.h"

#include <string.h>

enum predictor {
    PREDICT_CONSTANT, /* every value is the first, and nothing more is stored */
    PREDICT_ZERO,
    PREDICT_PREVIOUS,
    PREDICT_SAME_STEP,
    PREDICTORS,
};

/* The best predictor shows early, so that a long column is not tried out in full. */
#define TRIAL_COUNT 48
#define SCALE_LIMIT (INT64_C(1) << 40)

/* `values[at]` less its prediction, for `at` from 1. */
static inline int64_t residual(const int64_t *values, size_t at, enum predictor predictor)
{
    if (predictor == PREDICT_ZERO)
        return values[at];
    int64_t step = wrapping_subtract(values[at], values[at - 1]);
    if (predictor == PREDICT_PREVIOUS || at == 1)
        return step;
    return wrapping_subtract(step, wrapping_subtract(values[at - 1], values[at - 2]));
}

static int bits_of(int64_t value)
{
    return value ? 68 - __builtin_clzll(zigzag_encode(value)) : 0;
}

static enum predictor best_predictor(const int64_t *values, size_t count)
{
    size_t change = 1;
    while (change < count && values[change] == values[0])
        change++;
    if (change == count)
        return PREDICT_CONSTANT;
    int zero = 0, previous = 0, same_step = 0;
    for (size_t i = change; i < count && i < change + TRIAL_COUNT; i++) {
        zero += bits_of(residual(values, i, PREDICT_ZERO));
        previous += bits_of(residual(values, i, PREDICT_PREVIOUS));
        same_step += bits_of(residual(values, i, PREDICT_SAME_STEP));
    }
    if (zero < previous && zero < same_step)
        return PREDICT_ZERO;
    return same_step < previous ? PREDICT_SAME_STEP : PREDICT_PREVIOUS;
}

/* The greatest common divisor of the residuals: memory moves in pages, and CPU time in ticks. */
static int64_t common_scale(const int64_t *values, size_t count, enum predictor predictor)
{
    uint64_t scale = 0;
    for (size_t i = 1; i < count && scale != 1; i++) {
        int64_t value = residual(values, i, predictor);
        for (uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value; rest;) {
            uint64_t next = scale % rest;
            scale = rest;
            rest = next;
        }
    }
    return scale && scale < SCALE_LIMIT ? (int64_t)scale : 1;
}

void column_write(struct buffer *out, const int64_t *values, size_t count)
{
    uint8_t *start = count ? buffer_reserve(out, (count + 1) * VARINT_MAX_SIZE) : NULL;
    if (!start)
        return;
    uint8_t *at = varint_store(start, zigzag_encode(values[0]));
    enum predictor predictor = best_predictor(values, count);
    int64_t scale = predictor == PREDICT_CONSTANT ? 0 : common_scale(values, count, predictor);
    if (count > 1)
        at = varint_store(at, (uint64_t)scale * PREDICTORS + predictor);
    for (size_t i = 1; predictor != PREDICT_CONSTANT && i < count;) {
        int64_t value = residual(values, i++, predictor);
        at = varint_store(at, zigzag_encode(scale > 1 ? value / scale : value));
        if (value)
            continue;
        size_t first = i;
        while (i < count && residual(values, i, predictor) == 0)
            i++;
        at = varint_store(at, i - first);
    }
    out->size += (size_t)(at - start);
}

/* Noise gives each residual another length, so a branch for each byte would be guessed wrong. */
static inline int64_t read_residual(struct cursor *in)
{
    uint32_t bytes;
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || cursor_left(in) < sizeof bytes)
        return cursor_signed(in);
    if (*in->at < 0x80)
        return zigzag_decode(*in->at++);
    memcpy(&bytes, in->at, sizeof bytes);
    uint32_t last_bytes = ~bytes & 0x80808080;
    if (!last_bytes)
        return cursor_signed(in);
    in->at += (unsigned)__builtin_ctz(last_bytes) / 8 + 1;
    bytes &= last_bytes ^ (last_bytes - 1);
    /* Closes the gaps between groups of 7 bits, and then of 14. */
    bytes = (bytes & 0x007F007F) | (bytes & 0x7F007F00) >> 1;
    return zigzag_decode((bytes & 0x3FFF) | (bytes & 0x3FFF0000) >> 2);
}

/* It is compiled once for each predictor. */
static inline __attribute__((always_inline)) void read_residuals(struct cursor *in, int64_t *values,
                                                                 size_t count, int64_t scale,
                                                                 enum predictor predictor)
{
    struct cursor cursor = *in; /* a copy stays in registers */
    int64_t value = values[0], step = 0;
    for (int64_t *at = values + 1, *end = values + count; at < end;) {
        int64_t stored = read_residual(&cursor);
        step = wrapping_add(predictor == PREDICT_SAME_STEP ? step : 0,
                            wrapping_multiply(stored, scale));
        *at++ = value = wrapping_add(predictor == PREDICT_ZERO ? 0 : value, step);
        if (stored)
            continue;
        uint64_t zeros = cursor_varint(&cursor);
        if (cursor.failed || zeros > (uint64_t)(end - at)) {
            cursor.failed = true;
            zeros = (uint64_t)(end - at);
        }
        while (zeros--)
            *at++ = value = wrapping_add(value, step);
    }
    *in = cursor;
    if (in->failed)
        cursor_fail(in);
}

static void repeat_first(int64_t *values, size_t count)
{
    for (size_t done = 1; done < count; done *= 2)
        memcpy(values + done, values, (done < count - done ? done : count - done) * sizeof *values);
}

void column_read(struct cursor *in, int64_t *values, size_t count)
{
    if (count == 0)
        return;
    values[0] = cursor_signed(in);
    uint64_t coding = count > 1 ? cursor_varint(in) : PREDICT_CONSTANT;
    int64_t scale = (int64_t)(coding / PREDICTORS);
    switch (coding % PREDICTORS) {
    case PREDICT_ZERO:
        read_residuals(in, values, count, scale, PREDICT_ZERO);
        break;
    case PREDICT_PREVIOUS:
        read_residuals(in, values, count, scale, PREDICT_PREVIOUS);
        break;
    case PREDICT_SAME_STEP:
        read_residuals(in, values, count, scale, PREDICT_SAME_STEP);
        break;
    default:
        repeat_first(values, count);
    }
}
