apiVersion: v1
kind: Service
metadata:
  name: hone
spec:
  selector: {app: hone-server}
  ports:
    - {name: grpc, port: 7400}
    - {name: https, port: 7401}
---
# There is one writer, and its volume must be a block device: SQLite's log does not work over NFS.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hone-server
spec:
  serviceName: hone
  replicas: 1
  selector:
    matchLabels: {app: hone-server}
  template:
    metadata:
      labels: {app: hone-server}
    spec:
      automountServiceAccountToken: false
      # A service named hone would set variables that look like Hone's own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: hone-server
          args: ["--listen=0.0.0.0:7400", "--http=0.0.0.0:7401", "--host=hone", "--log-json"]
          ports:
            - {name: grpc, containerPort: 7400}
            - {name: https, containerPort: 7401}
          # Kubernetes' own gRPC probe speaks no TLS.
          readinessProbe:
            tcpSocket: {port: grpc}
          livenessProbe:
            exec: {command: [hone, workers]}
            periodSeconds: 30
            timeoutSeconds: 20
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
