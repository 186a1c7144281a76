apiVersion: apps/v1
kind: Deployment
metadata:
  name: ironwake
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: ironwake
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: ironwake
  strategy:
    type: RollingUpdate
    {{- if .Values.hostNetwork }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- end }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ironwake
      annotations:
        # A change here restarts the pods, which read the ConfigMap only as they start.
        ironwake.dev/network: {{ list .Values.interface .Values.apiEndpoint | join " " | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: ironwake
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      enableServiceLinks: false
      {{- range $name := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $name }}
      {{ $name }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - serve
            - --health-addr=:{{ .Values.healthPort }}
            {{- if ne (int .Values.httpPort) 8081 }}
            - --http-port={{ .Values.httpPort }}
            {{- end }}
            {{- if not .Values.hostNetwork }}
            - --disable-dhcp-proxy
            {{- end }}
            {{- if .Values.filesVolume }}
            - --allow-files=/srv/boot
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - configMapRef: {name: ironwake}
          env:
            - {name: IRONWAKE_IN_CLUSTER, value: "true"}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.httpPort }}, protocol: TCP}
            - {name: health, containerPort: {{ .Values.healthPort }}, protocol: TCP}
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
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ironwake}
            {{- if .Values.filesVolume }}
            - {name: files, mountPath: /srv/boot, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- .Values.dataVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- with .Values.filesVolume }}
        - name: files
          {{- toYaml . | nindent 10 }}
        {{- end }}
