/*
 * Does what a monitor might not expect: unusual_target CASE MODEL LIBRARY COUNT [SEED MODEL].
 * It checks the result of each inference, and at its end prints how many it and its forks made.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hook/channel.h"
#include "small_runtime.h"

#define NOBODY 65534
#define BUSY_THREADS 3
#define RUNS_AFTER_SCRIBBLING 100

static struct runtime runtime;
static _Atomic long *finished; /* shared with forks */
static char **words;
static long count;

static void begin(void)
{
    runtime = load(words[3], 20);
    create(&runtime, words[2]);
}

static void infer(void)
{
    run(&runtime);
    ++*finished;
}

static pthread_t start_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)256 * 1024);
    require(pthread_create(&thread, &attributes, work, argument) == 0, "pthread_create");
    return thread;
}

static void reap(void)
{
    int status = 0;
    require(wait(&status) > 0 && status == 0, "a child's success");
}

static void *infer_until_the_crash(void *unused)
{
    static const int signals[] = {SIGSEGV, SIGABRT, SIGKILL};
    for (;;) {
        run(&runtime);
        if (++*finished == count)
            raise(signals[count % 3]);
    }
    return unused;
}

/* One thread dies after COUNT inferences, wherever the others then are. */
static void crash(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    begin();
    for (int i = 1; i < BUSY_THREADS; i++)
        start_thread(infer_until_the_crash, NULL);
    infer_until_the_crash(NULL);
}

static void *exec_again(void *unused)
{
    char fewer[32];
    snprintf(fewer, sizeof fewer, "%ld", count - 1);
    execl(words[0], words[0], words[1], words[2], words[3], fewer, NULL);
    require(0, "execl");
    return unused;
}

/* An exec from another thread gives that thread the main one's id. */
static void exec_in_a_chain(void)
{
    begin();
    infer();
    if (count > 1 && count % 2)
        pthread_join(start_thread(exec_again, NULL), NULL);
    if (count > 1)
        exec_again(NULL);
}

/* All are alive at once, and every other one is an orphan, as a daemon is. */
static void fork_workers(void)
{
    begin();
    int ready[2], released[2], alive[2];
    require(pipe(ready) == 0 && pipe(released) == 0 && pipe(alive) == 0, "pipe");
    char byte = 0;
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child)
            continue;
        if (i % 2 && (setsid() < 0 || fork() != 0))
            _exit(0);
        close(released[1]);
        infer();
        close(ready[1]);
        require(read(released[0], &byte, 1) == 0, "read");
        infer();
        _exit(0);
    }
    close(ready[1]);
    close(alive[1]);
    require(read(ready[0], &byte, 1) == 0, "read");
    usleep(300000); /* so that they are seen together */
    close(released[1]);
    require(read(alive[0], &byte, 1) == 0, "read");
    for (long i = 0; i < count; i++)
        reap();
}

/* The numbers are then given to a file of its own, which nobody else may write to or close. */
static void close_every_descriptor(void)
{
    for (long i = 0; i < count; i++) {
        int output = fcntl(STDOUT_FILENO, F_DUPFD, 1000);
        for (int descriptor = 0; descriptor < output; descriptor++)
            close(descriptor);
        require(memfd_create("own", 0) == 0, "memfd_create");
        for (int descriptor = 1; descriptor < 32; descriptor++)
            require(dup(0) == descriptor, "dup");
        if (i == 0)
            begin();
        infer();
        struct stat status;
        for (int descriptor = 0; descriptor < 32; descriptor++)
            require(fstat(descriptor, &status) == 0 && status.st_size == 0, "an untouched file");
        require(fcntl(32, F_GETFD) < 0, "no descriptor but its own");
        require(dup2(output, STDOUT_FILENO) >= 0 && close(output) == 0, "dup2");
    }
}

static void change_user(void)
{
    begin();
    for (long i = 0; i < count; i++) {
        if (i == count / 2)
            require(setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "setuid");
        infer();
        if (fork() == 0) {
            infer();
            _exit(0);
        }
        reap();
    }
}

static struct channel *find_channel(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    require(maps != NULL, "fopen");
    void *start = NULL;
    for (char line[1024]; !start && fgets(line, sizeof line, maps);)
        if (strstr(line, "/memfd:inferspy"))
            sscanf(line, "%p", &start);
    fclose(maps);
    require(start != NULL, "finding the channel");
    return start;
}

static void scribble_on(void *place, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)place)[i] = (uint8_t)random();
}

/* Whole records of any kind, each with a few wrong bytes, get past the reader's first checks. */
static void forge_records(struct channel *channel)
{
    struct channel_ring *ring = &channel->rings[1];
    uint32_t head = ring->head & ~UINT32_C(7);
    for (int i = 0; i < 32; i++, head += 128) {
        if (head % CHANNEL_RING_BYTES + 128 > CHANNEL_RING_BYTES)
            break;
        uint8_t *bytes = channel->bytes[1] + head % CHANNEL_RING_BYTES;
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        struct run_event record = {.event = {.size = 128,
                                             .kind = (uint8_t)(2 + random() % EVENT_MEMORY),
                                             .tid = getpid(),
                                             .time_ns = now.tv_sec * NS_PER_S + now.tv_nsec,
                                             .key = (uint64_t)random() % 8},
                                   .session = (uint64_t)random() % 8};
        memset(bytes, 0, 128);
        memcpy(bytes, &record, sizeof record);
        for (long wrong = random() % 8; wrong > 0; wrong--)
            scribble_on(bytes + 3 + random() % 125, 1);
    }
    channel->rings_used = 2;
    ring->head = head;
}

static void scribble_somewhere(struct channel *channel)
{
    switch (random() % 8) {
    case 0:
        scribble_on(channel, offsetof(struct channel, bytes));
        break;
    case 1:
        scribble_on((uint8_t *)channel + (size_t)random() % offsetof(struct channel, bytes), 8);
        break;
    case 2:
        scribble_on(channel->bytes[0] + (channel->rings[0].head - 64) % CHANNEL_RING_BYTES, 64);
        break;
    default:
        forge_records(channel);
    }
}

static bool is_drained(const struct channel *channel)
{
    for (int i = 0; i < CHANNEL_RINGS; i++)
        if (channel->rings[i].tail != (channel->rings[i].head & ~UINT32_C(7)))
            return false;
    return true;
}

/* It ends with a session of the second model, which must be seen whole. */
static void scribble(void)
{
    begin();
    srandom((unsigned)strtol(words[5], NULL, 10));
    struct channel *channel = find_channel();
    for (long i = 0; i < count; i++) {
        scribble_somewhere(channel);
        infer();
        usleep(i % 4 ? 0 : 5000);
    }
    scribble_on(channel, offsetof(struct channel, bytes));
    infer();
    for (int i = 0; i < 6000 && !is_drained(channel); i++)
        usleep(10000);
    create(&runtime, words[6]);
    for (int i = 0; i < RUNS_AFTER_SCRIBBLING; i++)
        infer();
}

/* Prints its id, and works until its input ends. */
static void serve(void)
{
    begin();
    infer();
    printf("%d\n", getpid());
    fflush(stdout);
    for (struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN}; poll(&input, 1, 1) <= 0;)
        infer();
}

static void *infer_among_many(void *barrier)
{
    pthread_barrier_wait(barrier);
    infer();
    pthread_barrier_wait(barrier);
    return NULL;
}

static void start_threads(void)
{
    begin();
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    require(threads != NULL, "calloc");
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(infer_among_many, &barrier);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

/* Every other one makes an inference, and the rest become another program. */
static void start_short_children(void)
{
    begin();
    for (long i = 0; i < count; i++) {
        pid_t child = 0;
        if (i % 2) {
            require(!posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ),
                    "posix_spawnp");
        } else if (fork() == 0) {
            infer();
            _exit(0);
        }
        reap();
    }
}

int main(int word_count, char **given)
{
    static const struct {
        const char *name;
        void (*act)(void);
    } cases[] = {
        {"crash", crash},
        {"exec", exec_in_a_chain},
        {"fork", fork_workers},
        {"close", close_every_descriptor},
        {"user", change_user},
        {"scribble", scribble},
        {"serve", serve},
        {"threads", start_threads},
        {"children", start_short_children},
    };
    require(word_count >= 5, "usage");
    words = given;
    count = strtol(words[4], NULL, 10);
    finished =
        mmap(NULL, sizeof *finished, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(finished != MAP_FAILED, "mmap");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(words[1], cases[i].name) == 0)
            cases[i].act();
    printf("%ld\n", *finished);
    return 0;
}
