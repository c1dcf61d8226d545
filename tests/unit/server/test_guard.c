#include <string.h>

#include "server/guard.h"
#include "support/unit.h"

#define TOKEN "0123456789abcdef"
#define HERE "127.0.0.1:7477"

static const struct guard local = {TOKEN, "desk", true};
static const struct guard open_to_all = {TOKEN, "0.0.0.0", false};

static int status_of(const struct guard *guard, struct guard_claims claims, bool is_public)
{
    const struct guard_refusal *refusal = guard_check(guard, &claims, is_public);
    return refusal ? refusal->status : 200;
}

static int with_host(const struct guard *guard, const char *host)
{
    return status_of(guard, (struct guard_claims){.host = host, .token = TOKEN}, false);
}

static int from_page(const char *origin, const char *site, bool is_public)
{
    struct guard_claims claims = {
        .host = HERE, .origin = origin, .fetch_site = site, .token = TOKEN};
    return status_of(&local, claims, is_public);
}

static int with_token(const char *authorization, const char *token)
{
    struct guard_claims claims = {.host = HERE, .authorization = authorization, .token = token};
    return status_of(&local, claims, false);
}

static void a_loopback_server_answers_only_to_names_that_no_site_owns(void **state)
{
    (void)state;
    static const char *const own[] = {HERE, "127.0.0.1", "LocalHost:9000", "[::1]:80", "desk:7477"};
    static const char *const foreign[] = {"site.example", "localhost.site.example",
                                          "127.0.0.1.site.example:7477", "desktop"};
    static const char *const malformed[] = {
        NULL, "", ":80", "localhost:", "localhost:80@site.example", "[::1", "[localhost]", "a b"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assert_int_equal(with_host(&local, own[i]), 200);
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        assert_int_equal(with_host(&local, foreign[i]), 403);
        assert_int_equal(with_host(&open_to_all, foreign[i]), 200);
    }
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_int_equal(with_host(&open_to_all, malformed[i]), 403);
}

static void only_its_own_page_may_call_it(void **state)
{
    (void)state;
    static const char *const foreign[] = {
        "null", "", HERE, "http://127.0.0.1", "http://127.0.0.1:74770", "http://site.example"};
    assert_int_equal(from_page("http://" HERE, "same-origin", false), 200);
    assert_int_equal(from_page("https://" HERE, NULL, false), 200);
    assert_int_equal(from_page(NULL, "none", false), 200);
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        assert_int_equal(from_page(foreign[i], NULL, false), 403);
    assert_int_equal(from_page(NULL, "same-site", false), 403);
    assert_int_equal(from_page(NULL, "cross-site", false), 403);
    assert_int_equal(from_page(NULL, "cross-site", true), 200);
}

static void the_token_must_match_whole(void **state)
{
    (void)state;
    static const char *const wrong[] = {NULL,      "",          "0123456789abcde",
                                        TOKEN "0", TOKEN TOKEN, "0123456789ABCDEF"};
    assert_int_equal(with_token("Bearer " TOKEN, NULL), 200);
    assert_int_equal(with_token("bearer  " TOKEN, NULL), 200);
    assert_int_equal(with_token("Basic cHJveHk6", TOKEN), 200);
    assert_int_equal(with_token(TOKEN, NULL), 401);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(with_token(NULL, wrong[i]), 401);
    const struct guard unset = {"", "", true};
    assert_int_equal(status_of(&unset, (struct guard_claims){.host = HERE, .token = ""}, false),
                     401);
}

static void made_tokens_differ_and_are_valid(void **state)
{
    (void)state;
    char first[GUARD_TOKEN_BYTES], second[GUARD_TOKEN_BYTES];
    assert_true(guard_make_token(first, NULL) && guard_make_token(second, NULL));
    assert_int_equal(strlen(first), 32);
    assert_string_not_equal(first, second);
    assert_true(guard_check_token(first, NULL));
}

static void addresses_split_into_host_and_port(void **state)
{
    (void)state;
    char host[GUARD_HOST_BYTES], too_long[GUARD_HOST_BYTES + 1] = "";
    const char *port;
    assert_true(guard_split_address("[fe80::1]:80", host, &port));
    assert_string_equal(host, "fe80::1");
    assert_string_equal(port, "80");
    assert_true(guard_split_address("desk", host, &port));
    assert_string_equal(host, "desk");
    assert_null(port);
    assert_false(guard_split_address("::1", host, &port));
    assert_false(guard_split_address("[::1]80", host, &port));
    memset(too_long, 'a', GUARD_HOST_BYTES);
    assert_false(guard_split_address(too_long, host, &port));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loopback_server_answers_only_to_names_that_no_site_owns),
        cmocka_unit_test(only_its_own_page_may_call_it),
        cmocka_unit_test(the_token_must_match_whole),
        cmocka_unit_test(made_tokens_differ_and_are_valid),
        cmocka_unit_test(addresses_split_into_host_and_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
