#include "sources/linux/perf_refusal.h"

#include <errno.h>
#include <string.h>

#include "formats/scan.h"
#include "sources/linux/kernel_file.h"

const char *perf_refusal_explain(int cause, struct error *why)
{
    char text[32];
    const char *level = text;
    kernel_file_read_once(text, sizeof text, "/proc/sys/kernel/perf_event_paranoid");
    int64_t paranoia = scan_number(&level);
    bool denied = cause == EACCES || cause == EPERM;
    if (denied && paranoia > 2) {
        error_set(why, "perf is denied: kernel.perf_event_paranoid is %d", (int)paranoia);
        return "sudo sysctl kernel.perf_event_paranoid=2";
    }
    error_set(why, "perf is %s: %s", denied ? "denied" : "not available", strerror(cause));
    if (cause == ENOMEM)
        return "raise kernel.perf_event_mlock_kb or the limit on locked memory (ulimit -l)";
    if (cause == EMFILE)
        return KERNEL_FILE_LIMIT_FIX;
    return "allow perf_event_open; in a container, add the capability PERFMON";
}
