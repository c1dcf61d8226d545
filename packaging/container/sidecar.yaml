# inferspy beside one service, with no privilege: the service carries the hook, which reports on a
# socket. It fits Pod Security's "restricted" level. See docs/containers.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: inferspy-sidecar
data:
  monitoring.yaml: |
    monitoring:
      process: {sampling_rate_hz: 50}
      hook_socket: /inferspy/hook.sock
      exporters:
        prometheus: {listen: "0.0.0.0:9477"}
      snapshots: {directory: /inferspy/snapshots, quota_mb: 256}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-service
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: my-service}
  template:
    metadata:
      labels: {app.kubernetes.io/name: my-service}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9477"}
    spec:
      # Counters come from /proc, so inferspy must see the service's processes, as the same user.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: hook
          image: inferspy # where you pushed it
          command: [cp, /usr/lib/inferspy/libinferspy_hook.so, /inferspy/]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: inferspy, mountPath: /inferspy}
      containers:
        - name: my-service
          image: my-service
          env:
            - {name: LD_PRELOAD, value: /inferspy/libinferspy_hook.so}
            - {name: INFERSPY_SOCKET, value: /inferspy/hook.sock}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: inferspy, mountPath: /inferspy}
        # It has no probe, so that it never takes the service out of rotation while it runs.
        - name: inferspy
          image: inferspy
          ports:
            - {name: metrics, containerPort: 9477}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: inferspy, mountPath: /inferspy}
            - {name: configuration, mountPath: /etc/inferspy}
      volumes:
        - {name: inferspy, emptyDir: {}}
        - {name: configuration, configMap: {name: inferspy-sidecar}}
