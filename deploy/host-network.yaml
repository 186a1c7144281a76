# Only this level admits the host's network. In all else the pod meets `restricted`.
apiVersion: v1
kind: Namespace
metadata:
  name: ironwake-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
