{{- if not (or .Values.interface .Values.apiEndpoint) }}
{{- fail "name the network on which machines boot: set interface, apiEndpoint or both" }}
{{- end }}
{{- if not .Values.apiEndpoint }}
{{- if gt (int .Values.replicas) 1 }}
{{- fail "set apiEndpoint to an address that moves between the replicas, or a machine is stranded when its replica stops" }}
{{- else if not .Values.hostNetwork }}
{{- fail "without hostNetwork, set apiEndpoint to the address by which machines reach the Service" }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: ironwake
  namespace: {{ quote .Release.Namespace }}
data:
  {{- with .Values.interface }}
  IRONWAKE_INTERFACE: {{ quote . }}
  {{- end }}
  {{- with .Values.apiEndpoint }}
  IRONWAKE_API_ENDPOINT: {{ quote . }}
  {{- end }}
