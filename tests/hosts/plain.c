/* A program with no ONNX Runtime in it: uses 0.3 s of CPU and 32 MiB, and exits with status 7. */

#include <stdio.h>
#include <time.h>

static volatile char memory[32 << 20];

int main(void)
{
    for (size_t at = 0; at < sizeof memory; at += 1024)
        memory[at] = 1;
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        continue;
    puts("worked");
    fputs("host is done\n", stderr);
    return 7;
}
