/* The parsers that the playground uses. */
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/chat_reply.h"
#include "formats/proc_tcp.h"
#include "formats/sse_reader.h"

static void urls_are_completed(void **state)
{
    (void)state;
    static const struct {
        const char *given, *url;
        size_t loopbacks;
    } cases[] = {
        {"http://127.0.0.1:8080/v1", "http://127.0.0.1:8080/v1", 1},
        {"LocalHost:11434", "http://localhost:11434/v1", 2},
        {"http://127.3.2.1/", "http://127.3.2.1:80/v1", 1},
        {"0.0.0.0:1/v1//", "http://0.0.0.0:1/v1", 1},
        {"http://[::1]:65535/a%20b/v3/chat/completions", "http://[::1]:65535/a%20b/v3", 1},
        {"localhost:1/chat/completions", "http://localhost:1", 2},
        {"https://127.0.0.1.example/v1", "https://127.0.0.1.example:443/v1", 0},
        {"http://192.0.2.1:8080", "http://192.0.2.1:8080/v1", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint;
        assert_true(endpoint_parse(cases[i].given, &endpoint, NULL));
        assert_string_equal(endpoint.url, cases[i].url);
        assert_int_equal(endpoint.loopback_count, cases[i].loopbacks);
    }
}

static void a_bad_url_names_its_fault(void **state)
{
    (void)state;
    char long_url[2000] = "a/";
    memset(long_url + 2, 'x', sizeof long_url - 3);
    const char *const cases[][2] = {
        {"", "host"},          {"http://", "host"},      {"a b", "host"},
        {"[::1", "host"},      {"[]", "host"},           {"ftp://a", "http://"},
        {"u:p@a", "password"}, {"a/v1?key=1", "query"},  {"a:0", "port"},
        {"a:65536", "port"},   {"a:", "port"},           {"a: 1", "port"},
        {"a:1x", "port"},      {"a/v1\r\nX: 1", "path"}, {"a:99999999999999999999", "port"},
        {long_url, "longer"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint;
        struct error error;
        assert_false(endpoint_parse(cases[i][0], &endpoint, &error));
        assert_non_null(strstr(error.text, cases[i][1]));
    }
}

#define REST " 00000000:00000000 00:00000000 00000000  1000        0 4242 1 0000000000000000 100\n"
#define ZEROS "00000000000000000000000000000000"

static struct ip_address listening(const char *line)
{
    struct tcp_listener listener;
    assert_true(proc_tcp_parse_listener(line, &listener));
    assert_true(listener.port == 8080 && listener.inode == 4242);
    return listener.address;
}

static void the_most_exact_listener_takes_a_connection(void **state)
{
    (void)state;
    struct ip_address own = listening("   0: 0100007F:1F90 00000000:0000 0A" REST);
    struct ip_address other = listening("   1: 0200007F:1F90 00000000:0000 0A" REST);
    struct ip_address any = listening("1234: 00000000:1F90 00000000:0000 0A" REST);
    struct ip_address any6 = listening("   0: " ZEROS ":1F90 " ZEROS ":0000 0A" REST);
    struct ip_address own6 =
        listening("   1: 00000000000000000000000001000000:1F90 " ZEROS ":0000 0A" REST);
    struct endpoint endpoint;
    assert_true(endpoint_parse("localhost", &endpoint, NULL));
    const struct ip_address *v4 = &endpoint.loopbacks[0], *v6 = &endpoint.loopbacks[1];
    assert_true(ip_address_preference(&own, v4) > ip_address_preference(&any, v4));
    assert_true(ip_address_preference(&any, v4) > ip_address_preference(&any6, v4));
    assert_true(ip_address_preference(&own6, v6) > ip_address_preference(&any6, v6));
    assert_true(ip_address_preference(&any6, v4) && ip_address_preference(&any6, v6));
    assert_false(ip_address_preference(&other, v4) || ip_address_preference(&own6, v4) ||
                 ip_address_preference(&any, v6));

    static const char *const others[] = {
        "",
        "  sl  local_address rem_address   st tx_queue",
        ("   0: 0100007F:1F90 0100007F:9C40 01" REST),
        "   0: 0100007F:1F",
        "   0: 0100007F:1F90 00000000:0000 0A 00000000",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(proc_tcp_parse_listener(others[i], &(struct tcp_listener){0}));
}

static void events_are_the_same_however_they_are_split(void **state)
{
    (void)state;
    static const char stream[] = "\xEF\xBB\xBF"
                                 "data: a\n\n: comment\n\nevent: x\r\ndata:b\r\ndata:  c\r\n\r\n"
                                 "database: no\ndata\r\rdata: \xC3\xA9:\n\ndata: unfinished\n";
    for (size_t piece = 1, size = strlen(stream); piece <= size; piece++) {
        struct sse_reader reader = {0};
        struct buffer seen = {0};
        for (size_t at = 0; at < size; at += piece) {
            struct cursor in = cursor_over(stream + at, size - at < piece ? size - at : piece);
            while (sse_reader_next(&reader, &in) == SSE_EVENT) {
                buffer_add(&seen, reader.data.bytes, reader.data.size);
                buffer_add(&seen, "|", 1);
            }
        }
        buffer_add(&seen, "", 1);
        assert_string_equal(seen.bytes, "a|b\n c||\xC3\xA9:|");
        buffer_free(&seen);
        sse_reader_free(&reader);
    }
}

static void an_endless_line_or_event_is_refused(void **state)
{
    (void)state;
    static const char *const pieces[] = {"xxxxxxxxxxxxxxxx", "data: xxxxxxxxxxxxxxxx\n"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        struct sse_reader reader = {0};
        enum sse_step step = SSE_NEEDS_MORE;
        for (size_t n = 0; n <= SSE_READER_MAX_BYTES / 16 && step == SSE_NEEDS_MORE; n++) {
            struct cursor in = cursor_over(pieces[i], strlen(pieces[i]));
            step = sse_reader_next(&reader, &in);
        }
        assert_int_equal(step, SSE_TOO_LONG);
        sse_reader_free(&reader);
    }
}

static void replies_are_read_in_each_dialect(void **state)
{
    (void)state;
    /* The JSON; then its text, reasoning, finish reason, tokens and error. */
    static const char *const cases[][2] = {
        {"{'choices':[{'delta':{'content':'a\\n\\ud83d\\ude00'}}],'usage':null}",
         "a\n\xF0\x9F\x98\x80|||-1|-"},
        {"{'choices':[{'delta':{'content':'\xF0\x9F'}}]}", "\xEF\xBF\xBD|||-1|-"},
        {"{'choices':[{'delta':{'content':null,'reasoning_content':'r'}}]}", "|r||-1|-"},
        {"{'choices':[{'delta':{'reasoning':'r'},'finish_reason':'length'}]}", "|r|length|-1|-"},
        {"{'choices':[{'message':{'content':'m'}}],'error':null}", "m|||-1|-"},
        {"{'choices':[],'usage':{'completion_tokens':8},'timings':{'predicted_n':9}}", "|||8|-"},
        {"{'timings':{'predicted_n':9}}", "|||9|-"},
        {"{'choices':[7],'usage':{'completion_tokens':99999999999999999999}}", "|||-1|-"},
        {"{'choices':{},'usage':{'completion_tokens':-3}}", "|||-1|-"},
        {"{'error':{'message':'e','code':null}}", "|||-1|e"},
        {"{'error':'e'}", "|||-1|e"},
        {"{'error':{}}", "|||-1|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "%s", cases[i][0]);
        for (char *quote = text; (quote = strchr(quote, '\''));)
            *quote = '"';
        struct chat_reply reply;
        assert_true(chat_reply_parse(text, strlen(text), &reply));
        snprintf(text, sizeof text, "%s|%s|%s|%d|%s", reply.text, reply.reasoning,
                 reply.finish_reason, (int)reply.tokens, reply.error ? reply.error : "-");
        assert_string_equal(text, cases[i][1]);
        assert_false(reply.lists_models);
        chat_reply_free(&reply);
    }
}

static void models_are_listed(void **state)
{
    (void)state;
    static const char list[] = "{\"data\":[{\"id\":\"a\"},3]}", none[] = "{\"data\":null}";
    struct chat_reply reply;
    assert_true(chat_reply_parse(list, strlen(list), &reply));
    assert_int_equal(reply.model_count, 2);
    assert_string_equal(chat_reply_model(&reply, 0), "a");
    assert_string_equal(chat_reply_model(&reply, 1), "");
    chat_reply_free(&reply);
    assert_true(chat_reply_parse(none, strlen(none), &reply));
    assert_true(reply.lists_models && !reply.model_count);
    chat_reply_free(&reply);
}

static void what_is_no_shallow_object_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {"", "[]", "3", "{\"a\":[{\"b\":", "{} {}", "{/**/}"};
    struct chat_reply reply;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(chat_reply_parse(cases[i], strlen(cases[i]), &reply));
    struct buffer deep = {0};
    buffer_add(&deep, "{\"a\":", 5);
    for (int i = 0; i < 400000; i++)
        buffer_add(&deep, i < 200000 ? "[" : "]", 1);
    buffer_add(&deep, "}", 1);
    assert_false(chat_reply_parse(deep.bytes, deep.size, &reply));
    buffer_free(&deep);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_completed),
        cmocka_unit_test(a_bad_url_names_its_fault),
        cmocka_unit_test(the_most_exact_listener_takes_a_connection),
        cmocka_unit_test(events_are_the_same_however_they_are_split),
        cmocka_unit_test(an_endless_line_or_event_is_refused),
        cmocka_unit_test(replies_are_read_in_each_dialect),
        cmocka_unit_test(models_are_listed),
        cmocka_unit_test(what_is_no_shallow_object_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
