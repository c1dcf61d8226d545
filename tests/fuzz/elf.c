/* An ELF file: how it is run, and where ONNX Runtime could be probed in it. */
#include "formats/elf.h"

#include "formats/ort_sites.h"
#include "fuzz.h"

bool fuzz_elf(const uint8_t *bytes, size_t size)
{
    struct ort_sites sites;
    struct error error;
    elf_summarise(bytes, size, &(struct elf_summary){0});
    if (!ort_sites_find(bytes, size, NULL, &sites, &error))
        return false;
    for (size_t i = 0; i < ORT_FUNCTIONS; i++) {
        const struct function_sites *function = &sites.functions[i];
        REQUIRE(function->entry < size && function->exit_count <= SITE_EXITS_MAX);
        for (size_t j = 0; j < function->exit_count; j++)
            REQUIRE(function->exits[j] < size);
    }
    return true;
}
