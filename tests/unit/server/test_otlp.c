/* A receiver's answers, and the waits that follow from them. */
#include <string.h>

#include "formats/otlp_reply.h"
#include "server/otlp/sender.h"
#include "support/unit.h"

static void retry_after_is_seconds_or_a_date(void **state)
{
    (void)state;
    const int64_t now = 1709251190; /* ten seconds before March 2024 */
    static const struct {
        const char *value;
        int64_t seconds;
    } cases[] = {
        {" 7\r\n", 7},
        {"0", 0},
        {"99999999999", 3600},
        {" Thu, 29 Feb 2024 23:59:59 GMT\r\n", 9},
        {"Fri, 01 Mar 2024 00:01:02 GMT", 72},
        {"Sun, 06 Nov 1994 08:49:37 GMT", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(otlp_retry_after_ns(cases[i].value, now * NS_PER_S),
                         cases[i].seconds * NS_PER_S);
    static const char *const others[] = {
        "", "-1", "1.5", "soon", "Fri,", "Fri, 01 Ma", "Fri, 01 Mar 2024 00:01", "9 9",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(otlp_retry_after_ns(others[i], now * NS_PER_S), UNKNOWN);
}

static void only_four_statuses_are_retried(void **state)
{
    (void)state;
    for (int status = 200; status < 600; status++)
        assert_int_equal(otlp_status_is_retryable(status),
                         status == 429 || (status >= 502 && status <= 504));
}

static void the_backoff_doubles_up_to_half_a_minute(void **state)
{
    (void)state;
    assert_int_equal(otlp_backoff_ns(1, 0), NS_PER_S / 2);
    assert_int_equal(otlp_backoff_ns(1, 1), NS_PER_S);
    assert_int_equal(otlp_backoff_ns(4, 1), 8 * NS_PER_S);
    assert_int_equal(otlp_backoff_ns(INT16_MAX, 1), 30 * NS_PER_S);
}

static void a_reply_is_read_whole_or_not_at_all(void **state)
{
    (void)state;
    static const uint8_t partial[] = {0x0A, 7, 0x08, 3, 0x12, 3, 'a', '\n', 'b'};
    static const uint8_t status[] = {0x08, 3, 0x12, 2, 'n', 'o', 0x1A, 0};
    static const char page[] = "<html>Bad gateway</html>";
    struct otlp_reply reply;
    otlp_reply_parse(200, partial, sizeof partial, &reply);
    assert_int_equal(reply.rejected, 3);
    assert_string_equal(reply.message, "a b");
    otlp_reply_parse(400, status, sizeof status, &reply);
    assert_int_equal(reply.rejected, 0);
    assert_string_equal(reply.message, "no");
    otlp_reply_parse(502, (const uint8_t *)page, strlen(page), &reply);
    assert_string_equal(reply.message, "");
    for (size_t size = 0; size < sizeof partial; size++) {
        otlp_reply_parse(200, partial, size, &reply);
        assert_int_equal(reply.rejected, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(retry_after_is_seconds_or_a_date),
        cmocka_unit_test(only_four_statuses_are_retried),
        cmocka_unit_test(the_backoff_doubles_up_to_half_a_minute),
        cmocka_unit_test(a_reply_is_read_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
