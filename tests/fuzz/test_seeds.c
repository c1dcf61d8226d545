/* Replays each target's seeds, which must be taken as sound, and what fuzzing has found. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "support/unit.h"

struct target {
    const char *name;
    bool (*run)(const uint8_t *bytes, size_t size);
};

static bool replay(const struct target *target, const char *path)
{
    static uint8_t bytes[1 << 16];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    assert_true(size < sizeof bytes);
    uint8_t *input = fuzz_copy(bytes, size, false);
    bool is_sound = target->run(input, size);
    free(input);
    return is_sound;
}

static void replay_all(void **state)
{
    const struct target *target = *state;
    char pattern[FUZZ_PATH_BYTES];
    snprintf(pattern, sizeof pattern, "%s/%s/*", SEEDS, target->name);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        bool is_refused = strncmp(strrchr(path, '/'), "/refused-", 9) == 0;
        if (replay(target, path) == is_refused)
            fail_msg("%s was %s", path, is_refused ? "taken" : "refused");
    }
    globfree(&found);
}

#define SEEDS_OF(name)                                                                             \
    {                                                                                              \
#name, replay_all, NULL, NULL, &(struct target)                                            \
        {                                                                                          \
#name, fuzz_##name                                                                     \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDS_OF(configuration), SEEDS_OF(elf),          SEEDS_OF(etl),
        SEEDS_OF(fdinfo),        SEEDS_OF(http),         SEEDS_OF(ort_profile),
        SEEDS_OF(recording),     SEEDS_OF(tracelogging), SEEDS_OF(trades),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
