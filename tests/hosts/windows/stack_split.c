/*
 * For a stack sampler: spends 70% of its work in one function and 30% in another, while a second
 * thread sleeps. "stack_split ROUNDS events" writes ETW events in that ratio instead, at each of
 * which the ETW stand-in takes a sample.
 */
#include <windows.h>

#include <evntprov.h>
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))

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

static DWORD WINAPI asleep(void *argument)
{
    Sleep(INFINITE);
    return argument != NULL;
}

/* Exported, so that a stripped build has one name, to which no other function may fall. */
__declspec(dllexport) KEPT void rounds(int count)
{
    for (int i = 0; i < count; i++) {
        seventy();
        thirty();
    }
}

int main(int count, char **words)
{
    CreateThread(NULL, 0, asleep, NULL, 0, NULL);
    if (count > 2)
        EventRegister(&(GUID){.Data1 = 1}, NULL, NULL, &provider);
    rounds(atoi(words[1]));
    printf("%lu\n", GetCurrentThreadId());
    fflush(stdout);
    /* Stays until its input closes. */
    return getchar() != EOF;
}
