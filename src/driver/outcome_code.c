#include <string.h>

#include "base/display.h"
#include "driver/outcome.h"
#include "driver/providers.h"

/* A string literal that means the same in Python and in C++. */
static void put_literal(FILE *stream, const char *text)
{
    fputc('"', stream);
    while (*text) {
        const char *start = text;
        uint32_t character = display_next(&text, strlen(text));
        if (character == '"' || character == '\\')
            fprintf(stream, "\\%c", (char)character);
        else if (display_is_hazard(character) || character < ' ' || character == 0xFFFD)
            fprintf(stream, character < 0x100 ? "\\%03o" : "\\U%08x", (unsigned)character);
        else
            fwrite(start, 1, (size_t)(text - start), stream);
    }
    fputc('"', stream);
}

static void put_options(FILE *stream, const struct job_pairs *pairs, bool is_python)
{
    fputc('{', stream);
    for (size_t i = 0; i < pairs->count; i++) {
        fprintf(stream, "%s%s", i ? ", " : "", is_python ? "" : "{");
        put_literal(stream, pairs->items[i].name);
        fputs(is_python ? ": " : ", ", stream);
        put_literal(stream, pairs->items[i].value);
        fputs(is_python ? "" : "}", stream);
    }
    fputc('}', stream);
}

static void put_python(FILE *stream, const struct job *job)
{
    const struct job_settings *settings = &job->settings;
    fputs("\n# Python\noptions = onnxruntime.SessionOptions()\n", stream);
    fprintf(stream, "options.intra_op_num_threads = %d\n", settings->threads);
    if (!settings->spins)
        fputs("options.add_session_config_entry(\"session.intra_op.allow_spinning\", \"0\")\n",
              stream);
    if (strcmp(settings->provider, "DmlExecutionProvider") == 0)
        fputs("options.enable_mem_pattern = False\n", stream);
    fputs("session = onnxruntime.InferenceSession(", stream);
    put_literal(stream, job->model);
    fputs(", options, providers=[", stream);
    fputs(job->provider_options.count ? "(" : "", stream);
    put_literal(stream, settings->provider);
    if (job->provider_options.count) {
        fputs(", ", stream);
        put_options(stream, &job->provider_options, true);
        fputc(')', stream);
    }
    fputs("])\n", stream);
}

static void put_cpp_provider(FILE *stream, const struct job *job)
{
    struct provider_name name = providers_append_name(job->settings.provider);
    bool is_tensorrt = strcmp(name.text, "Tensorrt") == 0;
    if (is_tensorrt || strcmp(name.text, "CUDA") == 0) {
        const char *spelling = is_tensorrt ? "TensorRT" : "CUDA";
        fprintf(stream, "Ort::%sProviderOptions provider;\nprovider.Update(", spelling);
        put_options(stream, &job->provider_options, false);
        fprintf(stream, ");\noptions.AppendExecutionProvider_%s_V2(*provider);\n", spelling);
    } else if (strcmp(name.text, "ROCM") == 0 || strcmp(name.text, "Dnnl") == 0) {
        fprintf(stream, "// Then call AppendExecutionProvider_%s.\n", name.text);
    } else if (strcmp(name.text, "CPU") != 0) {
        if (strcmp(name.text, "DML") == 0)
            fputs("options.DisableMemPattern();\n", stream);
        fputs("options.AppendExecutionProvider(", stream);
        put_literal(stream, name.text);
        fputs(", ", stream);
        put_options(stream, &job->provider_options, false);
        fputs(");\n", stream);
    }
}

void outcome_write_code(FILE *stream, const struct job *job)
{
    put_python(stream, job);
    fputs("\n// C++\nOrt::SessionOptions options;\n", stream);
    fprintf(stream, "options.SetIntraOpNumThreads(%d);\n", job->settings.threads);
    if (!job->settings.spins)
        fputs("options.AddConfigEntry(\"session.intra_op.allow_spinning\", \"0\");\n", stream);
    put_cpp_provider(stream, job);
}
