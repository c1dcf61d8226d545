/* A session's members move from release to release, so each is known by its shape in libstdc++'s
 * terms, and not by an offset. docs/probe-sites.md gives the evidence for each. */
#include "formats/ort_memory.h"

#include "formats/elf_code.h"

#include <stdio.h>
#include <string.h>

#define WORD 8
#define STRING_SIZE 32 /* the text's address, its length, and then its capacity or the text */
#define STRING_ROOM 15
#define SHARED_POINTER_SIZE 16
#define TEXT_LENGTH_MAX (1 << 30)
#define LOAD_FACTOR_AT 32 /* in an unordered_map */
#define FLOAT_ONE 0x3f800000

/* How far to look. A session is over 2.5 kB, so what follows it in memory has none of these members
 * within reach. */
#define SESSION_BYTES 4096
#define SESSION_HEAD_BYTES 1024
#define MODEL_BYTES 512
#define MESSAGE_BYTES 256
#define PROVIDERS_MAX 16
#define METADATA_STRINGS 5

/* A copy of the start of an object. What could not be read is zeros. */
struct object {
    const struct memory_reader *memory;
    uint64_t address;
    uint8_t bytes[SESSION_BYTES];
};

static void copy_object(const struct memory_reader *memory, uint64_t address, size_t size,
                        struct object *object)
{
    const size_t page = 4096;
    *object = (struct object){.memory = memory, .address = address};
    for (size_t at = 0, step; at < size; at += step) {
        step = page - (address + at) % page;
        step = step < size - at ? step : size - at;
        if (!memory->read(memory->context, address + at, object->bytes + at, step)) {
            memset(object->bytes + at, 0, step);
            break;
        }
    }
}

static uint64_t word_at(const struct object *object, size_t at)
{
    return at <= sizeof object->bytes - WORD ? elf_u64(object->bytes + at) : 0;
}

static bool is_pointer(uint64_t word)
{
    return word >= 4096 && word % WORD == 0;
}

static bool is_string(const struct object *object, size_t at)
{
    if (at > sizeof object->bytes - STRING_SIZE)
        return false;
    uint64_t text = word_at(object, at), length = word_at(object, at + WORD);
    if (text == object->address + at + 2 * WORD)
        return length <= STRING_ROOM && object->bytes[at + 2 * WORD + length] == 0;
    uint64_t capacity = word_at(object, at + 2 * WORD);
    return is_pointer(text) && capacity > STRING_ROOM && capacity < TEXT_LENGTH_MAX &&
           length <= capacity;
}

/* Leaves "" unless there is a string that fits, and ends where its length says. */
static bool read_string(const struct object *object, size_t at, char *out, size_t size)
{
    const struct memory_reader *memory = object->memory;
    uint64_t length = word_at(object, at + WORD);
    if (is_string(object, at) && length < size &&
        memory->read(memory->context, word_at(object, at), out, length + 1) &&
        memchr(out, 0, length + 1) == out + length)
        return true;
    out[0] = 0;
    return false;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* The control block has a table of methods, two counts, and then the object or its address. */
static bool is_shared_pointer(const struct object *object, size_t at)
{
    uint64_t target = word_at(object, at), control = word_at(object, at + WORD);
    uint8_t block[3 * WORD];
    return is_pointer(target) && is_pointer(control) &&
           object->memory->read(object->memory->context, control, block, sizeof block) &&
           is_pointer(elf_u64(block)) && elf_u32(block + WORD) > 0 &&
           (target == control + 2 * WORD || target == elf_u64(block + 2 * WORD));
}

static bool may_be_model(const struct object *session, size_t at)
{
    return is_string(session, at + SHARED_POINTER_SIZE) && is_shared_pointer(session, at);
}

static bool model_has_path(const struct memory_reader *memory, uint64_t address, const char *path)
{
    struct object model;
    char text[ORT_PATH_SIZE];
    copy_object(memory, address, MODEL_BYTES, &model);
    for (size_t at = 0; at < MODEL_BYTES; at += WORD)
        if (read_string(&model, at, text, sizeof text) && strcmp(text, path) == 0)
            return true;
    return false;
}

/* model_location_ follows the pointer to the model, which keeps a copy unless it is in ORT's own
 * format. No option of the session is in such a place. */
static void read_path(const struct object *session, struct ort_session_facts *facts)
{
    char path[ORT_PATH_SIZE];
    size_t matches = 0;
    for (size_t at = 0; at < SESSION_HEAD_BYTES; at += WORD) {
        if (!may_be_model(session, at) ||
            !read_string(session, at + SHARED_POINTER_SIZE, path, sizeof path) || !path[0])
            continue;
        if (model_has_path(session->memory, word_at(session, at), path) ||
            ends_with(path, ".ort")) {
            memcpy(facts->path, path, strlen(path) + 1);
            matches++;
        }
    }
    /* ORT makes up that name for a model from memory whose weights are in a folder. */
    if (matches != 1 || ends_with(facts->path, "/virtual_model.onnx"))
        facts->path[0] = 0;
}

/* ModelMetadata is five strings, of which the graph's name is the second, a number and a map. */
static bool is_metadata(const struct object *session, size_t at)
{
    for (size_t i = 0; i < METADATA_STRINGS; i++)
        if (!is_string(session, at + i * STRING_SIZE))
            return false;
    size_t map = at + METADATA_STRINGS * STRING_SIZE + WORD;
    return is_pointer(word_at(session, map)) &&
           (uint32_t)word_at(session, map + LOAD_FACTOR_AT) == FLOAT_ONE;
}

/* Protobuf keeps a message's string behind a pointer, with flags in its low bits. */
static bool message_has_text(const struct memory_reader *memory, uint64_t address, const char *text)
{
    struct object message, field;
    char held[ORT_NAME_SIZE];
    copy_object(memory, address, MESSAGE_BYTES, &message);
    for (size_t at = WORD; at < MESSAGE_BYTES; at += WORD) {
        uint64_t pointer = word_at(&message, at) & ~UINT64_C(3);
        if (!is_pointer(pointer))
            continue;
        copy_object(memory, pointer, STRING_SIZE, &field);
        if (read_string(&field, 0, held, sizeof held) && strcmp(held, text) == 0)
            return true;
    }
    return false;
}

/* A model starts with its ModelProto, which points to the GraphProto. */
static bool graph_has_name(const struct object *session, const char *name)
{
    size_t at = 0;
    while (at < SESSION_HEAD_BYTES && !may_be_model(session, at))
        at += WORD;
    if (at == SESSION_HEAD_BYTES)
        return false;
    struct object model;
    copy_object(session->memory, word_at(session, at), MESSAGE_BYTES, &model);
    for (size_t field = MESSAGE_BYTES - WORD; field > 0; field -= WORD)
        if (is_pointer(word_at(&model, field)) &&
            message_has_text(session->memory, word_at(&model, field), name))
            return true;
    return false;
}

static void read_name(const struct object *session, struct ort_session_facts *facts)
{
    size_t at = 0;
    while (at < SESSION_BYTES && !is_metadata(session, at))
        at += WORD;
    if (read_string(session, at + STRING_SIZE, facts->name, sizeof facts->name) && facts->name[0] &&
        !graph_has_name(session, facts->name))
        facts->name[0] = 0;
}

/* How many items a vector holds; 0 if it is no vector of items of that size. */
static uint64_t vector_count(const struct object *object, size_t at, size_t item_size)
{
    uint64_t begin = word_at(object, at), end = word_at(object, at + WORD);
    bool sound = is_pointer(begin) && begin <= end && end <= word_at(object, at + 2 * WORD);
    return sound && (end - begin) % item_size == 0 ? (end - begin) / item_size : 0;
}

/* ExecutionProviders starts with a vector of the providers, and a vector of their names. */
static bool read_providers_at(const struct object *session, size_t at, char *out, size_t size)
{
    size_t names_at = at + 3 * WORD, used = 0;
    uint64_t count = vector_count(session, at, SHARED_POINTER_SIZE);
    if (count == 0 || count > PROVIDERS_MAX ||
        vector_count(session, names_at, STRING_SIZE) != count)
        return false;
    struct object names;
    copy_object(session->memory, word_at(session, names_at), count * STRING_SIZE, &names);
    for (size_t i = 0; i < count; i++) {
        char name[128];
        if (!read_string(&names, i * STRING_SIZE, name, sizeof name))
            return false;
        used += (size_t)snprintf(out + used, size - used, "%s%s", i ? "," : "", name);
        if (used >= size)
            return false;
    }
    return strstr(out, "ExecutionProvider") != NULL;
}

static void read_providers(const struct object *session, struct ort_session_facts *facts)
{
    for (size_t at = 0; at < SESSION_HEAD_BYTES; at += WORD)
        if (read_providers_at(session, at, facts->providers, sizeof facts->providers))
            return;
    facts->providers[0] = 0;
}

void ort_session_read(const struct ort_sites *sites, const struct memory_reader *memory,
                      uint64_t session, struct ort_session_facts *facts)
{
    (void)sites; /* the shapes are the same on both machines, and in every release so far */
    struct object object;
    *facts = (struct ort_session_facts){.intra_op_threads = UNKNOWN};
    copy_object(memory, session, SESSION_BYTES, &object);
    read_path(&object, facts);
    read_name(&object, facts);
    read_providers(&object, facts);
}
