# One inferspy on each node, which follows every program there that loads ONNX Runtime.
# The namespace must allow Pod Security's "privileged" level. See docs/containers.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: inferspy
data:
  monitoring.yaml: |
    monitoring:
      process: {sampling_rate_hz: 50}
      targets:
        - all_ort: true
      exporters:
        prometheus: {listen: "0.0.0.0:9477"}
      snapshots: {directory: /var/lib/inferspy, quota_mb: 512}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: inferspy
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: inferspy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: inferspy}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9477"}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: inferspy
          image: inferspy # where you pushed it
          ports:
            - {name: metrics, containerPort: 9477}
          readinessProbe:
            tcpSocket: {port: metrics}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            seccompProfile: {type: Unconfined}
            # The default profile forbids reading processes that it does not confine.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE, DAC_READ_SEARCH, BPF, PERFMON, SYS_ADMIN, IPC_LOCK]
          volumeMounts:
            - {name: configuration, mountPath: /etc/inferspy}
            - {name: snapshots, mountPath: /var/lib/inferspy}
            - {name: state, mountPath: /run/inferspy}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: configuration, configMap: {name: inferspy}}
        - {name: snapshots, hostPath: {path: /var/lib/inferspy, type: DirectoryOrCreate}}
        - {name: state, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
