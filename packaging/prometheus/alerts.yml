# Alert rules for inferspy: name this file under rule_files. The bounds are starting points.
groups:
  - name: inferspy-inferences
    rules:
      - alert: InferencesFailing
        expr: |
          sum by (instance, target, model) (rate(inferspy_inference_failures_total[5m]))
            / sum by (instance, target, model) (rate(inferspy_inferences_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the inferences of {{ $labels.model }} fail."

      - alert: InferenceLatencyDoubled
        expr: |
          histogram_quantile(0.95, sum by (le, instance, target, model)
            (rate(inferspy_inference_duration_seconds_bucket[10m])))
          > 2 * histogram_quantile(0.95, sum by (le, instance, target, model)
            (rate(inferspy_inference_duration_seconds_bucket[1h] offset 1h)))
          and sum by (instance, target, model)
            (increase(inferspy_inference_duration_seconds_count[10m])) >= 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p95 latency of {{ $labels.model }} is over twice what it was an hour ago."

      - alert: InferenceFellBackToCpu
        expr: |
          sum by (instance, target, model) (inferspy_sessions{provider="CPUExecutionProvider"}) > 0
          and sum by (instance, target, model) (max_over_time(
            inferspy_sessions{provider!~"CPUExecutionProvider|unknown"}[1h])) > 0
          unless sum by (instance, target, model)
            (inferspy_sessions{provider!="CPUExecutionProvider"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} had an accelerator, and now runs only on the CPU."

  - name: inferspy-targets
    rules:
      - alert: TargetGone
        expr: sum by (instance, target) (inferspy_processes) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.target }} has no process."

      - alert: TargetRestarting
        expr: sum by (instance, target) (increase(inferspy_target_exits_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} ended more than 3 times in 15 minutes."

      - alert: TargetMemoryGrowing
        expr: |
          min_over_time(inferspy_process_resident_memory_bytes[30m])
            > 1.2 * min_over_time(inferspy_process_resident_memory_bytes[30m] offset 1h)
          and min_over_time(inferspy_process_resident_memory_bytes[30m] offset 1h)
            > 1.2 * min_over_time(inferspy_process_resident_memory_bytes[30m] offset 2h)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The memory of {{ $labels.target }} grew by a fifth in each of two hours."

      - alert: TargetWaitingForCpu
        expr: |
          rate(inferspy_process_cpu_wait_seconds_total[5m])
            > 0.5 * rate(inferspy_process_cpu_seconds_total[5m])
          and rate(inferspy_process_cpu_wait_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} waits for a CPU for over half as long as it runs."

      - alert: DeviceMemoryNearlyFull
        expr: inferspy_device_memory_used_peak_bytes / inferspy_device_memory_limit_bytes > 0.95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has used over 95% of its memory."

      - alert: DeviceHot
        expr: inferspy_device_temperature_celsius > 85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is at {{ $value }} °C."

  - name: inferspy-agents
    rules:
      - alert: InferspyDown
        expr: up == 0 and on (job, instance) max_over_time(inferspy_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "inferspy at {{ $labels.instance }} does not answer."

      - alert: InferspyStalled
        expr: |
          changes(inferspy_agent_last_data_time_seconds[5m]) == 0 and inferspy_agent_recording == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "inferspy at {{ $labels.instance }} answers, but has no new data."

      - alert: InferspyLosingEvents
        expr: |
          increase(inferspy_agent_dropped_events_total[10m]) > 0
          or increase(inferspy_agent_lost_chunks_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "inferspy at {{ $labels.instance }} lost events, so its counts may be low."
