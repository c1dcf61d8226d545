/* Notices ONNX Runtime as it is loaded. */
#include "hook/linux/linux.h"
#include "hook/lodging.h"
#include "hook/ort_api.h"
#include "hook/python_module.h"
#include "hook/reporter.h"
#include "hook/trace.h"

/* Lets `inferspy doctor` check that the file belongs to its own build. */
EXPORTED const uint32_t inferspy_channel_version = CHANNEL_VERSION;

static bool is_wanted(void)
{
    return threads_can_watch_forks() && (reporter_is_lodger() || handover_is_invited());
}

static bool has_side_doors(const struct image *image)
{
    for (const char *const *name = ort_api_side_doors; *name; name++) {
        if (image_symbol(image, *name))
            return true;
    }
    return false;
}

static bool inspect(const struct image *image, void *unused)
{
    (void)unused;
    const ElfW(Sym) *api = image_symbol(image, "OrtGetApiBase");
    if (api && is_wanted())
        ort_api_attach((any_function)(image->base + api->st_value), has_side_doors(image));

    /* Python is about to look this symbol up, and so finds the hook's function. */
    ElfW(Sym) *init = image_symbol(image, PYTHON_MODULE_INIT);
    if (init && is_wanted()) {
        any_function own = python_module_wrap_init((any_function)(image->base + init->st_value));
        if (own && !platform_patch(&init->st_value, (uintptr_t)own - image->base))
            reporter_problem("the system did not let the hook write to the Python module");
    }
    if ((api || init) && reporter_is_lodger())
        threads_watch_image(image);
    return false;
}

/*
 * Every library's start-up code calls this profiling hook if anyone defines it: after relocation,
 * before its constructors, and under the loader's lock. Wrapping dlopen instead would change where
 * the loader searches, since that depends on who calls it.
 */
EXPORTED void __gmon_start__(void);
void __gmon_start__(void)
{
    struct image image;
    if (image_containing((uintptr_t)__builtin_return_address(0), &image))
        inspect(&image, NULL);
}

/* AddressSanitizer aborts if a library comes before it, in case that one replaces malloc. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

__attribute__((constructor)) static void start(void)
{
    if (!is_wanted())
        return;
    threads_watch_forks();
    /* For a runtime that is linked in, and lacks the usual start-up code. */
    images_visit(inspect, NULL);
}

EXPORTED lodge_function inferspy_hook_lodge;
bool inferspy_hook_lodge(struct channel *channel, double ns_per_cycle)
{
    (void)ns_per_cycle;
    bool is_first = !reporter_is_lodger();
    if (is_first && (!threads_can_watch_forks() || handover_is_invited()))
        return false;
    reporter_lodge(channel);
    if (is_first) {
        threads_watch_forks();
        images_visit(inspect, NULL);
    }
    return true;
}

/* The Python binding calls it. */
EXPORTED void inferspy_hook_adopt_python(void *module);
void inferspy_hook_adopt_python(void *module)
{
    python_module_adopt(module);
}

void platform_path_text(char *out, size_t capacity, const void *path)
{
    copy_text_end(out, capacity, path);
}
