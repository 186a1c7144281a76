{{- /* Not in crds/, which Helm never upgrades. `serve` refuses CRDs that are older than itself. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ mergeOverwrite ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
