#include "hook/ort_api.h"

#include "hook/ort_wrappers.h"
#include "hook/reporter.h"

const char *const ort_api_side_doors[] = {
    "OrtSessionOptionsAppendExecutionProvider_DML",
    "OrtSessionOptionsAppendExecutionProvider_ACL",
    "OrtSessionOptionsAppendExecutionProvider_ArmNN",
    "OrtSessionOptionsAppendExecutionProvider_Rknpu",
    "OrtSessionOptionsAppendExecutionProvider_VSINPU",
    NULL,
};

/* OrtApiBase */
struct api_base {
    any_function *(*get_api)(uint32_t version);
    const char *(*get_version_string)(void);
};

/*
 * A call through the table does not say which library's table it was. So each runtime gets its own
 * set of entry points, which pass that on to the wrappers.
 */
#define EACH_RUNTIME(X) X(0) X(1) X(2) X(3)
#define RUNTIMES_MAX 4
static struct runtime runtimes[RUNTIMES_MAX];

/* clang-format off */
/* Signatures, with a letter for each argument: pointer, int, size or function. */
#define PARAMETERS_P void *a /* NOLINT(bugprone-macro-parentheses) */
#define PARAMETERS_PI void *a, int b
#define PARAMETERS_PP void *a, void *b
#define PARAMETERS_PPP PARAMETERS_PP, void *c
#define PARAMETERS_PPPP PARAMETERS_PPP, void *d
#define PARAMETERS_PPPPP PARAMETERS_PPPP, void *e
#define PARAMETERS_IPP int a, void *b, void *c
#define PARAMETERS_PPIPP PARAMETERS_PP, int c, void *d, void *e
#define PARAMETERS_IPPP int a, void *b, void *c, void *d
#define PARAMETERS_PPIPPP PARAMETERS_PP, int c, void *d, void *e, void *f
#define PARAMETERS_PPSPP PARAMETERS_PP, size_t c, void *d, void *e
#define PARAMETERS_PPSPPP PARAMETERS_PPSPP, void *f
#define PARAMETERS_PPPS PARAMETERS_PPP, size_t d
#define PARAMETERS_PPPSPPS PARAMETERS_PPPS, void *e, void *f, size_t g
#define PARAMETERS_PPPPS PARAMETERS_PPPP, size_t e
#define PARAMETERS_PPPPSPSP PARAMETERS_PPPPS, void *f, size_t g, void *h
#define PARAMETERS_PPPPSPSPFP PARAMETERS_PPPPSPSP, any_function i, void *j

/* STATUS or VOID(runtime, slot, wrapper, signature, arguments), by what the slot returns */
#define WRAPPED_SLOTS(STATUS, VOID, n) \
    STATUS(n, CreateSession, wrap_create, PPPP, a, b, c, d) \
    STATUS(n, CreateSessionWithPrepackedWeightsContainer, wrap_create_prepacked, PPPPP, \
           a, b, c, d, e) \
    STATUS(n, CreateSessionFromArray, wrap_create_from_array, PPSPP, a, b, c, d, e) \
    STATUS(n, CreateSessionFromArrayWithPrepackedWeightsContainer, \
           wrap_create_from_array_prepacked, PPSPPP, a, b, c, d, e, f) \
    VOID(n, ReleaseSession, wrap_release_session, P, a) \
    STATUS(n, Run, wrap_run, PPPPSPSP, a, b, c, d, e, f, g, h) \
    STATUS(n, RunAsync, wrap_run_async, PPPPSPSPFP, a, b, c, d, e, f, g, h, i, j) \
    STATUS(n, RunWithBinding, wrap_run_with_binding, PPP, a, b, c) \
    STATUS(n, BindInput, wrap_bind_input, PPP, a, b, c) \
    VOID(n, ClearBoundInputs, wrap_forget_bound_inputs, P, a) \
    VOID(n, ReleaseIoBinding, wrap_forget_bound_inputs, P, a) \
    STATUS(n, CreateEnv, wrap_create_plain_env, IPP, a, b, c) \
    STATUS(n, CreateEnvWithCustomLogger, wrap_create_plain_env_with_logger, PPIPP, a, b, c, d, e) \
    VOID(n, ReleaseEnv, wrap_release_env, P, a) \
    STATUS(n, EnableProfiling, wrap_enable_profiling, PP, a, b) \
    STATUS(n, DisableProfiling, wrap_disable_profiling, P, a) \
    STATUS(n, SessionEndProfiling, wrap_end_profiling, PPP, a, b, c) \
    STATUS(n, SessionGetProfilingStartTimeNs, wrap_profiling_start_time, PP, a, b) \
    STATUS(n, CloneSessionOptions, wrap_clone_options, PP, a, b) \
    VOID(n, ReleaseSessionOptions, wrap_release_options, P, a) \
    VOID(n, ReleaseThreadingOptions, wrap_release_options, P, a) \
    STATUS(n, SetSessionExecutionMode, wrap_set_number, PI, a, b) \
    STATUS(n, SetIntraOpNumThreads, wrap_set_number, PI, a, b) \
    STATUS(n, SetInterOpNumThreads, wrap_set_number, PI, a, b) \
    STATUS(n, SetGlobalIntraOpNumThreads, wrap_set_number, PI, a, b) \
    STATUS(n, SetGlobalInterOpNumThreads, wrap_set_number, PI, a, b) \
    STATUS(n, SetGlobalSpinControl, wrap_set_number, PI, a, b) \
    STATUS(n, SessionOptionsSetEpSelectionPolicy, wrap_set_number, PI, a, b) \
    STATUS(n, SessionOptionsSetEpSelectionPolicyDelegate, wrap_set_policy_delegate, PPP, a, b, c) \
    STATUS(n, DisablePerSessionThreads, wrap_disable_session_threads, P, a) \
    STATUS(n, AddSessionConfigEntry, wrap_add_config_entry, PPP, a, b, c) \
    STATUS(n, CreateEnvWithGlobalThreadPools, wrap_create_env, IPPP, a, b, c, d) \
    STATUS(n, CreateEnvWithCustomLoggerAndGlobalThreadPools, wrap_create_env_with_logger, PPIPPP, \
           a, b, c, d, e, f) \
    STATUS(n, CreateEnvWithOptions, wrap_create_env_with_options, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider, wrap_append_by_name, PPPPS, a, b, c, d, e) \
    STATUS(n, SessionOptionsAppendExecutionProvider_V2, wrap_append_devices, PPPSPPS, \
           a, b, c, d, e, f, g) \
    STATUS(n, SessionOptionsAppendExecutionProvider_OpenVINO_V2, wrap_append_with_pairs, PPPS, \
           a, b, c, d) \
    STATUS(n, SessionOptionsAppendExecutionProvider_VitisAI, wrap_append_with_pairs, PPPS, \
           a, b, c, d) \
    STATUS(n, SessionOptionsAppendExecutionProvider_CUDA, wrap_append_with_struct, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_CUDA_V2, wrap_append_with_struct, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_ROCM, wrap_append_with_struct, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_OpenVINO, wrap_append_with_struct, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_TensorRT, wrap_append_with_struct, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_TensorRT_V2, wrap_append_with_struct, PP, \
           a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_MIGraphX, wrap_append_with_struct, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_CANN, wrap_append_with_struct, PP, a, b) \
    STATUS(n, SessionOptionsAppendExecutionProvider_Dnnl, wrap_append_with_struct, PP, a, b)

#define DEFINE_STATUS(n, name, wrapper, signature, ...) \
    static void *name##_##n(PARAMETERS_##signature) \
    { return wrapper(&runtimes[n], ORT_##name, __VA_ARGS__); }
#define DEFINE_VOID(n, name, wrapper, signature, ...) \
    static void name##_##n(PARAMETERS_##signature) \
    { wrapper(&runtimes[n], ORT_##name, __VA_ARGS__); }
#define DEFINE_ENTRY_POINTS(n) WRAPPED_SLOTS(DEFINE_STATUS, DEFINE_VOID, n)
EACH_RUNTIME(DEFINE_ENTRY_POINTS)

#define LIST_ONE(n, name, ...) [ORT_##name] = (any_function)name##_##n,
#define LIST_ENTRY_POINTS(n) {WRAPPED_SLOTS(LIST_ONE, LIST_ONE, n)},
static const any_function entry_points[RUNTIMES_MAX][ORT_SLOT_COUNT] = {
    EACH_RUNTIME(LIST_ENTRY_POINTS)
};

#define LIST_PLACE(name, index, since) {index, since},
static const struct {
    uint16_t index, since;
} places[ORT_SLOT_COUNT] = {ORT_SLOTS(LIST_PLACE)};
/* clang-format on */

static unsigned read_number(const char **text)
{
    unsigned number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (unsigned)(**text - '0');
    return number;
}

/* Release 1.N has version N. Asking the runtime for one that it lacks would print an error. */
static unsigned api_version_of(const char *release)
{
    unsigned major = read_number(&release);
    if (major != 1 || *release++ != '.')
        return major > 1 ? UINT16_MAX : 0;
    return read_number(&release);
}

/* False once its library has been unloaded, even if it is now loaded at the same place again. */
static bool is_in_use(size_t n)
{
    if (!runtimes[n].table)
        return false;
    any_function *run = &runtimes[n].table[places[ORT_Run].index];
    return platform_is_loaded(run) && *run == entry_points[n][ORT_Run];
}

static bool patch_table(size_t n, unsigned api_version)
{
    struct runtime *runtime = &runtimes[n];
    for (size_t slot = 0; slot < ORT_SLOT_COUNT; slot++) {
        if (places[slot].since <= api_version)
            runtime->original[slot] = runtime->table[places[slot].index];
    }
    for (size_t slot = 0; slot < ORT_SLOT_COUNT; slot++) {
        if (runtime->original[slot] && entry_points[n][slot] &&
            !platform_patch(&runtime->table[places[slot].index], (uintptr_t)entry_points[n][slot]))
            return false;
    }
    return true;
}

void ort_api_attach(any_function get_api_base, bool has_side_doors)
{
    const struct api_base *base = ((const struct api_base *(*)(void))get_api_base)();
    const char *release = base ? base->get_version_string() : NULL;
    unsigned api_version = release ? api_version_of(release) : 0;
    any_function *table = api_version ? base->get_api(1) : NULL;
    if (!table) {
        reporter_problem("a library exports OrtGetApiBase, but gives no version that is known");
        return;
    }

    size_t vacant = RUNTIMES_MAX;
    for (size_t n = RUNTIMES_MAX; n-- > 0;) {
        if (!is_in_use(n))
            vacant = n;
        else if (runtimes[n].table == table)
            return;
    }
    if (vacant == RUNTIMES_MAX) {
        reporter_problem("one process holds more than 4 copies of ONNX Runtime");
        return;
    }

    runtimes[vacant] = (struct runtime){
        .table = table,
        .has_side_doors = has_side_doors,
        .global_pool = reporter_new_key(),
        .global_threads = UNKNOWN_THREAD_SETTINGS,
    };
    copy_text(runtimes[vacant].version, VERSION_TEXT_MAX, release);
    reporter_channel();
    if (!patch_table(vacant, api_version))
        reporter_problem("the system did not let the hook write to ONNX Runtime's function table");
}
