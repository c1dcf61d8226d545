/* Which DRM devices can compute, and what each is called. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/scan.h"
#include "sources/gpu/linux/drm_card.h"
#include "sources/linux/kernel_file.h"

#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes"
/* Each read of xe's fdinfo forces the GPU's engines out of their idle state. */
#define XE_PERIOD_NS (500 * NS_PER_MS)

static const struct driver {
    const char *name, *title, *main_engine;
    enum drm_family family;
} drivers[] = {
    {"amdgpu", "AMD GPU", "gfx", DRM_AMDGPU},     {"i915", "Intel GPU", "render", DRM_I915},
    {"xe", "Intel GPU", "rcs", DRM_XE},           {"panfrost", "Mali GPU", "fragment", DRM_MALI},
    {"panthor", "Mali GPU", "panthor", DRM_MALI}, {"amdxdna", "AMD NPU", "npu", DRM_AMDXDNA},
    {"msm", "Adreno GPU", "gpu", DRM_OTHER},      {"msm_dpu", "Adreno GPU", "gpu", DRM_OTHER},
    {"adreno", "Adreno GPU", "gpu", DRM_OTHER},   {"v3d", "VideoCore GPU", "render", DRM_OTHER},
};

/* These have render nodes, but are other backends' (Tegra's is called "drm") or no hardware. */
static const char *const passed_over[] = {"nvidia", "nv_platform", "drm",
                                          "vgem",   "faux_driver", "RKNPU"};

struct search {
    struct drm_card *cards;
    size_t count;
};

/* Visits the entries whose names are `prefix` and a number, and closes the descriptor. */
static void each_numbered(int descriptor, const char *prefix,
                          void (*visit)(void *context, const char *name), void *context)
{
    DIR *folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (!folder) {
        kernel_file_close(&descriptor);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!text_starts_with(entry->d_name, prefix) || strlen(entry->d_name) >= DRM_NODE_SIZE)
            continue;
        const char *rest = entry->d_name + strlen(prefix);
        if (scan_number(&rest) != UNKNOWN && !*rest)
            visit(context, entry->d_name);
    }
    closedir(folder);
}

/* The rest of the line that begins with `key`, or "". */
static void copy_value(const char *text, const char *key, char *value, size_t capacity)
{
    value[0] = '\0';
    for (const char *line = text; line; line = scan_next_line(line))
        if (text_starts_with(line, key))
            text_copy_bytes(value, capacity, line + strlen(key), strcspn(line + strlen(key), "\n"));
}

static void note_render_node(void *context, const char *name)
{
    struct drm_card *card = context;
    text_copy(card->render_node, sizeof card->render_node, name);
}

/* i915 has one more for each tile, which covers only a part of the card. */
static void note_hwmon(void *context, const char *name)
{
    struct drm_card *card = context;
    char title[64];
    kernel_file_read_once(title, sizeof title, "%s/device/hwmon/%s/name", card->folder, name);
    if (!text_starts_with(title, "i915_gt"))
        text_copy(card->hwmon, sizeof card->hwmon, name);
}

static void note_kfd_node(void *context, int32_t node)
{
    struct drm_card *card = context;
    char text[4096];
    const char *minor = card->render_node + strlen("renderD");
    kernel_file_read_once(text, sizeof text, KFD_NODES "/%d/properties", node);
    if (scan_keyed_number(text, "drm_render_minor") != scan_number(&minor))
        return;
    kernel_file_read_once(text, sizeof text, KFD_NODES "/%d/gpu_id", node);
    const char *id = text;
    card->kfd_gpu_id = scan_number(&id);
}

/* False if it is not this backend's. */
static bool identify(struct drm_card *card)
{
    char uevent[2048], name[32], model[32];
    kernel_file_read_once(uevent, sizeof uevent, "%s/device/uevent", card->folder);
    copy_value(uevent, "DRIVER=", name, sizeof name);
    copy_value(uevent, "PCI_ID=", model, sizeof model);
    copy_value(uevent, "PCI_SLOT_NAME=", card->pci_address, sizeof card->pci_address);
    for (size_t i = 0; i < COUNT_OF(passed_over); i++)
        if (strcmp(name, passed_over[i]) == 0)
            return false;
    struct driver driver = {.title = "GPU", .family = DRM_OTHER};
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strcmp(name, drivers[i].name) == 0)
            driver = drivers[i];
    card->family = driver.family;
    card->main_engine = driver.main_engine;

    struct device_identity *identity = &card->identity;
    identity->kind = driver.family == DRM_AMDXDNA ? DEVICE_NPU : DEVICE_GPU;
    identity->min_period_ns = driver.family == DRM_XE ? XE_PERIOD_NS : 0;
    text_copy(identity->id, sizeof identity->id,
              card->pci_address[0] ? card->pci_address : card->node);
    snprintf(identity->name, sizeof identity->name, "%.20s%s%s (%s)", driver.title,
             model[0] ? " " : "", model, name);
    return name[0] != '\0';
}

static void consider(struct search *search, const char *class, const char *node)
{
    struct drm_card card = {.kfd_gpu_id = UNKNOWN};
    text_copy(card.node, sizeof card.node, node);
    snprintf(card.folder, sizeof card.folder, "/sys/class/%.5s/%s", class, card.node);
    if (search->count == DEVICES_MAX || !identify(&card))
        return;
    each_numbered(kernel_file_open("%s/device/drm", card.folder), "renderD", note_render_node,
                  &card);
    /* A driver that only drives a display has no render node. */
    if (card.family != DRM_AMDXDNA && !card.render_node[0])
        return;
    each_numbered(kernel_file_open("%s/device/hwmon", card.folder), "hwmon", note_hwmon, &card);
    if (card.family == DRM_AMDGPU)
        kernel_folder_each_number(kernel_file_open(KFD_NODES), note_kfd_node, &card);
    search->cards[search->count++] = card;
}

static void consider_gpu(void *context, const char *node)
{
    consider(context, "drm", node);
}

static void consider_npu(void *context, const char *node)
{
    consider(context, "accel", node);
}

static int by_id(const void *a, const void *b)
{
    const struct drm_card *first = a, *second = b;
    return strcmp(first->identity.id, second->identity.id);
}

size_t drm_cards_find(struct drm_card cards[DEVICES_MAX])
{
    struct search search = {.cards = cards};
    each_numbered(kernel_file_open("/sys/class/drm"), "card", consider_gpu, &search);
    each_numbered(kernel_file_open("/sys/class/accel"), "accel", consider_npu, &search);
    qsort(cards, search.count, sizeof *cards, by_id);
    return search.count;
}
