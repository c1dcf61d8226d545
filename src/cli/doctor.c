/* inferspy doctor: tries each source, and says what works and how to get the rest. */
#include "cli/cli.h"
#include "export/checks.h"
#include "monitor/monitor.h"
#include "os/file.h"

static void write_result(void *context, const struct probe_result *result)
{
    checks_add(context, result->what, result->works, result->detail, result->fix);
}

static int doctor_main(char **words)
{
    const char *as_json = NULL;
    const struct cli_option options[] = {
        {"--json", NULL, NULL, "print JSON, to attach to a bug report", &as_json},
    };
    int status;
    if (!cli_parse(&(struct cli_syntax){&doctor_command, options, COUNT_OF(options), false}, words,
                   &status))
        return status;
    if (words[0])
        return cli_wrong_use(&doctor_command, "doctor takes no '%s'", words[0]);

    struct checks *checks = checks_begin(stdout, as_json != NULL);
    if (!checks)
        return cli_fail("out of memory");
    monitor_probe(&(struct probe_sink){write_result, checks});
    checks_end(checks);
    struct error error;
    return os_file_close(stdout, "standard output", &error) ? EXIT_FINE
                                                            : cli_fail("%s", error.text);
}

const struct command doctor_command = {
    .name = "doctor",
    .arguments = "[--json]",
    .summary = "Show what this machine can measure, and how to get the rest",
    .main = doctor_main,
};
