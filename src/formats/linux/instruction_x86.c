/* x86-64 is decoded by Zydis. Distributions ship it only as a shared library, so it is loaded when
 * first needed, and everything else works without it. */
#include "formats/instruction.h"

#ifdef INFERSPY_ZYDIS

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char library_name[32];
static ZydisDecoder decoder;
static __typeof__(ZydisDecoderDecodeInstruction) *decode_instruction;

static void load(void)
{
    snprintf(library_name, sizeof library_name, "libZydis.so.%d.%d",
             ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    __typeof__(ZydisDecoderInit) *init = dlsym(library, "ZydisDecoderInit");
    __typeof__(ZydisDecoderEnableMode) *enable = dlsym(library, "ZydisDecoderEnableMode");
    if (init && enable &&
        ZYAN_SUCCESS(init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) &&
        ZYAN_SUCCESS(enable(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE)))
        decode_instruction = dlsym(library, "ZydisDecoderDecodeInstruction");
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    if (decoded->raw.imm[0].is_relative && decoded->mnemonic != ZYDIS_MNEMONIC_CALL)
        return INSTRUCTION_BRANCH;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return INSTRUCTION_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        return INSTRUCTION_COMPUTED_JUMP;
    case ZYDIS_MNEMONIC_ENDBR64:
        return INSTRUCTION_LANDING;
    case ZYDIS_MNEMONIC_ADD:
        return decoded->raw.modrm.mod == 3 && decoded->raw.imm[0].size == 0 ? INSTRUCTION_SUM
                                                                            : INSTRUCTION_PLAIN;
    default:
        return INSTRUCTION_PLAIN;
    }
}

static bool decode(struct elf_span code, struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(decode_instruction(&decoder, NULL, code.bytes, code.size, &decoded)))
        return false;
    *instruction = (struct instruction){.kind = kind_of(&decoded), .size = decoded.length};
    if (instruction->kind == INSTRUCTION_BRANCH)
        instruction->target = code.address + decoded.length + (uint64_t)decoded.raw.imm[0].value.s;
    return true;
}

instruction_decoder *x86_decoder(struct error *error)
{
    pthread_once(&once, load);
    if (decode_instruction)
        return decode;
    error_set(error,
              "placing probes on x86-64 takes the Zydis decoder, and %s could not be loaded "
              "(on Debian or Ubuntu: apt install libzydis%s)",
              library_name, library_name + strlen("libZydis.so."));
    return NULL;
}

#else

instruction_decoder *x86_decoder(struct error *error)
{
    error_set(error, "placing probes on x86-64 takes the Zydis 4 decoder, and this inferspy was "
                     "built without its headers (libzydis-dev)");
    return NULL;
}

#endif
