/* A library that puts int3 at given places in its own x86-64 process, and logs the registers at
 * each hit, as a uprobe would see them. Only one thread at a time may pass a place. */
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#define PLACES_MAX 64
#define HITS_MAX 1024
#define INT3 0xcc
#define TRAP_FLAG 0x100

struct hit {
    uint64_t place, arguments[2], stack, status;
} breakpoint_hits[HITS_MAX];
int breakpoint_hit_count;

static struct place {
    uint8_t *address, original;
    int has_status;
} places[PLACES_MAX];
static int place_count;
static uint8_t *stepped;

int breakpoint_add(uint8_t *address, int has_status);

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code == TRAP_TRACE) {
        *stepped = INT3;
        registers[REG_EFL] &= ~TRAP_FLAG;
        return;
    }
    stepped = (uint8_t *)--registers[REG_RIP];
    registers[REG_EFL] |= TRAP_FLAG;
    for (int i = 0; i < place_count; i++) {
        if (places[i].address != stepped)
            continue;
        *stepped = places[i].original;
        if (breakpoint_hit_count < HITS_MAX)
            breakpoint_hits[breakpoint_hit_count++] = (struct hit){
                (uint64_t)i,
                {(uint64_t)registers[REG_RDI], (uint64_t)registers[REG_RSI]},
                (uint64_t)registers[REG_RSP],
                places[i].has_status ? *(uint64_t *)registers[REG_RAX] : 0,
            };
    }
}

int breakpoint_add(uint8_t *address, int has_status)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    if (place_count == PLACES_MAX || sigaction(SIGTRAP, &action, 0) != 0 ||
        mprotect(address - (uintptr_t)address % 4096, 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return -1;
    places[place_count++] = (struct place){address, *address, has_status};
    *address = INT3;
    return 0;
}
