/* libFuzzer's entry. It is compiled once for each target, which FUZZ_TARGET names. */
#include "fuzz.h"

#ifndef FUZZ_TARGET /* for the linter */
#define FUZZ_TARGET fuzz_recording
#endif

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    FUZZ_TARGET(bytes, size);
    return 0;
}
