#include "sources/gpu/linux/drm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/scan.h"
#include "sources/gpu/linux/drm_descriptors.h"
#include "sources/gpu/linux/drm_ledger.h"
#include "sources/linux/kernel_file.h"

struct share {
    struct drm_ledger ledger;
    bool had_clients;
    bool is_uncounted; /* it has clients, and the driver tells no engine time for any */
    bool uses_rocm;    /* now or earlier, so the totals miss work for good */
    int64_t rocm_memory_bytes;
};

struct drm {
    struct drm_card cards[DEVICES_MAX];
    struct share shares[DEVICES_MAX];
    struct drm_descriptors descriptors;
};

static void *drm_open(struct device_identity devices[DEVICES_MAX], size_t *count,
                      struct backend_lack *lack)
{
    struct drm *drm = calloc(1, sizeof *drm);
    if (!drm) {
        error_no_memory(&lack->why);
        return NULL;
    }
    *count = drm_cards_find(drm->cards);
    if (*count == 0) {
        free(drm);
        lack->is_absent = true;
        error_set(&lack->why, "there is no AMD, Intel or other DRM device that can compute");
        return NULL;
    }
    for (size_t i = 0; i < *count; i++) {
        devices[i] = drm->cards[i].identity;
        struct share *share = &drm->shares[i];
        share->rocm_memory_bytes = UNKNOWN;
        if (drm->cards[i].main_engine)
            drm_ledger_expect(&share->ledger, drm->cards[i].main_engine);
        if (drm->cards[i].family == DRM_AMDGPU) {
            share->ledger.omits_idle_engines = true;
            share->ledger.has_device_memory = share->ledger.has_system_memory = true;
            drm_ledger_expect(&share->ledger, "compute");
        }
    }
    return drm;
}

static bool is_on_card(const struct drm_descriptor *descriptor, const struct drm_card *card)
{
    return strcmp(descriptor->node, card->node) == 0 ||
           (card->render_node[0] && strcmp(descriptor->node, card->render_node) == 0);
}

static void read_clients(const struct drm_descriptors *descriptors, const struct drm_card *card,
                         const struct device_request *request, struct share *share)
{
    bool has_clients = false, has_counts = false;
    for (size_t i = 0; i < descriptors->found.count; i++) {
        const struct drm_descriptor *descriptor = &descriptors->found.items[i];
        char text[8192];
        if (!is_on_card(descriptor, card) || !drm_descriptor_is_current(descriptor, request) ||
            kernel_file_read_once(text, sizeof text, "/proc/%d/fdinfo/%d", descriptor->pid,
                                  descriptor->number) <= 0)
            continue;
        struct drm_fdinfo info;
        bool is_standard = drm_fdinfo_parse(text, &info);
        /* A container may give a node another's name. */
        if (info.pdev[0] && strcmp(info.pdev, card->pci_address) != 0)
            continue;
        has_clients = true;
        if (is_standard && drm_ledger_add(&share->ledger, &info, request->now_ns))
            has_counts |= info.engine_count > 0 || share->ledger.omits_idle_engines;
    }
    drm_ledger_end_round(&share->ledger);
    share->had_clients |= has_clients;
    if (has_clients)
        share->is_uncounted = !has_counts;
}

/* ROCm submits its work through /dev/kfd, where fdinfo does not see it. */
static void read_rocm(const struct drm_descriptors *descriptors, const struct drm_card *card,
                      struct share *share)
{
    share->rocm_memory_bytes = UNKNOWN;
    int32_t counted_pid = 0;
    for (size_t i = 0; i < descriptors->found.count; i++) {
        const struct drm_descriptor *descriptor = &descriptors->found.items[i];
        if (strcmp(descriptor->node, "kfd") != 0 || descriptor->pid == counted_pid)
            continue;
        counted_pid = descriptor->pid;
        share->uses_rocm = true;
        char text[32];
        kernel_file_read_once(text, sizeof text, "/sys/class/kfd/kfd/proc/%d/vram_%" PRId64,
                              descriptor->pid, card->kfd_gpu_id);
        const char *bytes = text;
        share->rocm_memory_bytes = drm_add_known(share->rocm_memory_bytes, scan_number(&bytes));
    }
}

static void report_share(const struct drm_card *card, const struct share *share,
                         struct device_reading *reading)
{
    struct device_load *own = &reading->own;
    drm_ledger_report(&share->ledger, own);
    /* Some kernels show ROCm's buffers in fdinfo too, so a sum could count them twice. */
    own->memory_used_bytes = max_i64(own->memory_used_bytes, share->rocm_memory_bytes);
    if (share->uses_rocm) {
        reading->lack = "the driver does not count ROCm's work by process, so busy time is the "
                        "whole device's";
    } else if (card->family == DRM_MALI &&
               (share->is_uncounted || drm_card_number(card, "device/profiling") == 0)) {
        reading->lack = "the Mali driver counts no busy time while its profiling is off";
        reading->lack_fix = "as root, write 1 (panfrost) or 3 (panthor) to "
                            "/sys/class/drm/cardN/device/profiling";
    } else if (share->is_uncounted) {
        reading->lack = "the driver does not count busy time by process";
        reading->lack_fix = "a newer kernel may count it";
    } else if (share->had_clients || card->kfd_gpu_id == UNKNOWN) {
        return;
    }
    /* Also for a target that may yet start ROCm: zeros from before would pass for its share. */
    own->engine_count = 0;
}

static enum device_state drm_read(void *state, size_t index, const struct device_request *request,
                                  struct device_reading *reading)
{
    struct drm *drm = state;
    const struct drm_card *card = &drm->cards[index];
    struct share *share = &drm->shares[index];
    enum device_state device_state = drm_card_read(card, reading);
    if (device_state == DEVICE_LOST || request->pid_count == 0)
        return device_state;

    drm_descriptors_refresh(&drm->descriptors, request);
    if (device_state == DEVICE_ASLEEP)
        drm_ledger_sleep(&share->ledger);
    else
        read_clients(&drm->descriptors, card, request, share);
    if (card->family == DRM_AMDGPU)
        read_rocm(&drm->descriptors, card, share);

    if (drm->descriptors.hidden_count < request->pid_count)
        report_share(card, share, reading);
    if (drm->descriptors.hidden_count > 0) {
        reading->lack = "a watched process's descriptors cannot be listed, so its share is missing";
        reading->lack_fix = "run inferspy as that process's user, or as root";
    }
    return device_state;
}

static void drm_close(void *state)
{
    struct drm *drm = state;
    if (!drm)
        return;
    for (size_t i = 0; i < DEVICES_MAX; i++)
        free(drm->shares[i].ledger.clients.items);
    free(drm->descriptors.found.items);
    free(drm);
}

const struct device_backend drm_backend = {
    .name = "drm", .open = drm_open, .read = drm_read, .close = drm_close};
