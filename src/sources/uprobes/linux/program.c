/* The program is assembled here, so that neither building nor running needs a BPF toolchain. */
#include "sources/uprobes/linux/program.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Offsets into the kernel's struct pt_regs. `result` points to the Status that is returned. */
static const struct {
    int16_t arguments[6], result, stack, frame, address;
} registers =
#if defined(__aarch64__)
    {{0, 8, 16, 24, 32, 40}, 64, 248, 232, 256};
#else
    {{112, 104, 96, 88, 72, 64}, 112, 152, 32, 128};
#endif

/* How much of a session is copied, and in what pieces: one that is not in memory fails alone. */
#define OBJECT_BYTES 1024
#define PART_BYTES 512
#define PARTS_MAX 4
#define PIECE_BYTES 256
/* A shorter std::string lies within its object. */
#define SHORTEST_HEAP_STRING 16
#define STRING_BYTES 32
#define CONTROL_BLOCK_BYTES 24
#define LOWEST_ADDRESS 65536
/* A Status points to its category, its code and then its message. */
#define MESSAGE_OFFSET 8

enum {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
    HELD,
    ROLE,
    OFFSET,
    LENGTH,
    FRAME
};

/* The program's stack. */
enum {
    RECORD = -(int)sizeof(struct probe_record),
    KEY = RECORD - CALL_KEY_BYTES, /* the thread or process, and an address */
    CALL = KEY - CALL_BYTES,       /* where the Status goes, when the call began, and the session */
    SESSION = CALL + 16,
    WORDS = CALL - 32,  /* just read from the process */
    WAKING = WORDS - 8, /* the flags for the ring */
    PARTS = WAKING - 8 * PARTS_MAX,
};
#define FIELD(name) (RECORD + (int)offsetof(struct probe_record, name))

#define CODE_MAX 1280
#define LABELS_MAX 128

struct code {
    const struct program_plan *plan;
    struct bpf_insn at[CODE_MAX];
    int targets[CODE_MAX]; /* the label that an instruction jumps to, or 0 */
    int places[LABELS_MAX];
    int count, labels;
};

static void put(struct code *code, int operation, int to, int from, int offset, int32_t value)
{
    if (code->count < CODE_MAX)
        code->at[code->count++] =
            (struct bpf_insn){(uint8_t)operation, to & 15, from & 15, (int16_t)offset, value};
}

static int new_label(struct code *code)
{
    return ++code->labels;
}

static void place(struct code *code, int label)
{
    code->places[label] = code->count;
}

static void jump_if(struct code *code, int reg, int test, int32_t value, int label)
{
    put(code, BPF_JMP | test, reg, 0, 0, value);
    code->targets[code->count - 1] = label;
}

static void jump(struct code *code, int label)
{
    jump_if(code, 0, BPF_JA, 0, label);
}

static void compute(struct code *code, int to, int operation, int32_t value)
{
    put(code, BPF_ALU64 | operation, to, 0, 0, value);
}

static void set(struct code *code, int to, int32_t value)
{
    compute(code, to, BPF_MOV, value);
}

static void set_wide(struct code *code, int to, int meaning, uint64_t value)
{
    put(code, BPF_LD | BPF_DW, to, meaning, 0, (int32_t)value);
    put(code, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void set_sum(struct code *code, int to, int from, int32_t more)
{
    put(code, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
    if (more)
        compute(code, to, BPF_ADD, more);
}

static void load(struct code *code, int to, int base, int offset)
{
    put(code, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

static void store(struct code *code, int base, int offset, int from)
{
    put(code, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

static void store_number(struct code *code, int width, int base, int offset, int32_t value)
{
    put(code, BPF_ST | BPF_MEM | width, base, 0, offset, value);
}

static void copy_to_frame(struct code *code, int slot, int base, int offset)
{
    load(code, R1, base, offset);
    store(code, FRAME, slot, R1);
}

static void call(struct code *code, int helper)
{
    put(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

static void call_on_key(struct code *code, int helper)
{
    set_wide(code, R1, BPF_PSEUDO_MAP_FD, (uint64_t)code->plan->calls);
    set_sum(code, R2, FRAME, KEY);
    set_sum(code, R3, FRAME, CALL);
    set(code, R4, BPF_ANY);
    call(code, helper);
}

/* Reads from the address in R3. A failure leaves zeros. */
static void read_to_frame(struct code *code, int slot, int size)
{
    set_sum(code, R1, FRAME, slot);
    set(code, R2, size);
    call(code, BPF_FUNC_probe_read_user);
}

static void stamp(struct code *code)
{
    call(code, BPF_FUNC_ktime_get_ns);
    store(code, FRAME, FIELD(time_ns), R0);
}

/* Writes a record with LENGTH bytes from the address in WORDS. */
static void send_bytes(struct code *code, enum probe_kind kind, int room)
{
    int done = new_label(code), was_read = new_label(code);
    set_wide(code, R1, BPF_PSEUDO_MAP_FD, (uint64_t)code->plan->ring);
    set(code, R2, (int)sizeof(struct probe_record) + room);
    set(code, R3, 0);
    call(code, BPF_FUNC_ringbuf_reserve);
    jump_if(code, R0, BPF_JEQ, 0, done);
    set_sum(code, HELD, R0, 0);
    store_number(code, BPF_W, HELD, offsetof(struct probe_record, kind), kind);
    store_number(code, BPF_W, HELD, offsetof(struct probe_record, space),
                 (int32_t)code->plan->space.inode);
    load(code, R1, FRAME, FIELD(tid));
    store(code, HELD, offsetof(struct probe_record, tid), R1);
    store_number(code, BPF_DW, HELD, offsetof(struct probe_record, time_ns), 0);
    load(code, R3, FRAME, WORDS);
    store(code, HELD, offsetof(struct probe_record, memory.address), R3);
    store(code, HELD, offsetof(struct probe_record, memory.size), LENGTH);
    set_sum(code, R1, HELD, sizeof(struct probe_record));
    set_sum(code, R2, LENGTH, 0);
    call(code, kind == PROBE_MESSAGE ? BPF_FUNC_probe_read_user_str : BPF_FUNC_probe_read_user);
    jump_if(code, R0, BPF_JSGE, 0, was_read);
    store_number(code, BPF_DW, HELD, offsetof(struct probe_record, memory.size), 0);
    place(code, was_read);
    set_sum(code, R1, HELD, 0);
    set(code, R2, BPF_RB_NO_WAKEUP);
    call(code, BPF_FUNC_ringbuf_submit);
    place(code, done);
}

static void point_into(struct code *code, int object)
{
    load(code, R3, FRAME, object);
    put(code, BPF_ALU64 | BPF_ADD | BPF_X, R3, OFFSET, 0, 0);
}

/* Copies the start of the object whose address is in that slot, and its strings. */
static void send_object(struct code *code, int object, int size)
{
    int piece = new_label(code), word = new_label(code), next = new_label(code);
    set(code, OFFSET, 0);
    place(code, piece);
    point_into(code, object);
    store(code, FRAME, WORDS, R3);
    set(code, LENGTH, PIECE_BYTES);
    send_bytes(code, PROBE_MEMORY, PIECE_BYTES);
    compute(code, OFFSET, BPF_ADD, PIECE_BYTES);
    jump_if(code, OFFSET, BPF_JLT, size, piece);

    set(code, OFFSET, 0);
    place(code, word);
    point_into(code, object);
    read_to_frame(code, WORDS, 16);
    load(code, LENGTH, FRAME, WORDS + 8);
    jump_if(code, LENGTH, BPF_JLT, SHORTEST_HEAP_STRING, next);
    jump_if(code, LENGTH, BPF_JGE, PROBE_BYTES_MAX, next);
    compute(code, LENGTH, BPF_ADD, 1);
    send_bytes(code, PROBE_MEMORY, PROBE_BYTES_MAX);
    place(code, next);
    compute(code, OFFSET, BPF_ADD, 8);
    jump_if(code, OFFSET, BPF_JLT, size, word);
}

/* Lists the first few objects that the session may have its model or its providers' names in: the
 * target of a shared_ptr that a string follows, or the items of a short vector of strings. */
static void list_parts(struct code *code)
{
    int word = new_label(code), found = new_label(code), next = new_label(code);
    set(code, OFFSET, OBJECT_BYTES);
    place(code, word);
    compute(code, OFFSET, BPF_ADD, -8);
    point_into(code, SESSION);
    read_to_frame(code, WORDS, 32);
    for (int i = 0; i < 3; i++) {
        load(code, R1, FRAME, WORDS + 8 * i);
        jump_if(code, R1, BPF_JLT, LOWEST_ADDRESS, next);
    }
    load(code, LENGTH, FRAME, WORDS);
    load(code, R1, FRAME, WORDS + 24);
    compute(code, R1, BPF_ADD, -1);
    jump_if(code, R1, BPF_JLT, PROBE_BYTES_MAX, found);
    load(code, R1, FRAME, WORDS + 8);
    put(code, BPF_ALU64 | BPF_SUB | BPF_X, R1, LENGTH, 0, 0);
    compute(code, R1, BPF_ADD, -STRING_BYTES);
    jump_if(code, R1, BPF_JSET, ~(PART_BYTES - STRING_BYTES), next);
    place(code, found);
    for (int i = PARTS_MAX - 1; i > 0; i--)
        copy_to_frame(code, PARTS + 8 * i, FRAME, PARTS + 8 * (i - 1));
    store(code, FRAME, PARTS, LENGTH);
    copy_to_frame(code, WORDS, FRAME, WORDS + 8);
    set(code, LENGTH, CONTROL_BLOCK_BYTES);
    send_bytes(code, PROBE_MEMORY, CONTROL_BLOCK_BYTES);
    place(code, next);
    jump_if(code, OFFSET, BPF_JGT, 0, word);
}

/* Copies what names the session: it may be gone before it can be read. */
static void send_session(struct code *code)
{
    /* A failed read leaves zeros that the verifier knows nothing of, so its paths merge. */
    set(code, R3, 0);
    read_to_frame(code, PARTS, 8 * PARTS_MAX);
    list_parts(code);
    send_object(code, SESSION, OBJECT_BYTES);
    for (int i = 0; i < PARTS_MAX; i++)
        send_object(code, PARTS + 8 * i, PART_BYTES);
}

/* Notes the stack pointer as it was at the function's entry. */
static void note_stack(struct code *code)
{
    int done = new_label(code);
    load(code, R1, HELD, registers.stack);
    jump_if(code, ROLE, BPF_JNE, PROBE_QUICK_EXIT, done);
    load(code, R1, HELD, registers.frame);
    compute(code, R1, BPF_ADD, 8);
    set(code, ROLE, PROBE_RAN);
    place(code, done);
    store(code, FRAME, FIELD(stack), R1);
}

static void identify(struct code *code, int quit)
{
    const struct pid_space *space = &code->plan->space;
    put(code, BPF_STX | BPF_MEM | BPF_W, FRAME, ROLE, FIELD(kind), 0);
    store_number(code, BPF_W, FRAME, FIELD(space), (int32_t)space->inode);
    if (space->inode) {
        set_wide(code, R1, 0, space->device);
        set_wide(code, R2, 0, space->inode);
        set_sum(code, R3, FRAME, FIELD(tid));
        set(code, R4, 8);
        call(code, BPF_FUNC_get_ns_current_pid_tgid);
        jump_if(code, R0, BPF_JNE, 0, quit);
    } else {
        call(code, BPF_FUNC_get_current_pid_tgid);
        store(code, FRAME, FIELD(tid), R0);
    }
}

/* A return has the stack pointer of its entry, and finds the call by that. */
static void key_by_call(struct code *code)
{
    copy_to_frame(code, KEY, FRAME, FIELD(tid));
    copy_to_frame(code, KEY + 8, FRAME, FIELD(stack));
}

static void at_entry(struct code *code, int send)
{
    int is_new = new_label(code), is_known = new_label(code);
    copy_to_frame(code, CALL, HELD, registers.result);
    copy_to_frame(code, FIELD(entry.address), HELD, registers.address);
    for (int function = 0; function < ORT_FUNCTIONS; function++) {
        int other = new_label(code);
        jump_if(code, ROLE, BPF_JNE, 2 * function, other);
        copy_to_frame(code, FIELD(entry.session), HELD,
                      registers.arguments[code->plan->session_arguments[function]]);
        place(code, other);
    }
    stamp(code);
    jump_if(code, ROLE, BPF_JEQ, PROBE_CONSTRUCT, send);
    jump_if(code, ROLE, BPF_JEQ, PROBE_DESTROY, send);

    load(code, R1, FRAME, FIELD(tid));
    compute(code, R1, BPF_RSH, 32);
    store(code, FRAME, KEY, R1);
    copy_to_frame(code, KEY + 8, FRAME, FIELD(entry.session));
    store(code, FRAME, SESSION, R1);
    jump_if(code, ROLE, BPF_JEQ, PROBE_INITIALIZE, is_new);
    call_on_key(code, BPF_FUNC_map_lookup_elem);
    jump_if(code, R0, BPF_JEQ, 0, is_new);
    store_number(code, BPF_DW, FRAME, WAKING, BPF_RB_NO_WAKEUP);
    jump(code, is_known);
    place(code, is_new);
    call_on_key(code, BPF_FUNC_map_update_elem);
    jump_if(code, ROLE, BPF_JEQ, PROBE_INITIALIZE, is_known); /* it is copied at the return */
    send_session(code);
    stamp(code);

    place(code, is_known);
    key_by_call(code);
    copy_to_frame(code, CALL + 8, FRAME, FIELD(time_ns));
    call_on_key(code, BPF_FUNC_map_update_elem);
    jump(code, send);
}

static void at_exit(struct code *code, int send)
{
    int wakes = new_label(code), copied = new_label(code);
    stamp(code);
    jump_if(code, ROLE, BPF_JEQ, PROBE_CONSTRUCTED, send);
    jump_if(code, ROLE, BPF_JNE, PROBE_RAN, wakes);
    store_number(code, BPF_DW, FRAME, WAKING, BPF_RB_NO_WAKEUP);
    place(code, wakes);
    key_by_call(code);
    call_on_key(code, BPF_FUNC_map_lookup_elem);
    jump_if(code, R0, BPF_JEQ, 0, send);
    copy_to_frame(code, FIELD(exit.began_ns), R0, 8);
    copy_to_frame(code, SESSION, R0, SESSION - CALL);
    load(code, R3, R0, 0);
    read_to_frame(code, FIELD(exit.failure), 8);
    call_on_key(code, BPF_FUNC_map_delete_elem);
    jump_if(code, ROLE, BPF_JEQ, PROBE_RAN, copied);
    send_session(code);
    place(code, copied);
    load(code, R3, FRAME, FIELD(exit.failure));
    jump_if(code, R3, BPF_JEQ, 0, send);
    compute(code, R3, BPF_ADD, MESSAGE_OFFSET);
    read_to_frame(code, WORDS, 8);
    set(code, LENGTH, PROBE_BYTES_MAX);
    send_bytes(code, PROBE_MESSAGE, PROBE_BYTES_MAX);
}

static void send_record(struct code *code, int quit)
{
    int count = new_label(code);
    set_wide(code, R1, BPF_PSEUDO_MAP_FD, (uint64_t)code->plan->ring);
    set_sum(code, R2, FRAME, RECORD);
    set(code, R3, sizeof(struct probe_record));
    load(code, R4, FRAME, WAKING);
    call(code, BPF_FUNC_ringbuf_output);
    jump_if(code, R0, BPF_JEQ, 0, quit);
    set_wide(code, R1, BPF_PSEUDO_MAP_VALUE, (uint64_t)code->plan->losses);
    jump_if(code, ROLE, BPF_JEQ, PROBE_RUN, count);
    compute(code, R1, BPF_ADD, offsetof(struct probe_losses, others));
    place(code, count);
    set(code, R2, 1);
    put(code, BPF_STX | BPF_XADD | BPF_DW, R1, R2, 0, 0);
}

static void assemble(struct code *code)
{
    int returning = new_label(code), send = new_label(code), quit = new_label(code);
    set_sum(code, HELD, R1, 0);
    if (code->plan->role == ROLE_FROM_COOKIE)
        call(code, BPF_FUNC_get_attach_cookie);
    else
        set(code, R0, code->plan->role);
    set_sum(code, ROLE, R0, 0);
    for (int slot = WORDS; slot < 0; slot += 8)
        store_number(code, BPF_DW, FRAME, slot, 0);
    store_number(code, BPF_DW, FRAME, WAKING, BPF_RB_FORCE_WAKEUP);
    note_stack(code);
    identify(code, quit);
    set_sum(code, R1, ROLE, 0);
    compute(code, R1, BPF_AND, 1);
    jump_if(code, R1, BPF_JNE, 0, returning);
    at_entry(code, send);
    place(code, returning);
    at_exit(code, send);
    place(code, send);
    send_record(code, quit);
    place(code, quit);
    set(code, R0, 0);
    put(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    for (int i = 0; i < code->count; i++)
        if (code->targets[i])
            code->at[i].off = (int16_t)(code->places[code->targets[i]] - i - 1);
}

int bpf_call(int command, void *attributes, size_t size)
{
    return (int)syscall(SYS_bpf, command, attributes, size);
}

int program_load(const struct program_plan *plan)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
    errno = ENOSYS;
    return -1;
#endif
    struct code code = {.plan = plan};
    assemble(&code);
    static const union bpf_attr zeros;
    union bpf_attr attributes = zeros;
    attributes.prog_type = BPF_PROG_TYPE_KPROBE;
    attributes.insn_cnt = (uint32_t)code.count;
    attributes.insns = (uintptr_t)code.at;
    /* The kernel keeps the reading of user memory for programs that the GPL may cover. */
    attributes.license = (uintptr_t) "Dual MIT/GPL";
    attributes.expected_attach_type = plan->role == ROLE_FROM_COOKIE ? ATTACH_UPROBE_MULTI : 0;
    int program;
    do /* a signal interrupts the verifier */
        program = bpf_call(BPF_PROG_LOAD, &attributes, sizeof attributes);
    while (program < 0 && errno == EAGAIN);
    return program;
}
