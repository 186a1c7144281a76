# Gives infrastructure-components.yaml. `scripts/release manifests` builds it, with the CRDs and the
# files of deploy/ beside it as base.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base.yaml
labels:
  - pairs:
      cluster.x-k8s.io/provider: infrastructure-ironwake
patches:
  - path: variables.yaml
