# The least that `ironwake serve` needs. docs/stores.md gives the reason for each rule.
apiVersion: v1
kind: Namespace
metadata:
  name: ironwake-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ironwake
  namespace: ironwake-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ironwake
rules:
  - apiGroups: [metal.sidero.dev]
    resources: [servers, serverclasses, environments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [metal.sidero.dev]
    resources: [servers/status, serverclasses/status, environments/status]
    verbs: [patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [serverbindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [serverbindings/status]
    verbs: [patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [metalclusters, metalmachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [metalmachinetemplates]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [metalclusters/status, metalmachines/status, metalmachinetemplates/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, patch]
  - apiGroups: [ironwake.dev]
    resources: [serversets, proxmoxsites, proxmoxpools, talosclusters]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ironwake.dev]
    resources: [serversets/status, proxmoxsites/status, proxmoxpools/status, talosclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ironwake-leader, ironwake-presence]
    verbs: [get, create, update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - servers.metal.sidero.dev
      - serverclasses.metal.sidero.dev
      - environments.metal.sidero.dev
      - serverbindings.infrastructure.cluster.x-k8s.io
      - serversets.ironwake.dev
      - proxmoxsites.ironwake.dev
      - proxmoxpools.ironwake.dev
      - talosclusters.ironwake.dev
      - metalclusters.infrastructure.cluster.x-k8s.io
      - metalmachines.infrastructure.cluster.x-k8s.io
      - metalclustertemplates.infrastructure.cluster.x-k8s.io
      - metalmachinetemplates.infrastructure.cluster.x-k8s.io
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ironwake
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ironwake
subjects:
  - kind: ServiceAccount
    name: ironwake
    namespace: ironwake-system
