// stack_shapes LIBRARY: spends a little CPU time under each kind of stack that is hard to get
// right. With -DLIBRARY it is that library, whose `inner` has no symbol once it is stripped. With
// "wait" after LIBRARY, it has a second thread, and both are busy until stdin ends.

#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

// NOLINTBEGIN(clang-diagnostic-unknown-attributes): the tests build this with GCC.
#define APART __attribute__((noinline, noclone))

static volatile unsigned long sink;

static long cpu_ms()
{
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void burn()
{
    for (long end = cpu_ms() + 80; cpu_ms() < end;)
        for (int i = 0; i < 100000; i++)
            sink = sink + 1;
}

#ifdef LIBRARY

extern "C" {
APART static void inner()
{
    burn();
}

void exported()
{
    inner();
    sink = 0;
}
}

#else

namespace shapes
{
template <typename T> struct Worker {
    APART void run(T, const char *) const
    {
        burn();
    }
};
} // namespace shapes

extern "C" {
APART void like_rust() asm("_ZN4demo13Pool$LT$T$GT$4work17h0123456789abcdefE");
APART void like_rust()
{
    burn();
}

APART void in_thread()
{
    burn();
}

APART void in_child()
{
    burn();
}

APART void in_handler(int)
{
    burn();
}

APART void under_big_frame()
{
    volatile char room[100000];
    for (auto &byte : room)
        byte = 1;
    burn();
}

// Like ONNX Runtime's kernels, it has no unwind entry and uses the frame pointer for its own ends.
void bare_kernel(long turns);
#ifdef __x86_64__
asm(".pushsection .text; .type bare_kernel, @function\n"
    "bare_kernel: push %rbp; push %rbx; mov %rdi, %rbp\n"
    "1: dec %rbp; jnz 1b; pop %rbx; pop %rbp; ret\n"
    ".popsection");

APART void calls_bare_kernel(int size)
{
    // This makes its own frame depend on the frame pointer.
    *static_cast<volatile char *>(__builtin_alloca(size)) = 0;
    void (*volatile kernel)(long) = bare_kernel;
    for (long end = cpu_ms() + 80; cpu_ms() < end;)
        kernel(1000000);
}
#else
void calls_bare_kernel(int)
{
}
#endif

APART void until_input_ends()
{
    for (pollfd input = {0, POLLIN, 0}; poll(&input, 1, 0) == 0;)
        burn();
}
}

int main(int count, char **arguments)
{
    if (count > 2) {
        std::thread other(until_input_ends);
        puts("ready");
        fflush(stdout);
        until_input_ends();
        other.join();
        return 0;
    }
    shapes::Worker<int>().run(count, arguments[0]);
    like_rust();
    calls_bare_kernel(count);
    std::thread(in_thread).join();
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(nullptr);
    under_big_frame(); // first, so that a signal's frame has no page that was never touched
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library)
        return 1;
    reinterpret_cast<void (*)()>(dlsym(library, "exported"))();
    return 0;
}

#endif
// NOLINTEND(clang-diagnostic-unknown-attributes)
