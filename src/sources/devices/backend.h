/* A way to read one family of devices. It knows nothing of tracks, threads or other backends. */
#pragma once

#include "base/error.h"

#define DEVICES_MAX 32 /* for one backend */
#define DEVICE_ENGINES_MAX 24
#define DEVICE_CLOCKS_MAX 4

enum device_kind {
    DEVICE_GPU,
    DEVICE_NPU,
    DEVICE_CPU,      /* a package's energy meter */
    DEVICE_DRAM,     /* the same for its memory */
    DEVICE_PLATFORM, /* a meter that overlaps others, so it is shown but never added to them */
};

struct device_identity {
    enum device_kind kind;
    /* The same from every backend that sees the device: its PCI address, such as "0000:01:00.0",
     * wherever that can be had. */
    char id[64];
    char other_id[64]; /* a second key that it may be known by, such as its LUID; or "" */
    char name[128];
    int64_t min_period_ns; /* where reading more often would disturb it; or 0 */
};

/* Utilisation is in hundredths of a percent. */
#define UTILIZATION_FULL 10000

enum throttle_reason {
    THROTTLE_POWER = 1 << 0,
    THROTTLE_THERMAL = 1 << 1,
    THROTTLE_CLOCK_SETTING = 1 << 2,
    THROTTLE_OTHER = 1 << 3,
};

/* A backend gives whichever of the two its driver has. */
struct engine_reading {
    char name[32];
    /* A running total that never steps back, divided by the engine's capacity. */
    int64_t busy_ns;
    int64_t utilization;
};

/* Of a whole device, or of the watched processes' share of it. */
struct device_load {
    struct engine_reading engines[DEVICE_ENGINES_MAX];
    size_t engine_count;
    int64_t window_ns; /* what the driver averages `utilization` over; or 0 */
    int64_t memory_used_bytes;
    int64_t shared_memory_used_bytes; /* of the system's RAM, beside its own */
};

struct clock_reading {
    char name[16];
    int64_t hz;
};

/* A backend is handed device_reading_unknown(), and fills in what it can. */
struct device_reading {
    struct device_load whole, own;
    int64_t memory_total_bytes;
    int64_t memory_utilization; /* the share of time that memory is being read or written */
    int64_t temperature_mk;     /* in millikelvin, so that it is never negative */
    int64_t power_uw, power_window_ns;
    /* The driver's raw counter, and the value at which it wraps if that is known. */
    int64_t energy_uj, energy_range_uj;
    struct clock_reading clocks[DEVICE_CLOCKS_MAX];
    size_t clock_count;
    int64_t throttle_reasons; /* a set of enum throttle_reason */
    /* Something that it cannot read and that the user should hear of: static text, or NULL. */
    const char *lack, *lack_fix;
};

struct device_reading device_reading_unknown(void);
/* The engine of this name, which is added with UNKNOWN figures if it is new. NULL past the limit.
 */
struct engine_reading *device_engine(struct device_load *load, const char *name);
/* An UNKNOWN one is left out. */
void device_add_clock(struct device_reading *reading, const char *name, int64_t hz);

enum device_figure {
    DEVICE_FIGURE_UTILIZATION = 1 << 0,
    DEVICE_FIGURE_MEMORY = 1 << 1,
    DEVICE_FIGURE_TEMPERATURE = 1 << 2,
    DEVICE_FIGURE_POWER = 1 << 3,  /* with energy */
    DEVICE_FIGURE_CLOCKS = 1 << 4, /* with the reasons for throttling */
    DEVICE_FIGURES_ALL = (1 << 5) - 1,
};

/* For the backends whose driver gives several figures in one call. */
void device_reading_leave_out(struct device_reading *reading, unsigned figures);

struct device_request {
    unsigned left_out; /* of enum device_figure: these need not be read, and are not kept */
    int64_t now_ns;
    const int32_t *pids; /* the watched processes */
    size_t pid_count;
};

enum device_state {
    DEVICE_READ,
    DEVICE_ASLEEP, /* so it is idle; only what does not wake it was read */
    DEVICE_LOST,   /* it is not read again */
};

struct backend_lack {
    struct error why;
    const char *fix; /* static text, or NULL */
    bool is_absent;  /* there is no such device or driver here, which is no fault */
};

/* All calls for one backend are made on a thread of its own, and may block or hang. */
struct device_backend {
    const char *name; /* as --gpu takes it, such as "nvml" */
    /* It adds the figures that a device lacks, even where an earlier backend has that device. */
    bool supplements;
    /* Lists at least one device, or returns NULL with the reason. */
    void *(*open)(struct device_identity devices[DEVICES_MAX], size_t *count,
                  struct backend_lack *lack);
    /* `index` is the device's place in that list. */
    enum device_state (*read)(void *state, size_t index, const struct device_request *request,
                              struct device_reading *reading);
    void (*close)(void *state);
};

/* This OS's backends, best first. */
const struct device_backend *const *device_backends_of_this_os(size_t *count);
