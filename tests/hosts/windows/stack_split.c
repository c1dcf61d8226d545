/*
 * For a stack sampler: spends 70% of its work in one function and 30% in another, until its input
 * closes. With an argument it writes 1000 ETW events in that ratio instead, at each of which the
 * ETW stand-in takes a sample.
 */
#include <windows.h>

#include <evntprov.h>
#include <stdio.h>

#define KEPT __attribute__((noinline))

static REGHANDLE provider;
static volatile unsigned sink;

static KEPT void work(int parts)
{
    for (int i = 0; provider && i < parts * 10; i++)
        EventWrite(provider, &(EVENT_DESCRIPTOR){.Id = 1}, 0, NULL);
    unsigned value = sink;
    for (int i = 0; !provider && i < parts * 200000; i++)
        value = value * 1664525 + (value >> 7) + 1;
    sink = value;
}

static KEPT void seventy(void)
{
    work(7);
    sink++;
}

static KEPT void thirty(void)
{
    work(3);
    sink++;
}

/* Exported, so that a stripped build has one name, to which no other function may fall. */
__declspec(dllexport) KEPT void rounds(int count)
{
    for (int i = 0; i < count; i++) {
        seventy();
        thirty();
    }
}

static DWORD WINAPI end_with_input(void *argument)
{
    ExitProcess(getchar() != EOF || argument);
}

int main(int count, char **words)
{
    (void)words;
    CreateThread(NULL, 0, end_with_input, NULL, 0, NULL);
    printf("%lu\n", GetCurrentThreadId());
    fflush(stdout);
    if (count > 1) {
        EventRegister(&(GUID){.Data1 = 1}, NULL, NULL, &provider);
        rounds(10);
        Sleep(INFINITE);
    }
    for (;;)
        rounds(100);
}
