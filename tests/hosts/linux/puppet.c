/* Uses ONNX Runtime as it is told: by its arguments first, and then by lines of input. It answers
 * each order with "done". Sessions are of a model that takes float x[n, 64].
 *
 *   load LIBRARY    use that runtime from now on    pool N     threads for later sessions
 *   create MODEL    make the current session        bytes MODEL  the same, from memory
 *   release         end it                          churn MODEL  create, run once and release
 *   run N           run it N times                  thread N   the same on each of 3 new threads
 *   refuse          run it on a wrong shape         time N     print the median of N runs, in ns
 *   escape          jump out of a run, past its return, as an exception does
 *   fork            a child takes the orders until `exit`
 *   exec            start afresh                    nap MS     sleep */

#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const OrtApi *api;
static OrtEnv *environment;
static OrtSession *session;
static OrtRunOptions *run_options;
static jmp_buf way_out;
static int pool = 1;

static void require(int condition, const char *why)
{
    if (!condition) {
        fprintf(stderr, "puppet: %s\n", why);
        _exit(1);
    }
}

static void check(OrtStatus *status)
{
    require(!status, status ? api->GetErrorMessage(status) : "");
}

static void take_log(void *context, OrtLoggingLevel level, const char *category, const char *id,
                     const char *place, const char *message)
{
    (void)context, (void)level, (void)category, (void)id, (void)place;
    if (strstr(message, "Running with tag"))
        longjmp(way_out, 1);
}

static void load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    require(library != NULL, path);
    const OrtApiBase *(*get_base)(void);
    *(void **)&get_base = dlsym(library, "OrtGetApiBase");
    api = get_base()->GetApi(ORT_API_VERSION);
    check(api->CreateEnvWithCustomLogger(take_log, NULL, ORT_LOGGING_LEVEL_INFO, "puppet",
                                         &environment));
}

static void create(const char *path, int from_memory)
{
    static char bytes[1 << 20];
    OrtSessionOptions *options;
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, pool));
    check(api->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
    if (from_memory) {
        FILE *file = fopen(path, "rb");
        require(file != NULL, path);
        size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        check(api->CreateSessionFromArray(environment, bytes, size, options, &session));
    } else {
        api->ReleaseStatus(api->CreateSession(environment, path, options, &session));
    }
    api->ReleaseSessionOptions(options);
}

static void run_once(int64_t columns)
{
    float x[64];
    for (int i = 0; i < 64; i++)
        x[i] = 1;
    OrtMemoryInfo *memory;
    OrtValue *input, *output = NULL;
    check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, x, sizeof x, (int64_t[]){1, columns}, 2,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    OrtStatus *status = api->Run(session, run_options, (const char *[]){"x"},
                                 (const OrtValue *[]){input}, 1, (const char *[]){"y"}, 1, &output);
    require((status == NULL) == (columns == 64), "a run ended the wrong way");
    if (output) {
        float *y;
        check(api->GetTensorMutableData(output, (void **)&y));
        require(y[0] == 2 && y[63] == 2, "a run gave the wrong result");
    }
    api->ReleaseStatus(status);
    api->ReleaseValue(output);
    api->ReleaseValue(input);
    api->ReleaseMemoryInfo(memory);
}

static void *run(void *count)
{
    for (int i = 0; i < *(int *)count; i++)
        run_once(64);
    return NULL;
}

static void escape(void)
{
    check(api->CreateRunOptions(&run_options));
    check(api->RunOptionsSetRunTag(run_options, "escape"));
    if (!setjmp(way_out)) {
        run_once(64);
        require(0, "the run was not left");
    }
    run_options = NULL;
}

static void run_on_threads(int count)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        require(!pthread_create(&threads[i], NULL, run, &count), "cannot start a thread");
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static int compare(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void time_runs(int count)
{
    long *times = calloc((size_t)count, sizeof *times);
    require(times != NULL, "out of memory");
    for (int i = 0; i < count; i++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        run_once(64);
        clock_gettime(CLOCK_MONOTONIC, &end);
        times[i] = (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
    }
    qsort(times, (size_t)count, sizeof *times, compare);
    printf("%ld ", times[count / 2]);
    free(times);
}

static void obey(const char *order)
{
    const char *operand = strchr(order, ' ') ? strchr(order, ' ') + 1 : "";
    int number = (int)strtol(operand, NULL, 10), status = 0;
#define IS(word) (strncmp(order, word, strlen(word)) == 0)
    if (IS("load"))
        load(operand);
    if (IS("pool"))
        pool = number;
    if (IS("create") || IS("bytes") || IS("churn"))
        create(operand, IS("bytes"));
    if (IS("churn") || IS("refuse"))
        run_once(IS("churn") ? 64 : 63);
    if (IS("churn") || IS("release")) {
        api->ReleaseSession(session);
        session = NULL;
    }
    if (IS("run"))
        run(&number);
    if (IS("escape"))
        escape();
    if (IS("thread"))
        run_on_threads(number);
    if (IS("time"))
        time_runs(number);
    if (IS("nap"))
        usleep(1000 * (unsigned)number);
    if (IS("fork") && fork() != 0)
        require(wait(&status) > 0 && status == 0, "the child failed");
    if (IS("exec"))
        execl("/proc/self/exe", "puppet", "nap 0", (char *)NULL);
    if (IS("exit"))
        _exit(0);
    printf("done %d\n", (int)getpid());
    fflush(stdout);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    setvbuf(stdin, NULL, _IONBF, 0); /* a child or a new program reads on from the same place */
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        obey(line);
    }
    _exit(0);
}
