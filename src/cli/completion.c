/* inferspy completion: scripts for shells, made from the commands' own tables. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

/* What can be offered for a value or an operand. Its name in the help tells which. */
enum offer {
    OFFER_NOTHING,
    OFFER_FILES,
    OFFER_PROCESSES,
    OFFER_CHOICES,
    OFFER_COMMAND
};

static enum offer value_offer(const struct cli_option *option)
{
    if (strcmp(option->value, "FORMAT") == 0)
        return OFFER_CHOICES;
    if (strcmp(option->value, "TARGET") == 0)
        return OFFER_PROCESSES;
    bool is_path = strstr(option->value, "FILE") || strstr(option->value, "PATH") ||
                   strstr(option->value, "FOLDER") || strstr(option->value, "DIR");
    return is_path ? OFFER_FILES : OFFER_NOTHING;
}

static enum offer operand_offer(const struct cli_syntax *syntax)
{
    const char *usage = syntax->command->arguments;
    if (syntax->stops_at_operand)
        return OFFER_COMMAND;
    if (syntax->command == &completion_command)
        return OFFER_CHOICES;
    if (text_starts_with(usage, "TARGET"))
        return OFFER_PROCESSES;
    return usage[0] == '[' || usage[0] == '-' ? OFFER_NOTHING : OFFER_FILES;
}

static bool needs_value(const struct cli_option *option)
{
    return option->value && !cli_value_is_optional(option);
}

/* Counts --help, which no table lists. NULL past the end. */
static const struct cli_option *option_at(const struct cli_syntax *syntax, size_t index)
{
    if (index == syntax->option_count)
        return &cli_help_option;
    return index < syntax->option_count ? &syntax->options[index] : NULL;
}

/* Prints the offer's `form`. A % in it stands for `choices`, given as "a, b or c" or "a|b|c". */
static void print_offer(const char *form, const char *choices)
{
    int lead = (int)strcspn(form, "%");
    printf("%.*s", lead, form);
    if (!form[lead])
        return;
    for (const char *gap = ""; *choices; choices += strspn(choices, ", |")) {
        int length = (int)strcspn(choices, ", |");
        if (!text_starts_with(choices, "or ")) {
            printf("%s%.*s", gap, length, choices);
            gap = " ";
        }
        choices += length;
    }
    fputs(form + lead + 1, stdout);
}

/* For use between single quotes. The characters of `special` get a backslash. */
static void print_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void describe_commands(void (*reader)(const struct cli_syntax *))
{
    for (size_t i = 0; cli_commands[i]; i++)
        cli_describe(cli_commands[i], reader);
}

static void print_bash_command(const struct cli_syntax *syntax)
{
    static const char *const offers[] = {"nothing", "files", "processes", "'%'", "command"};
    const struct cli_option *option;
    printf("    %s)\n        operands=", syntax->command->name);
    print_offer(offers[operand_offer(syntax)], syntax->command->arguments);
    fputs("\n        options='", stdout);
    for (size_t i = 0; (option = option_at(syntax, i)); i++)
        printf("%s%s", i ? " " : "", option->name);
    fputs("'\n        values=(", stdout);
    for (size_t i = 0; (option = option_at(syntax, i)); i++) {
        const char *const spellings[] = {option->name, option->alias, NULL};
        for (size_t j = 0; needs_value(option) && spellings[j]; j++) {
            printf(" [%s]=", spellings[j]);
            print_offer(offers[value_offer(option)], option->help);
        }
    }
    puts(" )\n        ;;");
}

static void print_bash(void)
{
    fputs("# bash completion for inferspy\n"
          "_inferspy() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} options operands offer ended i\n"
          "    local -A values\n"
          "    local commands='",
          stdout);
    for (size_t i = 0; cli_commands[i]; i++)
        printf("%s ", cli_commands[i]->name);
    puts("help'\n"
         "    COMPREPLY=()\n"
         "    ((COMP_CWORD > 1)) && case ${COMP_WORDS[1]} in");
    describe_commands(print_bash_command);
    puts("    help) operands=$commands options=--man ;;\n"
         "    *) return ;;\n"
         "    esac\n"
         "    ((COMP_CWORD > 1)) || operands=$commands options='--help --version'\n"
         "    # bash splits a word at each = and colon.\n"
         "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "        local past=${COMP_WORDS[i]:-.}\n"
         "        if [[ $past == [=:] ]]; then offer=${offer:-nothing}\n"
         "        elif [[ $offer ]]; then offer=\n"
         "        elif [[ $past == -- && ! $ended ]]; then ended=1\n"
         "        elif [[ $past == -* && ! $ended ]]; then offer=${values[$past]-}\n"
         "        elif [[ $operands == command ]]; then ended=1; break\n"
         "        fi\n"
         "    done\n"
         "    [[ $word == = ]] && word=\n"
         "    [[ $offer || $ended || $word != -* ]] || offer=$options\n"
         "    case ${offer:-$operands} in\n"
         "    nothing) return ;;\n"
         "    files) offer=(-f) ;;\n"
         "    processes) offer=(-W \"$(cat /proc/[0-9]*/comm 2>/dev/null | grep -x "
         "'[[:alnum:]._-]*')\") ;;\n"
         "    command)\n"
         "        declare -F _command_offset >/dev/null && { _command_offset \"$i\"; return; }\n"
         "        ((i == COMP_CWORD)) && offer=(-c) || offer=(-f)\n"
         "        ;;\n"
         "    *) offer=(-W \"${offer:-$operands}\") ;;\n"
         "    esac\n"
         "    [[ ${offer[0]} == -W ]] || compopt -o filenames 2>/dev/null\n"
         "    mapfile -t COMPREPLY < <(compgen \"${offer[@]}\" -- \"$word\")\n"
         "}\n"
         "complete -F _inferspy inferspy");
}

static void print_zsh_command(const struct cli_syntax *syntax)
{
    static const char *const offers[] = {" ", "_files", "_process_names -a", "(%)"};
    enum offer operands = operand_offer(syntax);
    const struct cli_option *option;
    printf("    %s) _arguments -S%s : \\\n", syntax->command->name,
           operands == OFFER_COMMAND ? " -A '-*'" : "");
    for (size_t i = 0; (option = option_at(syntax, i)); i++) {
        const char *const spellings[] = {option->name, option->alias, NULL};
        bool repeats = option->value && strstr(option->value, "...");
        for (size_t j = 0; spellings[j]; j++) {
            const char *joint = needs_value(option) ? "=" : option->value ? "=-" : "";
            printf("        '%s%s%s[", repeats ? "*" : "", spellings[j], j ? "" : joint);
            print_quoted(option->help, "[]\\");
            putchar(']');
            if (option->value) {
                fputs(needs_value(option) ? ":" : "::", stdout);
                print_quoted(option->value, ":\\");
                putchar(':');
                print_offer(offers[value_offer(option)], option->help);
            }
            puts("' \\");
        }
    }
    if (operands == OFFER_COMMAND) {
        fputs("        '*:::command:_normal'", stdout);
    } else if (operands != OFFER_NOTHING) {
        fputs("        '*:operand:", stdout);
        print_offer(offers[operands], syntax->command->arguments);
        putchar('\'');
    }
    puts("        ;;");
}

static void print_zsh(void)
{
    puts("#compdef inferspy\n"
         "_inferspy() {\n"
         "    local -a actions=(");
    for (size_t i = 0; cli_commands[i]; i++) {
        printf("        '%s:", cli_commands[i]->name);
        print_quoted(cli_commands[i]->summary, "");
        puts("'");
    }
    puts("        'help:List the commands, or the options of one'\n"
         "    )\n"
         "    if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "        [[ $PREFIX == -* ]] && compadd -- --help --version || _describe command actions\n"
         "        return\n"
         "    fi\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "    case $words[1] in");
    describe_commands(print_zsh_command);
    puts("    esac\n"
         "}\n"
         "# It may be loaded from fpath, or sourced.\n"
         "if [[ $funcstack[1] == _inferspy ]]; then _inferspy \"$@\"; else compdef _inferspy "
         "inferspy; fi");
}

static void print_fish_command(const struct cli_syntax *syntax)
{
    static const char *const offers[] = {
        "", " -F", " -a '(__fish_complete_proc)'", " -a '%'", " -a '(__inferspy_program)'",
    };
    const char *name = syntax->command->name;
    const struct cli_option *option;
    printf("\ncomplete -c inferspy -n '__inferspy_is \"\" help' -a %s -d '", name);
    print_quoted(syntax->command->summary, "\\");
    puts("'");
    if (operand_offer(syntax) != OFFER_NOTHING) {
        printf("complete -c inferspy -n '__inferspy_is %s'", name);
        print_offer(offers[operand_offer(syntax)], syntax->command->arguments);
        putchar('\n');
    }
    for (size_t i = 0; (option = option_at(syntax, i)); i++) {
        printf("complete -c inferspy -n '__inferspy_takes %s' -l %s", name, option->name + 2);
        if (option->alias)
            printf(" -s %s", option->alias + 1);
        if (needs_value(option)) {
            fputs(value_offer(option) == OFFER_FILES ? " -r" : " -x", stdout);
            print_offer(offers[value_offer(option)], option->help);
        }
        fputs(" -d '", stdout);
        print_quoted(option->help, "\\");
        puts("'");
    }
}

static void print_fish(void)
{
    puts("# fish completion for inferspy\n"
         "function __inferspy_is\n"
         "    set -l words (commandline -opc)\n"
         "    contains -- \"$words[2]\" $argv\n"
         "end\n"
         "function __inferspy_takes\n"
         "    __inferspy_is $argv; and not contains -- -- (commandline -opc)\n"
         "end\n"
         "function __inferspy_program\n"
         "    set -l words (commandline -opc)\n"
         "    set -l end (contains -i -- -- $words); or return\n"
         "    set -e words[1..$end]\n"
         "    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))\n"
         "end\n"
         "complete -c inferspy -f\n"
         "complete -c inferspy -n '__inferspy_is \"\"' -a help -d 'List the commands'\n"
         "complete -c inferspy -n '__inferspy_is \"\"' -l help -d 'List the commands'\n"
         "complete -c inferspy -n '__inferspy_is \"\"' -l version -d 'Print the version'");
    describe_commands(print_fish_command);
}

static int completion_main(char **words)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } shells[] = {{"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
    int status;
    if (!cli_parse(&(struct cli_syntax){&completion_command, NULL, 0, false}, words, &status))
        return status;
    if (!words[0] || words[1])
        return cli_wrong_use(&completion_command, "name one shell");
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        if (strcmp(words[0], shells[i].name) == 0) {
            shells[i].print();
            return fflush(stdout) == 0 ? EXIT_FINE : cli_fail("the script could not be written");
        }
    }
    return cli_wrong_use(&completion_command, "there is no completion for '%s'", words[0]);
}

const struct command completion_command = {
    .name = "completion",
    .arguments = "bash|zsh|fish",
    .summary = "Print the script that lets a shell complete these commands",
    .details = "Packages install it already. Otherwise: source <(inferspy completion bash)",
    .main = completion_main,
};
