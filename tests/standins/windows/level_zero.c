/*
 * A stand-in for ze_loader.dll, compiled against Level Zero's header. The first GPU has the address
 * of the NVML stand-in's first. The second refuses its temperature, and is lost after a while.
 * ZE_STANDIN_DONE is a file that it makes after some readings.
 */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>
#include <zes_api.h>

#include "../same_layout.h"
#include "sources/gpu/windows/level_zero_api.h"

SAME(SYSMAN_SUCCESS, ZE_RESULT_SUCCESS);
SAME(SYSMAN_DEVICE_LOST, ZE_RESULT_ERROR_DEVICE_LOST);
SAME(SYSMAN_NO_PERMISSION, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS);
SAME(SYSMAN_UNINITIALIZED, ZE_RESULT_ERROR_UNINITIALIZED);
SAME(SYSMAN_UNSUPPORTED, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
SAME(SYSMAN_PCI, ZES_STRUCTURE_TYPE_PCI_PROPERTIES);
SAME(SYSMAN_CLOCK, ZES_STRUCTURE_TYPE_FREQ_PROPERTIES);
SAME(SYSMAN_POWER, ZES_STRUCTURE_TYPE_POWER_PROPERTIES);
SAME(SYSMAN_SENSOR, ZES_STRUCTURE_TYPE_TEMP_PROPERTIES);
SAME(SYSMAN_CLOCK_STATE, ZES_STRUCTURE_TYPE_FREQ_STATE);
SAME(SYSMAN_POWER_KIND, ZES_STRUCTURE_TYPE_POWER_EXT_PROPERTIES);
SAME(SYSMAN_POWER_CARD, ZES_POWER_DOMAIN_CARD);
SAME(SYSMAN_POWER_PACKAGE, ZES_POWER_DOMAIN_PACKAGE);
SAME(SYSMAN_SENSOR_HOTTEST, ZES_TEMP_SENSORS_GLOBAL);
SAME(SYSMAN_SENSOR_GPU, ZES_TEMP_SENSORS_GPU);
SAME(SYSMAN_CLOCK_GPU, ZES_FREQ_DOMAIN_GPU);
SAME(SYSMAN_CLOCK_MEMORY, ZES_FREQ_DOMAIN_MEMORY);
SAME(SYSMAN_REASONS_POWER,
     ZES_FREQ_THROTTLE_REASON_FLAG_AVE_PWR_CAP | ZES_FREQ_THROTTLE_REASON_FLAG_BURST_PWR_CAP |
         ZES_FREQ_THROTTLE_REASON_FLAG_CURRENT_LIMIT | ZES_FREQ_THROTTLE_REASON_FLAG_PSU_ALERT);
SAME(SYSMAN_REASON_THERMAL, ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT);
SAME(SYSMAN_REASON_SETTING, ZES_FREQ_THROTTLE_REASON_FLAG_SW_RANGE);
SIZE(sysman_pci, zes_pci_properties_t);
FIELD(sysman_pci, domain, zes_pci_properties_t, address.domain);
FIELD(sysman_pci, bus, zes_pci_properties_t, address.bus);
FIELD(sysman_pci, device, zes_pci_properties_t, address.device);
FIELD(sysman_pci, function, zes_pci_properties_t, address.function);
SIZE(sysman_power, zes_power_properties_t);
FIELD(sysman_power, next, zes_power_properties_t, pNext);
FIELD(sysman_power, is_on_part, zes_power_properties_t, onSubdevice);
SIZE(sysman_power_kind, zes_power_ext_properties_t);
FIELD(sysman_power_kind, kind, zes_power_ext_properties_t, domain);
SIZE(sysman_energy, zes_power_energy_counter_t);
FIELD(sysman_energy, energy_uj, zes_power_energy_counter_t, energy);
SIZE(sysman_part, zes_temp_properties_t);
FIELD(sysman_part, kind, zes_temp_properties_t, type);
FIELD(sysman_part, is_on_part, zes_temp_properties_t, onSubdevice);
SIZE(sysman_part, zes_freq_properties_t);
FIELD(sysman_part, kind, zes_freq_properties_t, type);
FIELD(sysman_part, is_on_part, zes_freq_properties_t, onSubdevice);
SIZE(sysman_clock_state, zes_freq_state_t);
FIELD(sysman_clock_state, actual_mhz, zes_freq_state_t, actual);
FIELD(sysman_clock_state, reasons, zes_freq_state_t, throttleReasons);

/* Every handle points at one of these. Everything has two children. */
struct node {
    int gpu, index, readings;
};

static struct node nodes[2][2] = {{{0, 0, 0}, {0, 1, 0}}, {{1, 0, 0}, {1, 1, 0}}};

static struct node *node_of(void *handle)
{
    return handle;
}

static ze_result_t give(uint32_t *count, void *handles, void *first, void *second)
{
    if (*count == 0 || *count > 2)
        *count = 2;
    for (uint32_t i = 0; handles && i < *count; i++)
        ((void **)handles)[i] = i == 0 ? first : second;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t give_parts(void *device, uint32_t *count, void *handles)
{
    struct node *parts = nodes[node_of(device)->gpu];
    return give(count, handles, &parts[0], &parts[1]);
}

/* Headers older than version 1.5 of the specification lack these three. */
ZE_APIEXPORT ze_result_t ZE_APICALL zesInit(uint32_t flags)
{
    return flags <= 1 ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ENUMERATION;
}

ZE_APIEXPORT ze_result_t ZE_APICALL zesDriverGet(uint32_t *pCount, zes_driver_handle_t *phDrivers)
{
    if (*pCount > 0 && phDrivers)
        phDrivers[0] = (void *)nodes;
    *pCount = 1;
    return ZE_RESULT_SUCCESS;
}

ZE_APIEXPORT ze_result_t ZE_APICALL zesDeviceGet(zes_driver_handle_t hDriver, uint32_t *pCount,
                                                 zes_device_handle_t *phDevices)
{
    (void)hDriver;
    return give(pCount, phDevices, nodes[0], nodes[1]);
}

ze_result_t zesDevicePciGetProperties(zes_device_handle_t hDevice,
                                      zes_pci_properties_t *pProperties)
{
    pProperties->address =
        node_of(hDevice)->gpu ? (zes_pci_address_t){.device = 2} : (zes_pci_address_t){.bus = 1};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumPowerDomains(zes_device_handle_t hDevice, uint32_t *pCount,
                                      zes_pwr_handle_t *phPower)
{
    return give_parts(hDevice, pCount, phPower);
}

ze_result_t zesPowerGetProperties(zes_pwr_handle_t hPower, zes_power_properties_t *pProperties)
{
    zes_power_ext_properties_t *more = pProperties->pNext;
    if (more)
        more->domain = node_of(hPower)->index ? ZES_POWER_DOMAIN_CARD : ZES_POWER_DOMAIN_PACKAGE;
    return ZE_RESULT_SUCCESS;
}

/* The card draws 40 W, and the package 4 W. */
ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t hPower, zes_power_energy_counter_t *pEnergy)
{
    struct node *domain = node_of(hPower);
    const char *path = getenv("ZE_STANDIN_DONE");
    FILE *done = ++domain->readings == 10 && path ? fopen(path, "w") : NULL;
    if (done)
        fclose(done);
    if (domain->gpu == 1 && domain->readings > 6)
        return ZE_RESULT_ERROR_DEVICE_LOST;
    pEnergy->timestamp = GetTickCount64() * 1000;
    pEnergy->energy = pEnergy->timestamp * (domain->index ? 40 : 4);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumTemperatureSensors(zes_device_handle_t hDevice, uint32_t *pCount,
                                            zes_temp_handle_t *phTemperature)
{
    return give_parts(hDevice, pCount, phTemperature);
}

ze_result_t zesTemperatureGetProperties(zes_temp_handle_t hTemperature,
                                        zes_temp_properties_t *pProperties)
{
    pProperties->type =
        node_of(hTemperature)->index ? ZES_TEMP_SENSORS_GPU : ZES_TEMP_SENSORS_MEMORY;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesTemperatureGetState(zes_temp_handle_t hTemperature, double *pTemperature)
{
    *pTemperature = node_of(hTemperature)->index ? 55 : 80;
    return node_of(hTemperature)->gpu ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumFrequencyDomains(zes_device_handle_t hDevice, uint32_t *pCount,
                                          zes_freq_handle_t *phFrequency)
{
    return give_parts(hDevice, pCount, phFrequency);
}

ze_result_t zesFrequencyGetProperties(zes_freq_handle_t hFrequency,
                                      zes_freq_properties_t *pProperties)
{
    pProperties->type = node_of(hFrequency)->index ? ZES_FREQ_DOMAIN_GPU : ZES_FREQ_DOMAIN_MEMORY;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesFrequencyGetState(zes_freq_handle_t hFrequency, zes_freq_state_t *pState)
{
    pState->actual = node_of(hFrequency)->index ? 2100 : -1;
    pState->throttleReasons = ZES_FREQ_THROTTLE_REASON_FLAG_BURST_PWR_CAP;
    return ZE_RESULT_SUCCESS;
}
