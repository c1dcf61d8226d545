/* Sessions and runs that come through the C interface. */
#include <stdlib.h>

#include "hook/objects.h"
#include "hook/ort_wrappers.h"

#define HOST "c-api"

static struct object_table bindings;

bool runtime_succeeded(struct runtime *runtime, void *status)
{
    if (status)
        ORIGINAL(runtime, ORT_ReleaseStatus, void, void *)(status);
    return !status;
}

static const char *error_of(struct runtime *runtime, void *status)
{
    return status ? ORIGINAL(runtime, ORT_GetErrorMessage, const char *, void *)(status) : NULL;
}

static void name_by_graph(struct runtime *runtime, void *object, struct traced_session *session)
{
    void *allocator = NULL, *metadata = NULL;
    char *name = NULL;
    if (!runtime->original[ORT_ReleaseModelMetadata] ||
        !runtime_succeeded(runtime, ORIGINAL(runtime, ORT_GetAllocatorWithDefaultOptions, void *,
                                             void **)(&allocator)) ||
        !runtime_succeeded(runtime, ORIGINAL(runtime, ORT_SessionGetModelMetadata, void *, void *,
                                             void **)(object, &metadata)))
        return;
    if (runtime_succeeded(runtime, ORIGINAL(runtime, ORT_ModelMetadataGetGraphName, void *, void *,
                                            void *, char **)(metadata, allocator, &name))) {
        session_name_by_graph(session, name);
        runtime_succeeded(
            runtime, ORIGINAL(runtime, ORT_AllocatorFree, void *, void *, void *)(allocator, name));
    }
    ORIGINAL(runtime, ORT_ReleaseModelMetadata, void, void *)(metadata);
}

struct creation {
    struct runtime *runtime;
    struct traced_session *session; /* NULL when out of memory */
    uint64_t outer_pool;
    struct lent_options lent;
};

static struct creation begin_creation(struct runtime *runtime, void *options, const void *path,
                                      const void *bytes, size_t size)
{
    struct traced_session *session = session_new(HOST, runtime->version);
    if (session) {
        if (path)
            platform_path_text(session->path, sizeof session->path, path);
        else
            session_name_by_bytes(session, bytes, size);
        options_describe(runtime, options, session);
    }
    struct lent_options lent = {.options = options};
    profiling_lend_options(runtime, session, &lent);
    if (session)
        session_begin(session);
    return (struct creation){runtime, session, pool_enter_own(session), lent};
}

static void *end_creation(const struct creation *creation, void *status, void **out)
{
    int64_t end_ns = platform_clock_ns();
    pool_enter(creation->outer_pool);
    profiling_return_options(creation->runtime, &creation->lent);
    struct traced_session *session = creation->session;
    if (!session)
        return status;
    if (!status && !session->path[0])
        name_by_graph(creation->runtime, *out, session);
    session_ready(session, end_ns, error_of(creation->runtime, status));
    if (status)
        free(session);
    else if (session_keep(session, *out))
        profiling_start(creation->runtime, session, *out);
    return status;
}

void *wrap_create(VIA, void *env, void *path, void *options, void *out)
{
    struct creation creation = begin_creation(runtime, options, path, NULL, 0);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *,
                            void *)(env, path, creation.lent.options, out);
    return end_creation(&creation, status, out);
}

void *wrap_create_prepacked(VIA, void *env, void *path, void *options, void *weights, void *out)
{
    struct creation creation = begin_creation(runtime, options, path, NULL, 0);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *, void *,
                            void *)(env, path, creation.lent.options, weights, out);
    return end_creation(&creation, status, out);
}

void *wrap_create_from_array(VIA, void *env, void *bytes, size_t size, void *options, void *out)
{
    struct creation creation = begin_creation(runtime, options, NULL, bytes, size);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, size_t, void *,
                            void *)(env, bytes, size, creation.lent.options, out);
    return end_creation(&creation, status, out);
}

void *wrap_create_from_array_prepacked(VIA, void *env, void *bytes, size_t size, void *options,
                                       void *weights, void *out)
{
    struct creation creation = begin_creation(runtime, options, NULL, bytes, size);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, size_t, void *, void *,
                            void *)(env, bytes, size, creation.lent.options, weights, out);
    return end_creation(&creation, status, out);
}

void wrap_release_session(VIA, void *object)
{
    struct traced_session *session = session_take(object);
    profiling_releasing(session);
    int64_t start_ns = session_releasing(session);
    ORIGINAL(runtime, slot, void, void *)(object);
    session_released(session, start_ns);
}

/* A session that was made some other way, as by the model editor, is met at its first run. */
static struct traced_session *session_of(struct runtime *runtime, void *object)
{
    struct traced_session *session = session_find(object);
    if (session || !object)
        return session;
    session = session_new(HOST, runtime->version);
    if (!session)
        return NULL;
    name_by_graph(runtime, object, session);
    return session_adopt(session, object);
}

static void read_shape_in_place(struct runtime *runtime, void *value, struct shape *shape)
{
    int type = 0;
    const int64_t *sizes = NULL;
    size_t rank = 0;
    if (!runtime_succeeded(runtime, ORIGINAL(runtime, ORT_GetTensorElementTypeAndShapeDataReference,
                                             void *, void *, int *, const int64_t **,
                                             size_t *)(value, &type, &sizes, &rank)))
        return;
    shape->rank = (int64_t)rank;
    for (size_t i = 0; i < rank && i < SHAPE_RANK_MAX; i++)
        shape->sizes[i] = sizes[i];
}

static void read_shape_from_copy(struct runtime *runtime, void *value, struct shape *shape)
{
    void *info = NULL;
    size_t rank = 0;
    if (!runtime_succeeded(runtime, ORIGINAL(runtime, ORT_GetTensorTypeAndShape, void *, void *,
                                             void **)(value, &info)))
        return;
    if (runtime_succeeded(runtime, ORIGINAL(runtime, ORT_GetDimensionsCount, void *, void *,
                                            size_t *)(info, &rank)) &&
        runtime_succeeded(runtime,
                          ORIGINAL(runtime, ORT_GetDimensions, void *, void *, int64_t *, size_t)(
                              info, shape->sizes, rank < SHAPE_RANK_MAX ? rank : SHAPE_RANK_MAX)))
        shape->rank = (int64_t)rank;
    ORIGINAL(runtime, ORT_ReleaseTensorTypeAndShapeInfo, void, void *)(info);
}

static void read_shape(struct runtime *runtime, void *value, struct shape *shape)
{
    shape->rank = UNKNOWN;
    /* Asked for the shape of anything else, the runtime would throw and catch an exception. */
    int is_tensor = 0;
    if (!value ||
        !runtime_succeeded(
            runtime, ORIGINAL(runtime, ORT_IsTensor, void *, void *, int *)(value, &is_tensor)) ||
        !is_tensor)
        return;
    if (runtime->original[ORT_GetTensorElementTypeAndShapeDataReference])
        read_shape_in_place(runtime, value, shape);
    else
        read_shape_from_copy(runtime, value, shape);
}

static uint64_t begin_run(struct runtime *runtime, void *object, enum event_call call,
                          const char *const *names, void *const *inputs, size_t count)
{
    struct shapes shapes;
    shapes_clear(&shapes);
    for (size_t i = 0; names && inputs && i < count; i++) {
        struct shape shape;
        read_shape(runtime, inputs[i], &shape);
        if (!shapes_add(&shapes, names[i] ? names[i] : "", &shape))
            break;
    }
    struct traced_session *session = session_of(runtime, object);
    profile_enter(session, call != EVENT_CALL_ASYNC);
    return run_begin(session, call, &shapes);
}

static void end_run(struct runtime *runtime, void *object, uint64_t key, enum event_call call,
                    void *status)
{
    run_end(key, call, error_of(runtime, status));
    if (profile_is_wanted())
        profile_leave(session_find(object));
}

void *wrap_run(VIA, void *object, void *options, void *names, void *inputs, size_t count,
               void *output_names, size_t output_count, void *outputs)
{
    uint64_t key = begin_run(runtime, object, EVENT_CALL_SYNC, names, inputs, count);
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *, void *, size_t, void *,
                            size_t, void *)(object, options, names, inputs, count, output_names,
                                            output_count, outputs);
    end_run(runtime, object, key, EVENT_CALL_SYNC, status);
    return status;
}

typedef void async_callback(void *user_data, void **outputs, size_t count, void *status);

struct async_run {
    struct runtime *runtime;
    void *object;
    uint64_t key;
    async_callback *callback;
    void *user_data;
};

static void finish_async_run(void *context, void **outputs, size_t count, void *status)
{
    struct async_run run = *(struct async_run *)context;
    free(context);
    end_run(run.runtime, run.object, run.key, EVENT_CALL_ASYNC, status);
    run.callback(run.user_data, outputs, count, status);
}

void *wrap_run_async(VIA, void *object, void *options, void *names, void *inputs, size_t count,
                     void *output_names, size_t output_count, void *outputs, any_function callback,
                     void *user_data)
{
    struct async_run *run = callback ? objects_allocate(sizeof *run) : NULL;
    if (run) {
        uint64_t key = begin_run(runtime, object, EVENT_CALL_ASYNC, names, inputs, count);
        *run = (struct async_run){runtime, object, key, (async_callback *)callback, user_data};
        callback = (any_function)finish_async_run;
        user_data = run;
    } else {
        run_begin(NULL, EVENT_CALL_ASYNC, NULL); /* counts it as lost */
    }
    void *status =
        ORIGINAL(runtime, slot, void *, void *, void *, void *, void *, size_t, void *, size_t,
                 void *, any_function, void *)(object, options, names, inputs, count, output_names,
                                               output_count, outputs, callback, user_data);
    /* A run that was refused never calls back. */
    if (status && run) {
        end_run(runtime, object, run->key, EVENT_CALL_ASYNC, status);
        free(run);
    }
    return status;
}

void *wrap_run_with_binding(VIA, void *object, void *options, void *binding)
{
    struct shapes shapes;
    bound_inputs_describe(objects_find(&bindings, binding), &shapes);
    struct traced_session *session = session_of(runtime, object);
    profile_enter(session, true);
    uint64_t key = run_begin(session, EVENT_CALL_BOUND, &shapes);
    void *status =
        ORIGINAL(runtime, slot, void *, void *, void *, void *)(object, options, binding);
    end_run(runtime, object, key, EVENT_CALL_BOUND, status);
    return status;
}

void *wrap_bind_input(VIA, void *binding, void *name, void *value)
{
    void *status = ORIGINAL(runtime, slot, void *, void *, void *, void *)(binding, name, value);
    struct bound_inputs *bound =
        status ? NULL : objects_find_or_add(&bindings, binding, NULL, sizeof *bound);
    if (bound) {
        struct shape shape = {0};
        read_shape(runtime, value, &shape);
        bound_inputs_set(bound, name, &shape);
    }
    return status;
}

void wrap_forget_bound_inputs(VIA, void *binding)
{
    free(objects_remove(&bindings, binding));
    ORIGINAL(runtime, slot, void, void *)(binding);
}
