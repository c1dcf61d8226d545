#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"
#include "sources/linux/kernel_file.h"
#include "sources/uprobes/linux/uprobes.h"

static void add_word(struct buffer *line, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    bool is_plain = word[0] && !word[strspn(word, plain)];
    buffer_add(line, " '", is_plain ? 1 : 2);
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add(line, "'\\'", 3);
        buffer_add(line, word, 1);
    }
    if (!is_plain)
        buffer_add(line, "'", 1);
}

static void write_sudo_command(struct error *command)
{
    char program[PATH_MAX] = "", arguments[4096] = "";
    struct buffer line = {0};
    add_word(&line,
             readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? program : "inferspy");
    ssize_t size = kernel_file_read_once(arguments, sizeof arguments, "/proc/self/cmdline");
    /* By then the file that this run writes is there. */
    bool has_output = false, has_force = false;
    for (ssize_t at = (ssize_t)strlen(arguments) + 1; at < size;) {
        const char *word = arguments + at;
        if (strcmp(word, "--") == 0 && has_output && !has_force)
            add_word(&line, "--force");
        has_force |= strcmp(word, "--force") == 0 || strcmp(word, "--") == 0;
        has_output |= text_starts_with(word, "-o") || text_starts_with(word, "--output");
        add_word(&line, word);
        at += (ssize_t)strlen(word) + 1;
    }
    if (has_output && !has_force)
        add_word(&line, "--force");
    if (line.failed || line.size + sizeof "sudo" > sizeof command->text)
        error_set(command, "run the same command with sudo");
    else
        error_set(command, "sudo%.*s", (int)line.size, (const char *)line.bytes);
    buffer_free(&line);
}

void uprobes_fix(bool lacks_privilege, struct error *fix)
{
    if (!lacks_privilege)
        error_set(fix, "start the program with `inferspy run`");
    else if (geteuid() != 0)
        write_sudo_command(fix);
    else
        error_set(fix, "give inferspy's container or systemd unit the capability SYS_ADMIN");
}
