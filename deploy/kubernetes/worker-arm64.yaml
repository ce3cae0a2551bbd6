# The image must have been built for linux/arm64.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hone-worker-arm64
spec:
  replicas: 1
  # A new pod needs the node that an old one holds, so the old one goes first.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: hone-worker, kind: arm64}
  template:
    metadata:
      labels: {app: hone-worker, kind: arm64}
    spec:
      nodeSelector: {kubernetes.io/arch: arm64}
      # Pods cannot take turns, so two on one node would disturb each other's timings.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: hone-worker}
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
          image: hone-worker
          args: ["--server=@/secret/join", "--log-json"]
          resources:
            limits: {cpu: "4", memory: 4Gi}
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
