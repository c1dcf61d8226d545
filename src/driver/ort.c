#include "driver/ort.h"

#include <string.h>

#include "base/text.h"
#include "base/utf16.h"
#include "formats/scan.h"
#include "os/library.h"
#include "os/machine.h"

#define LOG_ERRORS 3
#define LOG_FATAL 4

/* OrtApiBase */
struct ort_entry {
    const os_function *(*get_api)(uint32_t version);
    const char *(*get_version)(void);
};

static struct os_library *load_from_system(struct error *error)
{
    struct os_library *library =
        os_library_load(os_is_windows() ? "onnxruntime.dll" : "libonnxruntime.so.1", NULL);
    if (!library && !os_is_windows())
        library = os_library_load("libonnxruntime.so", NULL);
    if (!library)
        error_set(error, "found no ONNX Runtime library beside inferspy, in the active Python, in "
                         "node_modules or on the system: `pip install onnxruntime`, or name one "
                         "with --ort");
    return library;
}

/* Asking for a table that it lacks would make the runtime print an error of its own. */
static bool is_new_enough(const char *version)
{
    int64_t major = scan_number(&version);
    return major > 1 ||
           (major == 1 && *version++ == '.' && scan_number(&version) >= ORT_CALLS_VERSION);
}

bool ort_load(struct ort *ort, const char *path, bool is_quiet, struct error *error)
{
    struct os_library *library =
        *path ? os_library_load_file(path, error) : load_from_system(error);
    if (!library)
        return false;
    const char *name = *path ? path : "the system's library";
    os_function enter = os_library_function(library, "OrtGetApiBase");
    if (!enter)
        return error_set(error, "%s is not ONNX Runtime: it has no OrtGetApiBase", name);
    const struct ort_entry *entry = ((const struct ort_entry *(*)(void))enter)();
    ort->version = entry->get_version();
    const os_function *table =
        is_new_enough(ort->version) ? entry->get_api(ORT_CALLS_VERSION) : NULL;
    if (!table)
        return error_set(error, "%s is ONNX Runtime %s, and bench needs 1.%d or later: use --ort",
                         name, ort->version, ORT_CALLS_VERSION);
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define X(call, index, result, ...) ort->call = (result(*)(__VA_ARGS__))table[index];
    ORT_CALLS(X)
#undef X
    const char *what = "cannot start ONNX Runtime";
    int level = is_quiet ? LOG_FATAL : LOG_ERRORS;
    return ort_check(ort, ort->CreateEnv(level, "inferspy", &ort->environment), what, error) &&
           ort_check(ort, ort->GetAllocatorWithDefaultOptions(&ort->allocator), what, error);
}

bool ort_check(const struct ort *ort, void *status, const char *what, struct error *error)
{
    if (!status)
        return true;
    char message[900];
    size_t length = text_copy(message, sizeof message, ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    for (char *at = message; (at = strchr(at, '\n'));)
        *at = ' ';
    while (length && message[length - 1] == ' ')
        message[--length] = '\0';
    return error_set(error, "%s: %s", what, message);
}

const void *ort_path_of(struct ort_path *out, const char *path)
{
    if (!os_is_windows())
        return path;
    utf16_from_text(out->wide, COUNT_OF(out->wide), path);
    return out->wide;
}
