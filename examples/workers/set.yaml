# The claim. Its Secret holds the base config:
#
#   kubectl create secret generic worker-config --from-file=value=worker.yaml
apiVersion: ironwake.dev/v1alpha1
kind: ServerSet
metadata:
  name: workers
spec:
  replicas: 2
  serverClassRef:
    name: worker
  configSecretRef:
    name: worker-config
