/* Shows what the probe-site finder and the session reader make of real files and processes.
 *
 *     sites_driver find FILE               the sites, and the time taken, as JSON
 *     sites_driver read PID ADDRESS        a live session's path, name and providers, a line each
 */
#include "formats/ort_memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int find(const char *path)
{
    static const char *const names[] = {"construct", "initialize", "run", "destroy"};
    double start = now_ms();
    struct stat status;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &status) != 0)
        return 2;
    const uint8_t *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return 2;
    struct ort_sites sites;
    struct error error;
    if (!ort_sites_find(bytes, (size_t)status.st_size, NULL, &sites, &error)) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    printf("{\"cpu_ms\": %.1f, \"version\": \"%s\", \"machine\": \"%s\"", now_ms() - start,
           sites.version, sites.machine == SITE_ARM64 ? "arm64" : "x86-64");
    for (size_t i = 0; i < ORT_FUNCTIONS; i++) {
        const struct function_sites *function = &sites.functions[i];
        printf(", \"%s\": {\"entry\": %" PRIu64 ", \"session\": %d, \"exits\": [", names[i],
               function->entry, function->session_argument);
        for (size_t j = 0; j < function->exit_count; j++)
            printf("%s%" PRIu64, j ? ", " : "", function->exits[j]);
        printf("]}");
    }
    puts("}");
    return 0;
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    return pread(*(int *)context, out, size, (off_t)address) == (ssize_t)size;
}

static int read_session(const char *pid, const char *address)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/mem", pid);
    int file = open(path, O_RDONLY);
    if (file < 0)
        return 2;
    struct ort_session_facts facts;
    ort_session_read(&(struct ort_sites){0}, &(struct memory_reader){read_memory, &file},
                     strtoull(address, NULL, 0), &facts);
    printf("%s\n%s\n%s\n", facts.path, facts.name, facts.providers);
    return 0;
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], "find") == 0)
        return find(arguments[2]);
    if (count == 4 && strcmp(arguments[1], "read") == 0)
        return read_session(arguments[2], arguments[3]);
    return 2;
}
