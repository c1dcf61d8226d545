#include "support/unit.h"

#include <stdio.h>
#include <string.h>

#include "sources/etw/etw.h"
#include "sources/etw/ort_events.h"
#include "sources/etw/request.h"

static struct etw_request request;

static void the_default_is_ort_switches_and_processes(void **state)
{
    (void)state;
    assert_true(etw_request_parse("", &request, NULL));
    assert_true(request.switches && !request.cpu_samples && !request.rundown);
    assert_int_equal(request.provider_count, 2);
    assert_true(guid_equal(&request.providers[0].guid, &ort_provider));
    assert_int_equal(request.providers[0].keywords, 0x400000000001);
    assert_int_equal(request.providers[0].level, 5);
    assert_string_equal(request.providers[1].name, "Microsoft-Windows-Kernel-Process");
}

static void the_last_mention_of_a_provider_counts_however_it_is_spelled(void **state)
{
    (void)state;
    assert_true(etw_request_parse("default,CPU,rundown,dxgkrnl::4,kernel-process:010,"
                                  "{3A26B1FF-7484-7484-7484-15261f42614d}:0x103,My.Provider",
                                  &request, NULL));
    assert_true(request.switches && request.cpu_samples && request.rundown);
    assert_int_equal(request.provider_count, 4);
    assert_int_equal(request.providers[0].keywords, 0x103);
    assert_int_equal(request.providers[1].keywords, 10);
    assert_true(request.providers[2].keywords == 1 && request.providers[2].level == 4);
    assert_true(request.providers[3].guid_is_derived &&
                request.providers[3].keywords == UINT64_MAX);
}

static void a_bad_list_names_its_fault(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"ort,", "no name"},           {"swiches", "'*swiches'"},
        {"ort:-1", "keywords of ort"}, {"ort:0x10000000000000000", "64-bit"},
        {"ort:1:256", "0 to 255"},     {"ort:1:2:3", "not '2:3'"},
        {"cpu:1", "takes no"},         {"3a26b1ff-7484-7484", "not a GUID"},
        {"rundown", "add ort"},        {"caf\xC3\xA9.x", "by its GUID"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(etw_options_check(cases[i][0], &error));
        assert_non_null(strstr(error.text, cases[i][1]));
    }
    char list[1024] = "ort";
    for (int i = 1; i <= ETW_MAX_PROVIDERS; i++) {
        assert_true(etw_options_check(list, &error));
        snprintf(list + strlen(list), 16, ",p.%d", i);
    }
    assert_false(etw_options_check(list, &error));
    assert_non_null(strstr(error.text, "at most 32"));
    memset(list, 'x', sizeof list - 1);
    assert_false(etw_options_check(list, &error));
    assert_non_null(strstr(error.text, "longer than"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_is_ort_switches_and_processes),
        cmocka_unit_test(the_last_mention_of_a_provider_counts_however_it_is_spelled),
        cmocka_unit_test(a_bad_list_names_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
