# The chart's defaults give the same Deployment, which tests/deploy checks.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ironwake
  namespace: ironwake-system
  labels:
    app.kubernetes.io/name: ironwake
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ironwake
  strategy:
    type: RollingUpdate
    # A new pod needs the host ports that the old one holds.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ironwake
    spec:
      serviceAccountName: ironwake
      # DHCP broadcasts do not reach a pod's own network.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: localhost/ironwake:v0.1.0
          args: [serve, "--health-addr=:9440"]
          # Holds IRONWAKE_INTERFACE, IRONWAKE_API_ENDPOINT or both. The pod waits for it.
          envFrom:
            - configMapRef: {name: ironwake}
          env:
            - {name: IRONWAKE_IN_CLUSTER, value: "true"}
          ports:
            - {name: http, containerPort: 8081, protocol: TCP}
            - {name: health, containerPort: 9440, protocol: TCP}
            - {name: logs, containerPort: 4001, protocol: TCP}
            - {name: dhcp, containerPort: 67, protocol: UDP}
            - {name: tftp, containerPort: 69, protocol: UDP}
            - {name: pxe, containerPort: 4011, protocol: UDP}
            - {name: siderolink, containerPort: 51821, protocol: UDP}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ironwake}
      volumes:
        - name: data
          emptyDir: {}
