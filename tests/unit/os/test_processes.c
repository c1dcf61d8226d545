/* Running processes and their paths. */
#include <string.h>

#include "os/processes.h"
#include "support/unit.h"

static void keep_parent_or_first(void *context, const struct os_process_info *info)
{
    struct os_process_info *kept = context;
    assert_int_not_equal(info->pid, os_own_pid());
    if (!kept->pid || info->pid == os_own_parent_pid())
        *kept = *info;
}

static void a_pid_with_another_birth_is_another_process(void **state)
{
    (void)state;
    struct os_process_info info = {0};
    struct error error;
    assert_true(os_processes_each(keep_parent_or_first, &info, &error));
    struct os_process *process = os_process_open(info.pid, info.birth, &error);
    assert_non_null(process);
    assert_false(os_process_has_ended(process));
    os_process_close(process);
    assert_null(os_process_open(info.pid, info.birth + 1, &error));
    assert_non_null(strstr(error.text, "now belongs to another"));
}

static void a_missing_file_has_a_real_path_if_its_folder_does(void **state)
{
    (void)state;
    char direct[OS_PATH_BYTES], roundabout[OS_PATH_BYTES];
    assert_true(os_real_path(NULL, FIXTURES "/gone", direct));
    assert_true(os_real_path(FIXTURES "/system", "../gone", roundabout));
    assert_string_equal(direct, roundabout);
    assert_false(os_real_path(FIXTURES, "gone/gone", direct));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pid_with_another_birth_is_another_process),
        cmocka_unit_test(a_missing_file_has_a_real_path_if_its_folder_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
