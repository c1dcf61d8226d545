#include "sources/stacks/linux/address_space.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/sort.h"
#include "sources/linux/kernel_file.h"
#include "sources/stacks/linux/libdw_api.h"

#define RED_ZONE_BYTES 128
#define BARE_FRAME_BYTES 2048
/* No frame is this large, so an address further up is not on the stack. */
#define FARTHEST_FRAME_BYTES ((uint64_t)8 << 20)

struct mapping {
    uint64_t start, end, bias;
    struct binary *binary;
    bool is_readable; /* its file is, and `bias` is known */
    bool is_reported; /* to the session */
};

struct address_space {
    int32_t pid;
    struct map *binaries;
    ARRAY(struct mapping) mappings; /* by start */
    Dwfl *session;                  /* made when needed; it hears of files as stacks reach them */

    /* Of the unwinding in progress. */
    const struct thread_capture *capture;
    struct stack_frame *frames;
    size_t count, capacity;
    bool is_truncated;
};

struct address_space *address_space_create(int32_t pid, struct map *binaries)
{
    struct address_space *space = malloc(sizeof *space);
    if (space)
        *space = (struct address_space){.pid = pid, .binaries = binaries};
    return space;
}

static void end_session(struct address_space *space)
{
    if (!space->session)
        return;
    libdw.dwfl_end(space->session);
    space->session = NULL;
    for (size_t i = 0; i < space->mappings.count; i++)
        space->mappings.items[i].is_reported = false;
}

void address_space_clear(struct address_space *space)
{
    end_session(space);
    while (space->mappings.count)
        space->mappings.items[--space->mappings.count].binary->users--;
}

void address_space_destroy(struct address_space *space)
{
    address_space_clear(space);
    free(space->mappings.items);
    free(space);
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    return SORTED_COUNT_UP_TO(space->mappings, end, address);
}

static struct mapping *mapping_at(const struct address_space *space, uint64_t address)
{
    size_t at = first_ending_after(space, address);
    return at < space->mappings.count && space->mappings.items[at].start <= address
               ? &space->mappings.items[at]
               : NULL;
}

static void insert(struct address_space *space, size_t at, struct mapping mapping)
{
    if (!ARRAY_RESERVE(space->mappings, space->mappings.count + 1))
        return;
    struct mapping *place = space->mappings.items + at;
    memmove(place + 1, place, (space->mappings.count++ - at) * sizeof *place);
    *place = mapping;
    place->is_reported = false;
    place->binary->users++;
}

void address_space_map(struct address_space *space, const struct code_region *region)
{
    struct mapping added = {.start = region->start,
                            .end = region->end,
                            .binary = binary_of(space->binaries, space->pid, region)};
    added.is_readable = added.binary && binary_bias(added.binary, region, &added.bias);
    size_t at = first_ending_after(space, added.start);
    while (at < space->mappings.count && space->mappings.items[at].start < added.end) {
        struct mapping *old = &space->mappings.items[at];
        if (added.binary && old->binary == added.binary && old->bias == added.bias) {
            /* Only a part's protection changed, as when code is patched. */
            added.start = old->start < added.start ? old->start : added.start;
            added.end = old->end > added.end ? old->end : added.end;
        }
        old->binary->users--;
        memmove(old, old + 1, (--space->mappings.count - at) * sizeof *old);
        end_session(space);
    }
    if (!added.binary)
        return;
    insert(space, at, added);
    /* An unloaded library may still be in the session, and span this place with its data. */
    end_session(space);
}

/* Takes "start-end rwxp offset major:minor inode path". False unless it is executable. */
static bool parse_maps_line(char *line, struct code_region *region)
{
    line[strcspn(line, "\n")] = '\0';
    char *at;
    region->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    region->end = strtoull(at + 1, &at, 16);
    if (strlen(at) < sizeof " rwxp" || at[3] != 'x')
        return false;
    region->offset = strtoull(at + sizeof " rwxp", &at, 16);
    unsigned long major = strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    unsigned long minor = strtoul(at + 1, &at, 16);
    region->device = makedev(major, minor);
    region->inode = strtoull(at, &at, 10);
    region->path = at + strspn(at, " ");
    return true;
}

void address_space_read(struct address_space *space)
{
    int descriptor = kernel_file_open("/proc/%d/maps", space->pid);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (!file) {
        kernel_file_close(&descriptor);
        return;
    }
    char *line = NULL;
    size_t capacity = 0;
    for (struct code_region region; getline(&line, &capacity, file) > 0;)
        if (parse_maps_line(line, &region))
            address_space_map(space, &region);
    free(line);
    fclose(file);
}

void address_space_copy(struct address_space *space, const struct address_space *parent)
{
    address_space_clear(space);
    for (size_t i = 0; i < parent->mappings.count; i++)
        insert(space, space->mappings.count, parent->mappings.items[i]);
}

/* Unwinding. */

static int find_no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    (void)found;
    return -1;
}

static pid_t next_thread(Dwfl *session, void *context, void **thread)
{
    (void)session;
    const struct address_space *space = context;
    pid_t tid = *thread ? 0 : space->pid;
    *thread = context;
    return tid;
}

static bool read_stack(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)session;
    struct address_space *space = context;
    const struct thread_capture *capture = space->capture;
    uint64_t offset = address - capture->registers[REGISTER_STACK];
    if (offset < capture->stack_size && capture->stack_size - offset >= sizeof *word) {
        memcpy(word, capture->stack + offset, sizeof *word);
        *word &= CODE_ADDRESS_MASK;
        return true;
    }
    /* An epilogue's rules still point at registers that it has popped. Of those, only the frame
     * pointer matters to the callers, and it has its value back. */
    if (-offset <= RED_ZONE_BYTES) {
        *word = capture->registers[REGISTER_FRAME];
        return true;
    }
    space->is_truncated |= offset < FARTHEST_FRAME_BYTES;
    return false;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    static const uint8_t order[] = {REGISTERS_IN_DWARF_ORDER};
    const struct address_space *space = context;
    Dwarf_Word values[COUNT_OF(order)];
    for (size_t i = 0; i < COUNT_OF(order); i++)
        values[i] = space->capture->registers[order[i]];
    libdw.dwfl_thread_state_register_pc(thread, space->capture->registers[REGISTER_PC]);
    return libdw.dwfl_thread_state_registers(thread, 0, COUNT_OF(order), values);
}

static void report(struct address_space *space, struct mapping *mapping)
{
    if (!mapping || !mapping->is_readable || mapping->is_reported)
        return;
    mapping->is_reported = true;
    libdw_add_file(space->session, mapping->binary->name, mapping->binary->descriptor,
                   mapping->bias);
}

static bool begin_session(struct address_space *space)
{
    static const Dwfl_Callbacks files = {.find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_stack,
                                                  .set_initial_registers = set_registers};
    if (!(space->session = libdw.dwfl_begin(&files)))
        return false;
    /* libdw learns the architecture from any one file. */
    for (size_t i = 0; i < space->mappings.count; i++) {
        if (space->mappings.items[i].is_readable) {
            report(space, &space->mappings.items[i]);
            break;
        }
    }
    if (libdw.dwfl_attach_state(space->session, NULL, space->pid, &threads, space))
        return true;
    end_session(space);
    return false;
}

static void add_frame(struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = mapping_at(space, address);
    struct stack_frame frame = {.function = "[unknown]"};
    if (mapping) {
        frame.module = mapping->binary->name;
        frame.function = mapping->is_readable
                             ? binary_function(mapping->binary, address - mapping->bias)
                             : frame.module;
    }
    space->frames[space->count++] = frame;
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct address_space *space = context;
    Dwarf_Addr address;
    bool is_exact;
    if (!libdw.dwfl_frame_pc(frame, &address, NULL))
        return DWARF_CB_ABORT;
    /* The second call already unwinds this frame, and so needs its file. */
    report(space, mapping_at(space, address));
    if (!libdw.dwfl_frame_pc(frame, &address, &is_exact))
        return DWARF_CB_ABORT;
    if (space->count + 1 == space->capacity) {
        space->is_truncated = true;
        return DWARF_CB_ABORT;
    }
    /* A return address may be the first of the next function. */
    add_frame(space, address - !is_exact);
    return DWARF_CB_OK;
}

/* Replaces the frames from `first` on, and returns the count of all. */
static size_t unwind_from(struct address_space *space, const struct thread_capture *capture,
                          size_t first)
{
    space->capture = capture;
    space->count = first;
    space->is_truncated = false;
    if (space->session || begin_session(space))
        libdw.dwfl_getthread_frames(space->session, space->pid, take_frame, space);
    space->capture = NULL;
    return space->count;
}

static const struct elf_code *code_of(const struct mapping *mapping)
{
    return mapping && mapping->is_readable ? binary_code(mapping->binary) : NULL;
}

static bool is_bare_x86_code(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = mapping_at(space, address);
    const struct elf_code *code = code_of(mapping);
    struct elf_function function;
    return code && code->machine == ELF_X86_64 &&
           !elf_function_at(code, address - mapping->bias, &function);
}

/* True if the bytes before `end`, of which there are `size`, can be a call instruction. */
static bool ends_in_x86_call(const uint8_t *end, size_t size)
{
    if (size >= 5 && end[-5] == 0xe8)
        return true;
    /* An indirect one is FF /2, whose operand byte says how long it is. */
    for (size_t length = 2; length <= 7 && length <= size; length++) {
        const uint8_t *call = end - length;
        unsigned mode = call[1] >> 6, base = call[1] & 7;
        size_t offset = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            length == 2 + (size_t)(mode != 3 && base == 4) + offset)
            return true;
    }
    return false;
}

static bool is_return_address(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = mapping_at(space, address);
    const struct elf_code *code = code_of(mapping);
    struct elf_function caller;
    if (!code || !elf_function_at(code, address - mapping->bias - 1, &caller))
        return false;
    size_t before = address - mapping->bias - caller.code.address;
    return ends_in_x86_call(caller.code.bytes + before, before);
}

/* ONNX Runtime's hottest kernels are assembly with no unwind entries. They keep little on the
 * stack, so the nearest word that points just past a call is taken as the way back. */
static bool unwind_bare_code(struct address_space *space, const struct thread_capture *capture)
{
    const size_t word = sizeof(uint64_t);
    for (size_t at = 0; at < BARE_FRAME_BYTES && at + word <= capture->stack_size; at += word) {
        uint64_t address = elf_u64(capture->stack + at);
        if (!is_return_address(space, address))
            continue;
        struct thread_capture caller = *capture;
        caller.registers[REGISTER_PC] = address - 1;
        caller.registers[REGISTER_STACK] += at + word;
        caller.stack += at + word;
        caller.stack_size -= at + word;
        space->count = 0;
        add_frame(space, capture->registers[REGISTER_PC]);
        /* The caller's frame pointer is either untouched, or was pushed first. */
        size_t untouched = unwind_from(space, &caller, 1);
        struct thread_capture restored = caller;
        if (at) {
            restored.registers[REGISTER_FRAME] = elf_u64(capture->stack + at - word);
            if (unwind_from(space, &restored, 1) < untouched)
                unwind_from(space, &caller, 1);
        }
        return true;
    }
    return false;
}

size_t address_space_unwind(struct address_space *space, const struct thread_capture *capture,
                            struct stack_frame *frames, size_t capacity)
{
    uint64_t address = capture->registers[REGISTER_PC];
    space->frames = frames;
    space->capacity = capacity;
    if (!(is_bare_x86_code(space, address) && unwind_bare_code(space, capture)) &&
        !unwind_from(space, capture, 0))
        add_frame(space, address);
    if (space->is_truncated)
        frames[space->count++] = (struct stack_frame){.function = "[truncated]"};
    return space->count;
}
