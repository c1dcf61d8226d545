# inferspy serve --config examples/monitoring.yaml
# docs/configuration.md describes every key.
monitoring:
  process:   {backend: psutil, sampling_rate_hz: 50, metrics: [cpu, memory, io_counters]}
  gpu:       {backend: auto, sampling_rate_hz: 10, metrics: [utilization, memory, temperature, power]}
  profiling: {backend: py-spy, trigger: manual, duration_seconds: 30, output_format: speedscope}
  etw:
    enabled: false
    providers: [Microsoft-Windows-Kernel-Process, Microsoft-Windows-Kernel-Memory]
    buffer_size_mb: 64
  storage:   {backend: circular_buffer, max_samples: 100000, compression: lz4}

  # Without targets, programs are picked on the page, or with --target.
  # targets:
  #   - {name: app.py, label: search}
  #   - {all_ort: true}
  # triggers:
  #   - {latency_ms: 500, after_seconds: 5, cooldown_seconds: 300, stacks: true}
  #   - {target_exit: true}
  # snapshots: {directory: snapshots, quota_mb: 1024}
  # exporters:
  #   prometheus: {listen: "0.0.0.0:9464"}
  #   otlp: {endpoint: "http://localhost:4318", slow_inference_ms: 500}
