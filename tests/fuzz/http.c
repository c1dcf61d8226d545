/* Requests, through the guard and the routes. One that would watch a process, save a snapshot or
 * reach a chat server is read and then refused: the linker puts the functions below in place. */
#include "server/http.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "http_library.h"
#include "server/chat_order.h"
#include "server/control_routes.h"
#include "server/metrics.h"
#include "server/snapshot_route.h"
#include "server/stack_switch.h"
#include "server/trades/routes.h"
#include "timeline/file.h"

#define REPLACES(name) __asm__("__wrap_" #name)

enum control_outcome fuzz_start(void *control, const struct target_wish *wish, struct error *error)
    REPLACES(control_start);
enum control_outcome fuzz_start_next(void *control, struct error *error)
    REPLACES(control_start_next);
void fuzz_stop(void *control) REPLACES(control_stop);
bool fuzz_is_standing(void *control) REPLACES(control_is_standing);
struct stack_switch *fuzz_stack_switch(void *control) REPLACES(control_stack_switch);
bool fuzz_list_processes(void *visit, void *context, struct error *error)
    REPLACES(targets_each_runtime_user);
struct snapshot_job *fuzz_begin_snapshot(void *means, void *order, struct error *error)
    REPLACES(snapshot_job_begin);

static struct feed *feed;
static struct stack_switch *stacks;

enum control_outcome fuzz_start(void *control, const struct target_wish *wish, struct error *error)
{
    (void)control;
    error_set(error, "there is no %s", wish->text);
    return CONTROL_NO_TARGET;
}

enum control_outcome fuzz_start_next(void *control, struct error *error)
{
    (void)control;
    error_set(error, "a recording is under way");
    return CONTROL_BUSY;
}

void fuzz_stop(void *control)
{
    (void)control;
}

bool fuzz_is_standing(void *control)
{
    (void)control;
    return false;
}

struct stack_switch *fuzz_stack_switch(void *control)
{
    (void)control;
    return stacks;
}

bool fuzz_list_processes(void *visit, void *context, struct error *error)
{
    (void)visit, (void)context, (void)error;
    return true;
}

struct snapshot_job *fuzz_begin_snapshot(void *means, void *order, struct error *error)
{
    (void)means, (void)order;
    error_set(error, "no snapshot is saved");
    return NULL;
}

static void post_chat(struct http_request *request, void *context)
{
    (void)context;
    struct yajl_val_s *body = http_json_body(request);
    struct chat_order order = {0};
    struct error error;
    if (body && chat_order_read(body, &order, &error))
        http_reply_buffer(request, 200, HTTP_JSON, &order.completion_request);
    else if (body)
        http_reply_error(request, 400, NULL, "%s", error.text);
    buffer_free(&order.completion_request);
}

static bool add_chunk(void *context, const uint8_t *chunk, size_t size)
{
    feed_chunk(context, chunk, size);
    return true;
}

/* It is closed, so that no request waits for more. */
static void fill_feed(void)
{
    feed = feed_create(&(struct feed_options){.mode = FEED_SERVE, .can_control = true}, NULL);
    REQUIRE(feed && feed_begin(feed, "program", NULL));
    REQUIRE(recording_file_read_chunks(FIXTURES "/recordings/findings/cold-start.ispy", add_chunk,
                                       feed, NULL));
    feed_close(feed);
    stacks = stack_switch_create(feed);
    REQUIRE(stacks);
}

bool fuzz_http(const uint8_t *bytes, size_t size)
{
    static const struct server_options options = {.host = "127.0.0.1", .token = "0123456789abcdef"};
    static const struct http_route chat = {"POST", "/api/v1/chat", post_chat, NULL, false};
    if (!feed)
        fill_feed();
    char path[FUZZ_PATH_BYTES];
    fuzz_path(path, "trades");
    struct book *book = book_create(path, &(struct trade_settings){0});
    struct server *server = server_create(&options, feed, NULL);
    REQUIRE(book && server);
    struct http_server *http = server_http(server);
    struct control_routes control = {.feed = feed};
    struct snapshot_route snapshot = {.means = &(struct snapshot_means){.feed = feed}};
    struct metrics *metrics = metrics_create(&(struct metrics_options){0}, server, feed, NULL);
    REQUIRE(metrics && control_routes_add(http, &control) && snapshot_route_add(&snapshot, http) &&
            trade_routes_add(http, book) && http_add_routes(http, &chat, 1) &&
            server_start(server, NULL));

    bool are_understood = true;
    char *requests = fuzz_copy(bytes, size, true);
    for (char *rest = requests; rest;) {
        int status = http_library_ask(strsep(&rest, "\f"));
        are_understood = are_understood && status && (status < 400 || status > 405);
    }
    free(requests);
    server_destroy(server);
    metrics_destroy(metrics);
    book_destroy(book);
    remove(path);
    return are_understood;
}
