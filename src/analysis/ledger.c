#include "analysis/ledger.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WAIT_NS (30 * NS_PER_S)
#define CROWDED_WAIT_NS (3 * NS_PER_S)
#define BATCH_NS (10 * NS_PER_S)
#define MOST_WAITING 16384
/* Short beside the time between readings. */
#define LONGEST_MERGED_NS (10 * NS_PER_MS)
#define CLAIMS_SEARCHED 16
#define NEARLY_ALL 0.99

bool ledger_may_use_accelerator(const char *providers)
{
    static const char *const of_cpu[] = {"CPUExecutionProvider", "XnnpackExecutionProvider",
                                         "DnnlExecutionProvider", "ACLExecutionProvider",
                                         "AzureExecutionProvider"};
    if (!*providers)
        return true;
    while (*providers) {
        size_t length = strcspn(providers, ",");
        bool is_cpu = false;
        for (size_t i = 0; i < COUNT_OF(of_cpu); i++)
            is_cpu |= strlen(of_cpu[i]) == length && memcmp(of_cpu[i], providers, length) == 0;
        if (!is_cpu)
            return true;
        providers += length + (providers[length] == ',');
    }
    return false;
}

static bool merge(struct claim *into, const struct claim *claim)
{
    int64_t start_ns = min_i64(into->start_ns, claim->start_ns);
    int64_t end_ns = max_i64(into->end_ns, claim->end_ns);
    /* Tested side by side, the two flags are read as one word, which stalls on their stores. */
    if (into->session != claim->session || into->has_cpu != claim->has_cpu ||
        end_ns - start_ns > LONGEST_MERGED_NS || into->is_reported != claim->is_reported)
        return false;
    into->start_ns = start_ns;
    into->end_ns = end_ns;
    into->runs += claim->runs;
    into->in_flight_ns += claim->in_flight_ns;
    into->cpu_ns += claim->cpu_ns;
    return true;
}

bool ledger_add_run(struct ledger *ledger, const struct range *range, struct session *session,
                    const struct span *span)
{
    bool has_cpu =
        span->attribution < ATTRIBUTION_NONE && span->thread_cpu_ns >= 0 && span->pool_cpu_ns >= 0;
    struct claim claim = {
        .session = session,
        .start_ns = span->start_ns,
        .end_ns = max_i64(span->end_ns, span->start_ns + 1),
        .runs = 1,
        .in_flight_ns = (double)max_i64(span->end_ns - span->start_ns, 1),
        .cpu_ns = has_cpu ? (double)span->thread_cpu_ns + (double)span->pool_cpu_ns : 0,
        .has_cpu = has_cpu,
        .is_reported = span->outcome == OUTCOME_OK && range_holds(range, span->start_ns),
    };
    for (size_t back = 1; back <= CLAIMS_SEARCHED && back <= ledger->claims.count; back++)
        if (merge(&ledger->claims.items[ledger->claims.count - back], &claim))
            return true;
    claim.may_use_accelerator = ledger_may_use_accelerator(session->definition->session.providers);
    if (!ARRAY_PUSH(ledger->claims, claim))
        return false;
    session->references++;
    return true;
}

/* What is to be divided for one interval. */
struct pot {
    double amount; /* NAN if it cannot be divided */
    double claimed, least_divisor;
    const struct session *claimant;
    bool is_of_whole_device, is_estimated;
};

/* One of a device's figures, for the intervals that are due. */
struct division {
    const struct device *device;
    const struct figure *figure;
    bool is_energy;
    struct pot *pots;
    size_t count;
};

static bool was_read(const struct figure *figure)
{
    return figure->measure.known || figure->recent.intervals.count;
}

static struct pot pot_of(const struct ledger *ledger, const struct division *division,
                         const struct interval *interval)
{
    const struct device *device = division->device;
    struct pot pot = {.amount = interval->amount};
    if (!division->is_energy) {
        pot.is_of_whole_device = division->figure == &device->whole.busiest.busy;
        return pot;
    }
    pot.amount *= MICRO;
    if (!device->is_accelerator) {
        pot.least_divisor = tally_during(&ledger->machine_cpu, interval);
        pot.amount = isnan(pot.least_divisor) ? NAN : pot.amount;
        pot.is_estimated = true;
        return pot;
    }
    double own_ns = tally_during(&device->own.busiest.busy.recent, interval);
    double whole_ns = tally_during(&device->whole.busiest.busy.recent, interval);
    pot.is_of_whole_device = isnan(own_ns) || (own_ns > 0 && isnan(whole_ns));
    double share = pot.is_of_whole_device ? 1 : own_ns > 0 ? own_ns / fmax(whole_ns, own_ns) : 0;
    pot.amount *= share;
    pot.is_estimated = division->figure == &device->power || pot.is_of_whole_device ||
                       (share > 0 && share < NEARLY_ALL);
    /* The target may have used it before its share could be read, or not at all. */
    if (isnan(own_ns) && was_read(&device->own.busiest.busy))
        pot.amount = NAN;
    return pot;
}

static bool charge(cost_list *costs, const struct division *division, const struct pot *pot,
                   struct charge part)
{
    struct device_cost *cost = costs_on(costs, division->device);
    if (!cost)
        return false;
    struct charge *sum = division->is_energy ? &cost->joules : &cost->busy_ns;
    sum->amount += part.amount;
    sum->runs += part.runs;
    cost->is_of_whole_device |= pot->is_of_whole_device;
    cost->is_estimated |= division->is_energy && pot->is_estimated;
    return true;
}

/* Every claim is first weighed, and then each is paid. */
static bool visit(const struct division *division, const struct claim *claim, bool pays)
{
    const struct tally *tally = &division->figure->recent;
    bool is_accelerator = division->device->is_accelerator;
    if (!(is_accelerator ? claim->may_use_accelerator : claim->has_cpu) ||
        (pays && !claim->is_reported))
        return true;
    for (size_t i = tally_after(tally, claim->start_ns);
         i < division->count && tally->intervals.items[i].start_ns < claim->end_ns; i++) {
        struct pot *pot = &division->pots[i];
        double inside = overlap_ns(&tally->intervals.items[i], claim->start_ns, claim->end_ns) /
                        (double)(claim->end_ns - claim->start_ns);
        double weight = inside * (is_accelerator ? claim->in_flight_ns : claim->cpu_ns);
        if (!pays) {
            pot->claimed += weight;
            pot->is_estimated |= pot->claimant && pot->claimant != claim->session;
            pot->claimant = claim->session;
        } else if (!isnan(pot->amount)) {
            double share = weight > 0 ? weight / fmax(pot->claimed, pot->least_divisor) : 0;
            struct charge part = {pot->amount * share, inside * claim->runs};
            if (!charge(&claim->session->costs, division, pot, part) ||
                !charge(&claim->session->model->costs, division, pot, part))
                return false;
        }
    }
    return true;
}

static bool divide(const struct ledger *ledger, const struct device *device,
                   const struct figure *figure, int64_t until_ns)
{
    struct division division = {
        .device = device,
        .figure = figure,
        .is_energy = figure == &device->energy || figure == &device->power,
        .count = tally_after(&figure->recent, until_ns),
    };
    if (!division.count || !ledger->claims.count)
        return true;
    division.pots = calloc(division.count, sizeof *division.pots);
    if (!division.pots)
        return false;
    for (size_t i = 0; i < division.count; i++)
        division.pots[i] = pot_of(ledger, &division, &figure->recent.intervals.items[i]);
    bool fine = true;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; fine && i < ledger->claims.count; i++)
            fine = visit(&division, &ledger->claims.items[i], pass == 1);
    free(division.pots);
    return fine;
}

static bool settle_device(const struct ledger *ledger, struct device *device, int64_t until_ns)
{
    struct figure *own = &device->own.busiest.busy, *whole = &device->whole.busiest.busy;
    const char *kind = device->definition->device.kind;
    bool is_added = device->is_accelerator || strcmp(kind, "cpu") == 0 || strcmp(kind, "dram") == 0;
    const struct figure *energy = was_read(&device->energy) ? &device->energy : &device->power;
    if ((is_added && !divide(ledger, device, energy, until_ns)) ||
        (device->is_accelerator && !divide(ledger, device, was_read(own) ? own : whole, until_ns)))
        return false;
    struct figure *const figures[] = {own, whole, &device->energy, &device->power};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        tally_forget(&figures[i]->recent, until_ns);
    return true;
}

static bool settle(struct ledger *ledger, const device_list *devices, struct models *models,
                   int64_t until_ns)
{
    for (size_t i = 0; i < devices->count; i++)
        if (!settle_device(ledger, devices->items[i], until_ns))
            return false;
    /* An interval that is still waiting may have begun this long before. */
    int64_t needed_ns = until_ns - CROWDED_WAIT_NS;
    tally_forget(&ledger->machine_cpu, needed_ns);
    size_t kept = 0;
    for (size_t i = 0; i < ledger->claims.count; i++) {
        struct claim claim = ledger->claims.items[i];
        if (claim.end_ns > needed_ns)
            ledger->claims.items[kept++] = claim;
        else if (!models_release(models, claim.session))
            return false;
    }
    ledger->claims.count = kept;
    return true;
}

static size_t most_waiting(const struct ledger *ledger, const device_list *devices)
{
    size_t most = ledger->claims.count + ledger->machine_cpu.intervals.count;
    for (size_t i = 0; i < devices->count; i++) {
        const struct device *device = devices->items[i];
        size_t count = device->whole.busiest.busy.recent.intervals.count +
                       device->own.busiest.busy.recent.intervals.count +
                       device->energy.recent.intervals.count + device->power.recent.intervals.count;
        most = count > most ? count : most;
    }
    return most;
}

bool ledger_advance(struct ledger *ledger, const device_list *devices, struct models *models,
                    int64_t now_ns)
{
    size_t waiting = most_waiting(ledger, devices);
    if (waiting > (size_t)4 * MOST_WAITING)
        return ledger_finish(ledger, devices, models);
    bool is_crowded = waiting > MOST_WAITING;
    int64_t until_ns = now_ns - (is_crowded ? CROWDED_WAIT_NS : WAIT_NS);
    if (until_ns - ledger->settled_ns < (is_crowded ? NS_PER_S : BATCH_NS))
        return true;
    ledger->settled_ns = until_ns;
    return settle(ledger, devices, models, until_ns);
}

bool ledger_finish(struct ledger *ledger, const device_list *devices, struct models *models)
{
    return settle(ledger, devices, models, INT64_MAX);
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->claims.items);
    free(ledger->machine_cpu.intervals.items);
}
