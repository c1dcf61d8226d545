/* The part of Sysman's interface that is used. tests/standins/windows/level_zero.c holds it to
 * the real header. */
#pragma once

#include <stdint.h>

enum {
    SYSMAN_SUCCESS = 0,
    SYSMAN_DEVICE_LOST = 0x70000001,
    SYSMAN_NO_PERMISSION = 0x70010000,
    SYSMAN_UNINITIALIZED = 0x78000001,
    SYSMAN_UNSUPPORTED = 0x78000003,
};

/* The tag that each structure starts with. */
enum {
    SYSMAN_PCI = 0x2,
    SYSMAN_CLOCK = 0x9,
    SYSMAN_POWER = 0xd,
    SYSMAN_SENSOR = 0x14,
    SYSMAN_CLOCK_STATE = 0x1b,
    SYSMAN_POWER_KIND = 0x28,
};

enum {
    SYSMAN_POWER_CARD = 1,
    SYSMAN_POWER_PACKAGE = 2
};
enum {
    SYSMAN_SENSOR_HOTTEST = 0,
    SYSMAN_SENSOR_GPU = 1
};
enum {
    SYSMAN_CLOCK_GPU = 0,
    SYSMAN_CLOCK_MEMORY = 1
};
enum {
    SYSMAN_REASONS_POWER = 0x17,
    SYSMAN_REASON_THERMAL = 0x8,
    SYSMAN_REASON_SETTING = 0x20
};

struct sysman_pci {
    int tag;
    void *next;
    uint32_t domain, bus, device, function;
    int64_t unused[3];
};

struct sysman_power {
    int tag;
    void *next;
    uint8_t is_on_part;
    uint32_t unused[5];
};

struct sysman_power_kind {
    int tag;
    void *next;
    int kind;
    void *default_limit;
};

struct sysman_energy {
    uint64_t energy_uj, time_us;
};

/* A sensor's properties and a clock's have this one shape. */
struct sysman_part {
    int tag;
    void *next;
    int kind;
    uint8_t is_on_part;
    uint32_t unused[6];
};

struct sysman_clock_state {
    int tag;
    const void *next;
    double unused[4], actual_mhz;
    uint32_t reasons;
};
