{{- $moved := .Files.Get "files/rbac.yaml" | replace "ironwake-system" (quote .Release.Namespace) }}
{{- range splitList "\n---\n" $moved }}
{{- if ne (fromYaml .).kind "Namespace" }}
---
{{ . }}
{{- end }}
{{- end }}
