#include "sources/gpu/engine_ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define NS_PER_TICK 100
#define STEP_MAX_TICKS (UINT64_C(1) << 40) /* 30 hours; more is a step back, or no time at all */

struct counter {
    uint64_t key, ticks;
    int64_t round;
};

static struct ledger_engine *find_engine(struct engine_ledger *ledger, int64_t number)
{
    for (size_t i = 0; i < ledger->engine_count; i++)
        if (ledger->engines[i].number == number)
            return &ledger->engines[i];
    return NULL;
}

void engine_ledger_name(struct engine_ledger *ledger, int64_t number, const char *type)
{
    if (find_engine(ledger, number))
        return;
    if (ledger->engine_count == DEVICE_ENGINES_MAX) {
        ledger->has_more_engines = true;
        return;
    }
    struct ledger_engine engine = {.number = number};
    text_copy(engine.name, sizeof engine.name, type);
    bool needs_number = !*type;
    for (size_t i = 0; i < ledger->engine_count; i++)
        needs_number |= strcmp(ledger->engines[i].name, engine.name) == 0;
    if (needs_number) {
        char stem[19];
        text_copy(stem, sizeof stem, *type ? type : "engine");
        snprintf(engine.name, sizeof engine.name, "%s #%u", stem, (unsigned)number);
    }
    ledger->engines[ledger->engine_count++] = engine;
}

void engine_ledger_begin(struct engine_ledger *ledger, int64_t now_ns)
{
    ARRAY(uint64_t) gone = {0};
    const struct counter *counter;
    MAP_FOR_EACH (counter, &ledger->counters) {
        if (counter->round != ledger->round && !ARRAY_PUSH(gone, counter->key))
            break;
    }
    for (size_t i = 0; i < gone.count; i++)
        free(map_remove(&ledger->counters, gone.items[i]));
    free(gone.items);
    ledger->elapsed_ns = ledger->round++ ? max_i64(now_ns - ledger->round_ns, 0) : 0;
    ledger->round_ns = now_ns;
}

void engine_ledger_note(struct engine_ledger *ledger, int64_t pid, int64_t number, int64_t ticks,
                        unsigned totals)
{
    struct ledger_engine *engine = find_engine(ledger, number);
    if (!engine)
        return;
    uint64_t key = (uint64_t)pid << 32 | (uint32_t)number, step = UINT64_MAX;
    struct counter *counter = map_get(&ledger->counters, key);
    if (counter && counter->round == ledger->round)
        return;
    if (counter) {
        step = (uint64_t)ticks - counter->ticks;
    } else {
        counter = malloc(sizeof *counter);
        if (!counter || !map_put(&ledger->counters, key, counter)) {
            free(counter);
            return;
        }
    }
    *counter = (struct counter){key, (uint64_t)ticks, ledger->round};
    /* A new counter, or that of a reused pid, began at 0. If it holds more than could have run
     * since the last round, it is an old one that was not seen before. */
    if (step > STEP_MAX_TICKS)
        step = ticks >= 0 && ticks <= ledger->elapsed_ns / NS_PER_TICK ? (uint64_t)ticks : 0;
    if (totals & LEDGER_WHOLE)
        engine->whole_ns += (int64_t)step * NS_PER_TICK;
    if (totals & LEDGER_OWN)
        engine->own_ns += (int64_t)step * NS_PER_TICK;
}

static void report_engine(struct device_load *load, const char *name, int64_t busy_ns)
{
    struct engine_reading *engine = device_engine(load, name);
    if (engine)
        engine->busy_ns = busy_ns;
}

void engine_ledger_report(const struct engine_ledger *ledger, unsigned totals,
                          struct device_reading *reading)
{
    for (size_t i = 0; i < ledger->engine_count; i++) {
        const struct ledger_engine *engine = &ledger->engines[i];
        if (totals & LEDGER_WHOLE)
            report_engine(&reading->whole, engine->name, engine->whole_ns);
        if (totals & LEDGER_OWN)
            report_engine(&reading->own, engine->name, engine->own_ns);
    }
    if (ledger->has_more_engines)
        reading->lack = "it has more engines than can be followed, so some are left out";
}

void engine_ledger_free(struct engine_ledger *ledger)
{
    struct counter *counter;
    MAP_FOR_EACH (counter, &ledger->counters) {
        free(counter);
    }
    map_free(&ledger->counters);
}
