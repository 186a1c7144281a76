{{- /* `helm upgrade --reuse-values` from an earlier release has no such values. */ -}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- if $monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ironwake
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $monitoring.labels }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ironwake
  podMetricsEndpoints:
    - {port: health, path: /metrics}
{{- end }}
{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ironwake
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $monitoring.labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
