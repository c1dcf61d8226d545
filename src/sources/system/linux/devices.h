/* Which of the disks and network interfaces that /proc lists are counted. */
#pragma once

#include "sources/system/devices.h"

/* Both take a reading of the file. False if it lists no device that counts. */
bool devices_update_disks(struct devices *devices, const char *diskstats);
bool devices_update_network(struct devices *devices, const char *net_dev);
