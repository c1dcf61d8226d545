# What inferspy.service runs with. /usr/share/doc/inferspy/docs/configuration.md has every key.
# After a change:
#   inferspy serve --config /etc/inferspy/monitoring.yaml --check && systemctl restart inferspy
monitoring:
  process:
    sampling_rate_hz: 50
  targets:
    - all_ort: true
  # For services that carry the hook: `serve --print-env` gives their variables.
  hook_socket: /run/inferspy/hook.sock
  server:
    listen: 127.0.0.1:7477
  snapshots:
    directory: /var/lib/inferspy
    quota_mb: 512
