#include "cli/recording_options.h"

#include <math.h>

#define LATEST_S 1e9

static bool read_seconds(const char *option, const char *text, int64_t *ns, struct error *error)
{
    double seconds = 0;
    if (text && !cli_number(option, text, 0, LATEST_S, &seconds, error))
        return false;
    *ns = llround(seconds * NS_PER_S);
    return true;
}

static bool read_words(char **operands, const char *from, const char *to, int64_t *from_ns,
                       int64_t *to_ns, struct error *error)
{
    if (!operands[0])
        return error_set(error, "name a recording");
    if (operands[1])
        return error_set(error, "one recording at a time: %s is one too many", operands[1]);
    if (!read_seconds("--from", from, from_ns, error) || !read_seconds("--to", to, to_ns, error))
        return false;
    if (to && *to_ns <= *from_ns)
        return error_set(error, "--to %s must be later than --from %s", to, from ? from : "0");
    return true;
}

bool cli_recording_words(const struct command *command, char **operands, const char *from,
                         const char *to, int64_t *from_ns, int64_t *to_ns, int *status)
{
    struct error error;
    if (read_words(operands, from, to, from_ns, to_ns, &error))
        return true;
    *status = cli_wrong_use(command, "%s", error.text);
    return false;
}
