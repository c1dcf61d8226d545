#include "export/otlp/metrics.h"

#include <string.h>

#include "base/text.h"
#include "export/otlp/request.h"

/* Field numbers and values, from opentelemetry-proto's metrics.proto. */
enum {
    FIELD_NAME = 1,
    FIELD_DESCRIPTION = 2,
    FIELD_UNIT = 3,
    FIELD_GAUGE = 5,
    FIELD_SUM = 7,
    FIELD_HISTOGRAM = 9,
    DATA_POINT = 1,
    DATA_TEMPORALITY = 2,
    DATA_IS_MONOTONIC = 3,
    POINT_START = 2,
    POINT_TIME = 3,
    NUMBER_DOUBLE = 4,
    NUMBER_INT = 6,
    NUMBER_ATTRIBUTE = 7,
    BUCKETS_COUNT = 4,
    BUCKETS_SUM = 5,
    BUCKETS_COUNTS = 6,
    BUCKETS_BOUNDS = 7,
    BUCKETS_ATTRIBUTE = 9,
    TEMPORALITY_DELTA = 1,
    TEMPORALITY_CUMULATIVE = 2,
};

#ifdef _WIN32
#define HANDLES "process.windows.handle.count", "{handle}"
#else
#define HANDLES "process.unix.file_descriptor.count", "{file_descriptor}"
#endif

enum {
    ADDS_UP = 1,  /* a level that is sent as a sum, as an UpDownCounter's is */
    GPU_ONLY = 2, /* other devices keep our own name */
};

struct naming {
    const char *name, *unit;
    unsigned traits;
    const char *direction; /* neighbours that differ only in this are one metric */
    const char *help;      /* NULL for the kind's */
};

/* The totals that OpenTelemetry's semantic conventions have a name for. */
#define DISK_IO(direction) "process.disk.io", "By", 0, direction, "Bytes to and from storage."
#define NAMED(name, unit, traits) name, unit, traits, NULL, NULL
#define NAMED_AS(pair, traits) pair, traits, NULL, NULL
static const struct naming conventions[TOTAL_KINDS] = {
    [TOTAL_PROCESS_CPU] = {NAMED("process.cpu.time", "s", 0)},
    [TOTAL_PROCESS_SWITCHES] = {NAMED("process.context_switches", "{context_switch}", 0)},
    [TOTAL_PROCESS_RSS] = {NAMED("process.memory.usage", "By", ADDS_UP)},
    [TOTAL_PROCESS_VMS] = {NAMED("process.memory.virtual", "By", ADDS_UP)},
    [TOTAL_PROCESS_THREADS] = {NAMED("process.thread.count", "{thread}", ADDS_UP)},
    [TOTAL_PROCESS_HANDLES] = {NAMED_AS(HANDLES, ADDS_UP)},
    [TOTAL_PROCESS_FAULTS] = {NAMED("process.paging.faults", "{fault}", 0)},
    [TOTAL_PROCESS_DISK_READ] = {DISK_IO("read")},
    [TOTAL_PROCESS_DISK_WRITE] = {DISK_IO("write")},
    [TOTAL_DEVICE_UTILIZATION] = {NAMED("hw.gpu.utilization", "1", GPU_ONLY)},
    [TOTAL_DEVICE_MEMORY_USED] = {NAMED("hw.gpu.memory.usage", "By", ADDS_UP | GPU_ONLY)},
    [TOTAL_DEVICE_MEMORY_LIMIT] = {NAMED("hw.gpu.memory.limit", "By", ADDS_UP | GPU_ONLY)},
    [TOTAL_DEVICE_TEMPERATURE] = {NAMED("hw.temperature", "Cel", 0)},
    [TOTAL_DEVICE_POWER] = {NAMED("hw.power", "W", 0)},
    [TOTAL_DEVICE_ENERGY] = {NAMED("hw.energy", "J", 0)},
    [TOTAL_MACHINE_CPUS] = {NAMED("system.cpu.logical.count", "{cpu}", ADDS_UP)},
    [TOTAL_MACHINE_MEMORY_LIMIT] = {NAMED("system.memory.limit", "By", ADDS_UP)},
};

struct metric_writer {
    struct buffer *out;
    const struct totals_snapshot *now, *since;
    size_t points;
    /* The metric that is open, if `name` is not "". */
    char name[96];
    size_t metric, data;
};

/* inferspy_inference_duration_seconds becomes inferspy.inference.duration: the unit and the type
 * travel beside the name. */
static void derive_name(char *out, size_t capacity, const char *prometheus_name)
{
    static const char *const suffixes[] = {"_total", "_seconds", "_bytes", "_joules",
                                           "_watts", "_celsius", "_hertz", "_ratio"};
    size_t length = text_copy(out, capacity, prometheus_name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t cut = strlen(suffixes[i]);
        if (length > cut && strcmp(out + length - cut, suffixes[i]) == 0)
            out[length -= cut] = '\0';
    }
    for (int dots = 0; dots < 2 && (out = strchr(out, '_')); dots++)
        *out = '.';
}

static bool has_convention(const struct total *total)
{
    const struct naming *naming = &conventions[total->kind];
    const char *device = total->labels[LABEL_DEVICE_KIND];
    return naming->name && (!(naming->traits & GPU_ONLY) || (device && strcmp(device, "gpu") == 0));
}

static bool is_same_series(const struct total *a, const struct total *b)
{
    if (a->kind != b->kind || a->since_wall_ns != b->since_wall_ns)
        return false;
    for (int i = 0; i < TOTAL_LABELS; i++) {
        const char *left = a->labels[i], *right = b->labels[i];
        if (left && right ? strcmp(left, right) != 0 : left != right)
            return false;
    }
    return true;
}

/* NULL where the point counts from its series' start. */
static const struct total *find_baseline(const struct metric_writer *writer,
                                         const struct total *total)
{
    if (!writer->since || total_describe(total->kind)->type == TYPE_GAUGE)
        return NULL;
    for (size_t i = 0; i < writer->since->count; i++)
        if (is_same_series(&writer->since->items[i], total))
            return &writer->since->items[i];
    return NULL;
}

static void close_metric(struct metric_writer *writer)
{
    if (!*writer->name)
        return;
    protobuf_end(writer->out, writer->data);
    protobuf_end(writer->out, writer->metric);
}

static void open_metric(struct metric_writer *writer, const struct naming *naming,
                        const struct total_description *description)
{
    if (strcmp(writer->name, naming->name) == 0)
        return;
    close_metric(writer);
    struct buffer *out = writer->out;
    text_copy(writer->name, sizeof writer->name, naming->name);
    writer->metric = protobuf_begin(out, OTLP_ITEM);
    protobuf_text(out, FIELD_NAME, naming->name);
    protobuf_text(out, FIELD_DESCRIPTION, naming->help ? naming->help : description->help);
    protobuf_text(out, FIELD_UNIT, naming->unit);
    enum total_type type = description->type;
    if (type == TYPE_GAUGE && !(naming->traits & ADDS_UP)) {
        writer->data = protobuf_begin(out, FIELD_GAUGE);
        return;
    }
    writer->data = protobuf_begin(out, type == TYPE_HISTOGRAM ? FIELD_HISTOGRAM : FIELD_SUM);
    bool is_delta = writer->since && type != TYPE_GAUGE;
    protobuf_unsigned(out, DATA_TEMPORALITY, is_delta ? TEMPORALITY_DELTA : TEMPORALITY_CUMULATIVE);
    if (type == TYPE_COUNTER)
        protobuf_unsigned(out, DATA_IS_MONOTONIC, true);
}

static void add_packed(struct buffer *out, uint64_t bits)
{
    uint8_t bytes[sizeof bits];
    little_endian_store(bytes, bits, sizeof bytes);
    buffer_add(out, bytes, sizeof bytes);
}

static void add_buckets(struct buffer *out, const struct total_histogram *now,
                        const struct total *baseline)
{
    static const struct total_histogram empty;
    const struct total_histogram *before = baseline ? baseline->histogram : &empty;
    protobuf_fixed64(out, BUCKETS_COUNT, now->count - before->count);
    size_t list = protobuf_begin(out, BUCKETS_COUNTS);
    for (size_t i = 0; i < COUNT_OF(now->buckets); i++)
        add_packed(out, now->buckets[i] - before->buckets[i]);
    protobuf_end(out, list);
    list = protobuf_begin(out, BUCKETS_BOUNDS);
    for (size_t i = 0; i < TOTALS_BOUNDS; i++) {
        double seconds = (double)totals_bounds_ns[i] / NS_PER_S;
        uint64_t bits;
        memcpy(&bits, &seconds, sizeof bits);
        add_packed(out, bits);
    }
    protobuf_end(out, list);
}

/* A metric's points are all of one type, so the unit decides and not the value. */
static bool is_whole(const char *unit)
{
    return strcmp(unit, "By") == 0 || (*unit == '{' && strcmp(unit, "{cpu}") != 0);
}

static void add_point(struct metric_writer *writer, const struct total *total,
                      const struct naming *naming)
{
    struct buffer *out = writer->out;
    const struct total *baseline = find_baseline(writer, total);
    double value = total->value - (baseline ? baseline->value : 0);
    int64_t start_ns = baseline ? writer->since->wall_ns : total->since_wall_ns;
    size_t point = protobuf_begin(out, DATA_POINT);
    /* The wall clock may have been set back. */
    protobuf_fixed64(out, POINT_START, (uint64_t)min_i64(start_ns, writer->now->wall_ns));
    protobuf_fixed64(out, POINT_TIME, (uint64_t)writer->now->wall_ns);
    uint32_t attribute = total->histogram ? BUCKETS_ATTRIBUTE : NUMBER_ATTRIBUTE;
    otlp_label_attributes(out, attribute, total->labels);
    otlp_text_attribute(out, attribute, "disk.io.direction", naming->direction);
    if (total->histogram) {
        protobuf_double(out, BUCKETS_SUM, value);
        add_buckets(out, total->histogram, baseline);
    } else if (is_whole(naming->unit) && value >= 0 && value < 0x1p63) {
        protobuf_fixed64(out, NUMBER_INT, (uint64_t)value);
    } else {
        protobuf_double(out, NUMBER_DOUBLE, value);
    }
    protobuf_end(out, point);
    writer->points++;
}

static void add_total(struct metric_writer *writer, const struct total *total)
{
    const struct total_description *description = total_describe(total->kind);
    struct naming naming = conventions[total->kind];
    char name[sizeof writer->name];
    if (!has_convention(total)) {
        derive_name(name, sizeof name, description->name);
        naming = (struct naming){.name = name, .unit = description->unit};
    }
    open_metric(writer, &naming, description);
    add_point(writer, total, &naming);
}

size_t otlp_metrics_add(struct buffer *out, const struct totals_snapshot *now,
                        const struct totals_snapshot *since)
{
    struct metric_writer writer = {.out = out, .now = now, .since = since};
    /* In two passes, since a kind can have both names, and each name must come once. */
    for (int is_conventional = 0; is_conventional < 2; is_conventional++)
        for (size_t i = 0; i < now->count; i++)
            if (has_convention(&now->items[i]) == is_conventional)
                add_total(&writer, &now->items[i]);
    close_metric(&writer);
    return writer.points;
}
