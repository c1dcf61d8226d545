#include "monitor/targets_match.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascii.h"
#include "base/text.h"

#define CUT_NAME_LENGTH 15
#define NAMES_MAX 4
#define FOLDED_BYTES 256
#define TOO_FAR INT_MAX

/* Each list of words has a space on both sides of every word. */
static const struct interpreter {
    const char *names;        /* less any version, as in python3.12 */
    const char *with_a_value; /* options whose value is not the script */
    const char *with_code;    /* options that mean that there is no script */
    const char *subcommands;
} interpreters[] = {
    {" python pythonw pypy py ", " -W -X --check-hash-based-pycs ", " -c - ", ""},
    {" node nodejs bun deno ", " -r --require --import --loader --env-file -C ",
     " -e --eval -p --print - ", " run "},
    {" java javaw ",
     " -cp -classpath --class-path -p --module-path --add-opens --add-exports --add-modules ", "",
     ""},
    {" dotnet mono ", " --runtimeconfig --depsfile --additionalprobingpath --roll-forward ",
     " run build test watch ", " exec "},
    {" ruby perl php lua julia ", " -I -d ", " -e -E -r ", ""},
    {" sh bash dash zsh ksh ash ", " -o -O --rcfile --init-file ", " -c -lc -ic -ec -xc -s ", ""},
};

static size_t length_without(const char *name, const char *suffix)
{
    size_t length = strlen(name), size = strlen(suffix);
    if (length <= size)
        return length;
    for (size_t i = 0; i < size; i++)
        if (ascii_lower(name[length - size + i]) != suffix[i])
            return length;
    return length - size;
}

/* Lower case, with no .exe. */
static void fold(char out[FOLDED_BYTES], const char *name)
{
    size_t length = (size_t)min_i64((int64_t)length_without(name, ".exe"), FOLDED_BYTES - 1);
    for (size_t i = 0; i < length; i++)
        out[i] = ascii_lower(name[i]);
    out[length] = '\0';
}

static bool is_listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    if (!length || strchr(word, ' '))
        return false;
    for (const char *at = strstr(list, word); at; at = strstr(at + 1, word))
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static const struct interpreter *find_interpreter(const char *path)
{
    char name[FOLDED_BYTES];
    fold(name, text_file_name(path));
    name[strcspn(name, "0123456789")] = '\0';
    for (size_t i = 0; i < COUNT_OF(interpreters); i++)
        if (is_listed(interpreters[i].names, name))
            return &interpreters[i];
    return NULL;
}

static const char *next_argument(const struct candidate *candidate, const char *word)
{
    word += strlen(word) + 1;
    return word < candidate->arguments + candidate->arguments_size ? word : NULL;
}

int64_t target_pid(const char *text)
{
    return *text && !text[strspn(text, "0123456789")] ? strtoll(text, NULL, 10) : UNKNOWN;
}

bool target_is_path(const char *text)
{
    return text_file_name(text) != text;
}

const char *candidate_script(const struct candidate *candidate)
{
    const char *word = candidate->arguments;
    const struct interpreter *interpreter = find_interpreter(candidate->program);
    interpreter = interpreter ? interpreter : find_interpreter(word);
    while (interpreter && word && (word = next_argument(candidate, word))) {
        if (is_listed(interpreter->with_code, word))
            break;
        if (is_listed(interpreter->with_a_value, word))
            word = next_argument(candidate, word);
        else if (word[0] != '-' && word[0] != '@' && !is_listed(interpreter->subcommands, word))
            return *word ? word : NULL;
    }
    return NULL;
}

static bool is_cut_from(const char *name, const char *path)
{
    const char *whole = path ? text_file_name(path) : "";
    return strlen(name) == CUT_NAME_LENGTH && strlen(whole) > CUT_NAME_LENGTH &&
           text_starts_with(whole, name);
}

const char *candidate_name(const struct candidate *candidate)
{
    const char *paths[] = {candidate->program, candidate->arguments, candidate_script(candidate)};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (is_cut_from(candidate->name, paths[i]))
            return text_file_name(paths[i]);
    return candidate->name;
}

/* A program may write a title over its arguments, and a path in that is not its own. */
static const char *started_as(const struct candidate *candidate)
{
    const char *first = candidate->arguments;
    return strchr(first, ' ') && !next_argument(candidate, first) ? "" : first;
}

/* Some may be "". */
static void list_names(const struct candidate *candidate, const char *names[NAMES_MAX])
{
    const char *script = candidate_script(candidate);
    names[0] = candidate_name(candidate);
    names[1] = text_file_name(candidate->program);
    names[2] = text_file_name(started_as(candidate));
    names[3] = script ? text_file_name(script) : "";
}

/* Either may lack the other's .exe, and the text may lack a .NET program's .dll. */
static bool is_named(const char *name, const char *text)
{
    size_t length = length_without(text, ".exe");
    return length && strncmp(name, text, length) == 0 &&
           (length_without(name, ".exe") == length || length_without(name, ".dll") == length ||
            strcmp(name, text) == 0);
}

static bool has_in_arguments(const struct candidate *candidate, const char *text)
{
    for (const char *word = candidate->arguments; (word = next_argument(candidate, word));)
        if (strstr(word, text))
            return true;
    return false;
}

/* A shell, sudo or wrapper that passed inferspy its arguments. */
static bool is_launcher(const struct target_query *query, const struct candidate *candidate)
{
    if (!candidate->is_ancestor)
        return false;
    for (const char *word = candidate->arguments; (word = next_argument(candidate, word));)
        if (strcmp(word, "attach") == 0 || strstr(word, " attach "))
            return has_in_arguments(candidate, query->text);
    return false;
}

static bool is_slash(char letter)
{
    return letter == '/' || letter == '\\';
}

static bool is_windows_path(const char *path)
{
    return path[0] == '\\' || (path[0] && path[1] == ':');
}

/* Windows' real paths start with \\?\, or with \\?\UNC for the first slash of a share's. */
static const char *without_prefix(const char *path)
{
    if (text_starts_with(path, "\\\\?\\UNC\\"))
        return path + strlen("\\\\?\\UNC");
    if (text_starts_with(path, "\\\\?\\"))
        return path + strlen("\\\\?\\");
    return path + text_starts_with(path, "\\\\");
}

static bool is_same_on_windows(char a, char b)
{
    return ascii_lower(a) == ascii_lower(b) || (is_slash(a) && is_slash(b));
}

static bool is_spelled_as(const char *path, const char *text)
{
    bool is_windows = is_windows_path(path);
    bool is_absolute = text[0] == '/' || is_windows_path(text);
    path = without_prefix(path);
    text = without_prefix(text);
    while (text[0] == '.' && is_slash(text[1]))
        text += 2;
    size_t length = length_without(text, ".exe"), own_length = length_without(path, ".exe");
    if (!length || own_length < length)
        return false;
    const char *end = path + own_length - length;
    if (end != path && (is_absolute || !is_slash(end[-1])))
        return false;
    for (size_t i = 0; i < length; i++)
        if (is_windows ? !is_same_on_windows(end[i], text[i]) : end[i] != text[i])
            return false;
    return true;
}

static bool has_path_spelled_as(const struct candidate *candidate, const char *text)
{
    const char *paths[] = {candidate->program, candidate->script_path, started_as(candidate),
                           candidate_script(candidate)};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && is_spelled_as(paths[i], text))
            return true;
    return false;
}

static bool is_match(const struct target_query *query, const struct candidate *candidate)
{
    if (is_launcher(query, candidate))
        return false;
    if (query->real_path)
        return is_named(candidate->program, query->real_path) ||
               is_named(candidate->script_path, query->real_path);
    if (target_is_path(query->text))
        return has_path_spelled_as(candidate, query->text);
    const char *names[NAMES_MAX];
    list_names(candidate, names);
    for (size_t i = 0; i < NAMES_MAX; i++)
        if (is_named(names[i], query->text))
            return true;
    return false;
}

static bool is_older(const struct candidate *a, const struct candidate *b)
{
    return a->birth != b->birth ? a->birth < b->birth : a->pid < b->pid;
}

size_t targets_match(const struct target_query *query, const struct candidate *candidates,
                     size_t count, size_t *matches)
{
    size_t found = 0;
    /* The script that runs `attach python` is meant only if there is no other. */
    for (int ancestors = 0; ancestors < 2 && !found; ancestors++) {
        for (size_t i = 0; i < count; i++) {
            if (candidates[i].is_ancestor != ancestors || !is_match(query, &candidates[i]))
                continue;
            size_t place = found++;
            for (; place && is_older(&candidates[i], &candidates[matches[place - 1]]); place--)
                matches[place] = matches[place - 1];
            matches[place] = i;
        }
    }
    return found;
}

static int distance_between(const char *wanted, const char *name)
{
    char folded[FOLDED_BYTES];
    fold(folded, name);
    size_t length = strlen(wanted), own_length = strlen(folded);
    if (!length || !own_length)
        return TOO_FAR;
    int distance = text_distance(wanted, folded);
    bool is_near = distance <= (length > 2) + (length > 4) ||
                   (length >= 3 && strstr(folded, wanted)) ||
                   (own_length >= 4 && 2 * own_length >= length && strstr(wanted, folded));
    return is_near ? distance : TOO_FAR;
}

static void rank(struct near_miss *misses, size_t *count, struct near_miss miss)
{
    for (size_t i = 0; i < *count; i++)
        if (strcmp(misses[i].name, miss.name) == 0)
            return;
    size_t place = *count;
    *count += *count < NEAR_MISSES_MAX;
    for (; place && misses[place - 1].distance > miss.distance; place--)
        if (place < NEAR_MISSES_MAX)
            misses[place] = misses[place - 1];
    if (place < NEAR_MISSES_MAX)
        misses[place] = miss;
}

size_t targets_near_misses(const struct target_query *query, const struct candidate *candidates,
                           size_t count, struct near_miss misses[NEAR_MISSES_MAX])
{
    char wanted[FOLDED_BYTES];
    fold(wanted, text_file_name(query->text));
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const char *names[NAMES_MAX];
        list_names(&candidates[i], names);
        struct near_miss best = {"", candidates[i].pid, TOO_FAR};
        for (size_t n = 0; n < NAMES_MAX; n++) {
            int distance = distance_between(wanted, names[n]);
            if (distance < best.distance)
                best = (struct near_miss){names[n], candidates[i].pid, distance};
        }
        if (best.distance != TOO_FAR && !is_launcher(query, &candidates[i]))
            rank(misses, &found, best);
    }
    return found;
}

/* Windows keeps a dead parent's pid, which a younger process may have taken. */
static bool is_child_of(const struct candidate *child, const struct candidate *parent)
{
    return child->parent_pid == parent->pid && child != parent && parent->birth <= child->birth;
}

const struct candidate *candidate_parent(const struct candidate *candidate,
                                         const struct candidate *candidates, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_child_of(candidate, &candidates[i]))
            return &candidates[i];
    return NULL;
}

void targets_add_descendants(const struct candidate *candidates, size_t count, bool *taken)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t parent = 0; parent < count; parent++)
            for (size_t i = 0; taken[parent] && i < count; i++)
                if (!taken[i] && is_child_of(&candidates[i], &candidates[parent]))
                    grew = taken[i] = true;
    }
}
