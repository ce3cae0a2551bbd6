# It needs NVIDIA's device plugin.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hone-worker-gpu
spec:
  replicas: 1
  # A new pod needs the GPU that an old one holds, so the old one goes first.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: hone-worker, kind: gpu}
  template:
    metadata:
      labels: {app: hone-worker, kind: gpu}
    spec:
      nodeSelector: {kubernetes.io/arch: amd64}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      automountServiceAccountToken: false
      # A service named hone would set variables that look like Hone's own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: hone-cuda-worker
          args: ["--server=@/secret/join", "--log-json"]
          resources:
            limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secret, mountPath: /secret, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secret
          secret: {secretName: hone-worker, defaultMode: 0440}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
