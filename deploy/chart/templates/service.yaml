{{- if .Values.service.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: ironwake
  namespace: {{ quote .Release.Namespace }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  # Talos's reports, and requests without a token, are known by their source address.
  externalTrafficPolicy: Local
  # A tunnel ends in one replica.
  sessionAffinity: ClientIP
  selector:
    app.kubernetes.io/name: ironwake
  ports:
    - {name: http, port: {{ .Values.httpPort }}, targetPort: http, protocol: TCP}
    - {name: logs, port: 4001, targetPort: logs, protocol: TCP}
    - {name: tftp, port: 69, targetPort: tftp, protocol: UDP}
    - {name: siderolink, port: 51821, targetPort: siderolink, protocol: UDP}
{{- end }}
