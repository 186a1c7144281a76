# The CRDs are left out on purpose: `kubectl delete -k` would delete every claim with them.
# docs/production.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - workload.yaml
patches:
  - path: host-network.yaml
