/* Our splitting of a command line, held against the system's own. */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "base/command_line.h"
#include "os/windows/windows.h"

#include <shellapi.h>

static wchar_t **split(const char *arguments, int *count)
{
    char line[64] = "program ";
    memcpy(line + strlen(line), arguments, strlen(arguments) + 1);
    wchar_t *wide = windows_wide(line);
    wchar_t **words = CommandLineToArgvW(wide, count);
    free(wide);
    return words;
}

static void each_tail_holds_the_last_arguments(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 5000; round++) {
        char line[32] = "p ";
        for (size_t i = 2; i < 20; i++)
            line[i] = "ab \t\"\"\\"[unit_random(&seed) % 7];
        int total, found;
        wchar_t **all = split(line + 2, &total);
        for (int count = 0; count < total; count++) {
            wchar_t **tail = split(command_line_tail(line, (size_t)count), &found);
            assert_int_equal(found, count + 1);
            for (int i = 1; i <= count; i++)
                assert_int_equal(wcscmp(tail[found - i], all[total - i]), 0);
            LocalFree(tail);
        }
        LocalFree(all);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_tail_holds_the_last_arguments)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
