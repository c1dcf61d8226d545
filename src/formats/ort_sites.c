#include "formats/ort_sites.h"

#include "formats/code_search.h"
#include "formats/function_walk.h"

#include <string.h>

_Static_assert(WALK_RETURNS_MAX <= SITE_EXITS_MAX, "every return needs a site");

#define TINY_FUNCTION_BYTES 32

/* A function is the one that uses both of its messages. They are written to log streams, so no
 * compiler builds them from immediates, as it may a short std::string. It must also log under its
 * own name: code that has moved into a lambda takes a closure where the session would be. */
static const struct signature {
    const char *title;
    const char *messages[2];
    const char *names[2];
    bool returns_status;
} signatures[ORT_FUNCTIONS] = {
    [ORT_CONSTRUCT] = {"the session's constructor",
                       {"Creating and using per session threadpools",
                        "Using global/env threadpools"},
                       {"ConstructorCommon"},
                       false},
    [ORT_INITIALIZE] = {"InferenceSession::Initialize",
                        {"Session has already been initialized.", "Model was not loaded"},
                        {"Initialize"},
                        true},
    [ORT_RUN] = {"InferenceSession::Run",
                 {"Running with tag: ", "Session was not initialized"},
                 {"Run", "RunImpl"},
                 true},
    [ORT_DESTROY] = {"the session's destructor",
                     {"Error during EndProfiling(): ", "Unknown error during EndProfiling()"},
                     {"~InferenceSession"},
                     false},
};

struct finder {
    struct elf_code elf;
    instruction_decoder *decode;
};

/* The distinct functions that use a literal. A cold part counts as the function that owns it. */
struct users {
    struct elf_span functions[LITERAL_USES_MAX];
    size_t count;
};

static bool is_among(const struct users *users, uint64_t address)
{
    for (size_t i = 0; i < users->count; i++)
        if (users->functions[i].address == address)
            return true;
    return false;
}

static bool logs_as(const struct elf_code *elf, struct elf_span code, const char *const names[2])
{
    return code.size <= WALK_PART_BYTES_MAX && (code_uses_text(elf, code, names[0]) ||
                                                (names[1] && code_uses_text(elf, code, names[1])));
}

static void list_users(const struct finder *finder, const struct literal *literal,
                       const char *const names[2], struct users *users)
{
    users->count = 0;
    for (size_t i = 0; i < literal->use_count; i++) {
        struct elf_function user;
        if (!elf_function_at(&finder->elf, literal->uses[i], &user) ||
            !logs_as(&finder->elf, user.code, names) ||
            (user.is_cold_part && !function_owning(&finder->elf, finder->decode, user.code, &user)))
            continue;
        if (!is_among(users, user.code.address))
            users->functions[users->count++] = user.code;
    }
}

static bool find_function(const struct finder *finder, enum ort_function which,
                          const struct literal messages[2], struct elf_span *function,
                          struct error *error)
{
    struct users users[2];
    for (size_t i = 0; i < 2; i++) {
        if (messages[i].copy_count == 0)
            return error_set(error, "the message \"%s\" is absent", messages[i].text);
        if (messages[i].is_too_common)
            return error_set(error, "the message \"%s\" is in too many places", messages[i].text);
        list_users(finder, &messages[i], signatures[which].names, &users[i]);
    }
    size_t matches = 0;
    for (size_t i = 0; i < users[0].count; i++) {
        if (is_among(&users[1], users[0].functions[i].address)) {
            *function = users[0].functions[i];
            matches++;
        }
    }
    return matches == 1 || error_set(error, "%zu functions use its messages, not one", matches);
}

static uint64_t file_offset(const struct elf_code *elf, uint64_t address)
{
    return (uint64_t)(elf->text.bytes - elf->file) + (address - elf->text.address);
}

static bool find_sites(const struct finder *finder, enum ort_function which,
                       const struct literal messages[2], struct function_sites *sites,
                       struct error *error)
{
    struct elf_span function = {0};
    struct function_walk walk;
    if (!find_function(finder, which, messages, &function, error) ||
        !function_walk(&finder->elf, finder->decode, function, &walk, error))
        return false;
    if (which != ORT_DESTROY) {
        if (walk.has_tail_call || walk.return_count == 0)
            return error_set(error, "it does not always end in a return of its own");
        for (size_t i = 0; i < walk.return_count; i++)
            sites->exits[sites->exit_count++] = file_offset(&finder->elf, walk.returns[i]);
    }
    sites->entry = file_offset(&finder->elf, walk.entry);
    sites->session_argument = finder->elf.machine == ELF_X86_64 && signatures[which].returns_status;
    return true;
}

/* 1.NN.N, which rules out the versions of zlib and SQLite, whose functions are alike. */
static bool is_version(struct elf_span text, size_t size_max)
{
    const char *version = (const char *)text.bytes, *digits = "0123456789";
    if (!memchr(version, 0, text.size < size_max ? text.size : size_max) ||
        strncmp(version, "1.", 2) != 0 || strspn(version + 2, digits) != 2 || version[4] != '.')
        return false;
    return version[5] && version[5 + strspn(version + 5, digits)] == 0;
}

/* ONNX's own version is among the constants too, but GetVersionString returns this one. */
static void find_version(const struct elf_code *elf, struct ort_sites *sites)
{
    const char *version = NULL;
    uint64_t stretch = 0;
    for (size_t i = 0; i + 1 < elf->function_count; i++) {
        uint64_t start = elf_function_start(elf, i), address;
        elf_code_pass(elf, start, &stretch);
        if (elf_function_start(elf, i + 1) - start > TINY_FUNCTION_BYTES ||
            !code_returns_address(elf, start, &address))
            continue;
        struct elf_span text = elf_span_from(elf->constants, address);
        if (!text.bytes || !is_version(text, sizeof sites->version))
            continue;
        if (version && strcmp(version, (const char *)text.bytes) != 0)
            return;
        version = (const char *)text.bytes;
    }
    if (version)
        memcpy(sites->version, version, strlen(version) + 1);
}

bool ort_sites_find(const uint8_t *file, size_t size, const struct elf_pager *pager,
                    struct ort_sites *sites, struct error *error)
{
    struct finder finder;
    *sites = (struct ort_sites){0};
    if (!elf_code_open(file, size, &finder.elf, error))
        return false;
    finder.elf.pager = pager;

    struct literal messages[2 * ORT_FUNCTIONS];
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        messages[i] = (struct literal){.text = signatures[i / 2].messages[i % 2]};
    code_search(&finder.elf, messages, COUNT_OF(messages));
    if (messages[0].copy_count == 0)
        return error_set(error, "it lacks ONNX Runtime's log messages, so it is another library "
                                "or a build that inferspy does not recognise");

    struct ort_sites found = {.machine =
                                  finder.elf.machine == ELF_ARM64 ? SITE_ARM64 : SITE_X86_64};
    finder.decode = found.machine == SITE_ARM64 ? arm64_decode : x86_decoder(error);
    if (!finder.decode)
        return false;
    for (size_t which = 0; which < ORT_FUNCTIONS; which++) {
        struct error reason;
        if (!find_sites(&finder, which, &messages[2 * which], &found.functions[which], &reason) &&
            which != ORT_DESTROY)
            return error_set(error, "%s was not recognised in this build: %s",
                             signatures[which].title, reason.text);
    }
    find_version(&finder.elf, &found);
    *sites = found;
    return true;
}
