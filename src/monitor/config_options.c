#include "monitor/config_options.h"

#include "sources/devices/backend.h"

#define BYTES_PER_MB (1024.0 * 1024)

void config_to_options(const struct config *config, struct monitor_options *options)
{
    static const enum stack_choice choices[] = {[CONFIG_PROFILER_AUTO] = STACKS_OF_BOTH_KINDS,
                                                [CONFIG_PROFILER_PY_SPY] = STACKS_PYTHON_FIRST,
                                                [CONFIG_PROFILER_NATIVE] = STACKS_NATIVE_ONLY};
    const struct config_adaptive *adaptive = &config->adaptive;
    options->hz = config->process.sampling_rate_hz;
    if (adaptive->enabled)
        options->adaptive = (struct adaptive_bounds){adaptive->high_percent, adaptive->low_percent,
                                                     adaptive->min_rate_hz};
    options->uncompressed = config->storage.compression == CONFIG_COMPRESSION_NONE;
    options->profile_hz = config->profiling.sampling_rate_hz;
    options->profile_ns = (int64_t)(config->profiling.duration_seconds * NS_PER_S);

    struct source_options *sources = &options->sources;
    sources->process_left_out = PROCESS_FIGURES_ALL & ~config->process.metrics;
    sources->gpu = config->gpu.backend;
    sources->device_hz = config->gpu.sampling_rate_hz;
    sources->device_left_out = DEVICE_FIGURES_ALL & ~config->gpu.metrics;
    sources->stack_choice = choices[config->profiling.backend];
    if (config->profiling.trigger == CONFIG_PROFILE_CONTINUOUS)
        sources->stacks_hz = config->profiling.sampling_rate_hz;
}

struct retention config_retention(const struct config *config, int hz)
{
    return (struct retention){.bytes = (size_t)(config->storage.max_memory_mb * BYTES_PER_MB),
                              .age_ns = config->storage.max_samples * (NS_PER_S / hz)};
}
