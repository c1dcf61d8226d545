#include "driver/providers.h"

#include <string.h>

#include "base/ascii.h"
#include "base/buffer.h"
#include "base/text.h"
#include "os/file.h"

#define PROFILE_MAX_BYTES (256 << 20)

struct provider_name providers_short_name(const char *provider)
{
    struct provider_name name;
    text_copy(name.text, sizeof name.text, provider);
    char *suffix = strstr(name.text, "ExecutionProvider");
    if (suffix)
        *suffix = '\0';
    return name;
}

struct provider_name providers_append_name(const char *provider)
{
    static const char *const spellings[][2] = {
        {"Xnnpack", "XNNPACK"}, {"Dml", "DML"},       {"WebNN", "WEBNN"},
        {"Azure", "AZURE"},     {"WebGpu", "WebGPU"}, {"NvTensorRTRTX", "NvTensorRtRtx"},
    };
    struct provider_name name = providers_short_name(provider);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(name.text, spellings[i][0]) == 0)
            text_copy(name.text, sizeof name.text, spellings[i][1]);
    return name;
}

int64_t providers_operators(const struct job_providers *placed, const char *provider)
{
    int64_t sum = 0;
    for (size_t i = 0; i < placed->count; i++)
        if (!provider || strcmp(placed->items[i].name, provider) == 0)
            sum += placed->items[i].operators;
    return sum;
}

static void count_provider(struct job_providers *list, const char *text, size_t size)
{
    char name[PROVIDER_NAME_BYTES];
    text_copy_bytes(name, sizeof name, text, size);
    size_t i = 0;
    while (i < list->count && strcmp(list->items[i].name, name) != 0)
        i++;
    if (i == PROVIDERS_MAX)
        return;
    if (i == list->count)
        text_copy(list->items[list->count++].name, sizeof name, name);
    list->items[i].operators++;
}

bool providers_list(const struct ort *ort, struct job_providers *available, struct error *error)
{
    const char *what = "cannot list the providers";
    char **names;
    int count;
    if (!ort_check(ort, ort->GetAvailableProviders(&names, &count), what, error))
        return false;
    for (int i = 0; i < count; i++)
        count_provider(available, names[i], strlen(names[i]));
    return ort_check(ort, ort->ReleaseAvailableProviders(names, count), what, error);
}

const char *providers_resolve(const struct job_providers *available, const char *name,
                              struct error *error)
{
    char choices[PROVIDERS_MAX * (PROVIDER_NAME_BYTES + 2)] = "";
    for (size_t i = 0; i < available->count; i++) {
        const char *full = available->items[i].name;
        struct provider_name brief = providers_short_name(full);
        if (ascii_same_but_for_case(name, full) || ascii_same_but_for_case(name, brief.text))
            return full;
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, "%s%s", i ? ", " : "", brief.text);
    }
    error_set(error, "this ONNX Runtime has no provider '%s', only %s; --ort picks another build",
              name, choices);
    return NULL;
}

bool providers_append(const struct ort *ort, void *options, const char *provider,
                      const struct job_pairs *pairs, struct error *error)
{
    if (strcmp(provider, CPU_PROVIDER) == 0)
        return !pairs->count || error_set(error, "the CPU provider takes no --provider-option");
    const char *keys[JOB_MAX_PAIRS], *values[JOB_MAX_PAIRS];
    for (size_t i = 0; i < pairs->count; i++) {
        keys[i] = pairs->items[i].name;
        values[i] = pairs->items[i].value;
    }
    char what[128];
    snprintf(what, sizeof what, "cannot use %s", provider);
    struct provider_name name = providers_append_name(provider);

    /* These have calls of their own. */
    const struct {
        const char *name;
        void *(*create)(void **);
        void *(*update)(void *, const char **, const char **, size_t);
        void *(*append)(void *, void *);
        void (*release)(void *);
    } own[] = {
        {"CUDA", ort->CreateCUDAProviderOptions, ort->UpdateCUDAProviderOptions,
         ort->SessionOptionsAppendExecutionProvider_CUDA_V2, ort->ReleaseCUDAProviderOptions},
        {"Tensorrt", ort->CreateTensorRTProviderOptions, ort->UpdateTensorRTProviderOptions,
         ort->SessionOptionsAppendExecutionProvider_TensorRT_V2,
         ort->ReleaseTensorRTProviderOptions},
        {"ROCM", ort->CreateROCMProviderOptions, ort->UpdateROCMProviderOptions,
         ort->SessionOptionsAppendExecutionProvider_ROCM, ort->ReleaseROCMProviderOptions},
        {"Dnnl", ort->CreateDnnlProviderOptions, ort->UpdateDnnlProviderOptions,
         ort->SessionOptionsAppendExecutionProvider_Dnnl, ort->ReleaseDnnlProviderOptions},
    };
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (strcmp(name.text, own[i].name) != 0)
            continue;
        void *settings;
        if (!ort_check(ort, own[i].create(&settings), what, error))
            return false;
        bool added =
            ort_check(ort, own[i].update(settings, keys, values, pairs->count), what, error) &&
            ort_check(ort, own[i].append(options, settings), what, error);
        own[i].release(settings);
        return added;
    }
    if (strcmp(name.text, "DML") == 0 &&
        !ort_check(ort, ort->DisableMemPattern(options), what, error))
        return false;
    return ort_check(
        ort,
        ort->SessionOptionsAppendExecutionProvider(options, name.text, keys, values, pairs->count),
        what, error);
}

/* The profile is not always valid JSON, as names in it are not escaped; this key is always plain.
 */
static void count_placements(const char *text, struct job_providers *placed)
{
    static const char key[] = "\"provider\"";
    while ((text = strstr(text, key))) {
        text += sizeof key - 1;
        text += strspn(text, " :");
        size_t size = *text == '"' ? strcspn(text + 1, "\"") : 0;
        if (size)
            count_provider(placed, text + 1, size);
    }
}

bool providers_read_placement(const struct ort *ort, void *session, struct job_providers *placed,
                              struct error *error)
{
    char *path;
    const char *what = "cannot learn which provider ran the model";
    if (!ort_check(ort, ort->SessionEndProfiling(session, ort->allocator, &path), what, error))
        return false;
    /* Without a profile nothing is counted, and the report says that it is not known. */
    FILE *file = os_file_open(path, NULL);
    struct buffer text = {0};
    char piece[16384];
    for (size_t size;
         file && text.size < PROFILE_MAX_BYTES && (size = fread(piece, 1, sizeof piece, file));)
        buffer_add(&text, piece, size);
    buffer_add(&text, "", 1);
    if (!text.failed)
        count_placements((const char *)text.bytes, placed);
    buffer_free(&text);
    if (file)
        fclose(file);
    os_file_remove(path);
    return ort_check(ort, ort->AllocatorFree(ort->allocator, path), what, error);
}
