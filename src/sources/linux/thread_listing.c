#include "sources/linux/thread_listing.h"

#include <errno.h>

#include "base/map.h"
#include "sources/linux/kernel_file.h"

struct listing {
    int32_t pid;
    thread_follower *follow;
    void *context;
    struct map met; /* a set of tids */
    int cause;
};

static void follow_if_new(void *context, int32_t tid)
{
    struct listing *listing = context;
    if (listing->cause || map_get(&listing->met, (uint64_t)tid))
        return;
    int cause = map_put(&listing->met, (uint64_t)tid, listing)
                    ? listing->follow(listing->context, listing->pid, tid)
                    : ENOMEM;
    listing->cause = cause == ESRCH ? 0 : cause;
}

int thread_listing_follow(int32_t pid, int passes, thread_follower *follow, void *context)
{
    struct listing listing = {.pid = pid, .follow = follow, .context = context};
    size_t before = SIZE_MAX;
    for (int pass = 0; pass < passes && listing.met.count != before; pass++) {
        before = listing.met.count;
        kernel_folder_each_number(kernel_file_open("/proc/%d/task", pid), follow_if_new, &listing);
    }
    map_free(&listing.met);
    return listing.cause;
}
