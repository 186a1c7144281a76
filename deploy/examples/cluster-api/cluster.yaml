# A control plane of VMs, and workers that are physical machines or VMs, through Cluster API. See README.md.
apiVersion: ironwake.dev/v1alpha1
kind: ProxmoxSite
metadata: {name: pve}
spec:
  endpoint: https://192.0.2.2:8006
  tokenSecretRef: {namespace: default, name: home, key: proxmox.token}
  caBundle: | # /etc/pve/pve-root-ca.pem
    -----BEGIN CERTIFICATE-----
    REPLACE
    -----END CERTIFICATE-----
---
apiVersion: metal.sidero.dev/v1alpha2
kind: Environment
metadata: {name: proxmox}
spec:
  talos:
    version: v1.13.9
    schematic: ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515 # adds qemu-guest-agent
    architectures: [amd64]
---
apiVersion: ironwake.dev/v1alpha1
kind: ProxmoxPool
metadata: {name: control-plane}
spec:
  siteRef: {name: pve}
  resourcePool: talos
  max: 4 # one more than its replicas, for rolling updates
  cores: 2
  memory: 4Gi
  disks: [{storage: local-lvm, size: 32Gi}]
  bridge: vmbr0
  guestAgent: true
---
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata: {name: control-plane}
spec:
  selector: {matchLabels: {ironwake.dev/proxmox-pool: control-plane}}
  environmentRef: {name: proxmox}
---
apiVersion: ironwake.dev/v1alpha1
kind: ProxmoxPool
metadata: {name: workers}
spec:
  siteRef: {name: pve}
  resourcePool: talos
  max: 10
  cores: 4
  memory: 8Gi
  disks: [{storage: local-lvm, size: 32Gi}]
  bridge: vmbr0
  guestAgent: true
---
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata: {name: worker-vm, labels: {example.com/role: worker}}
spec:
  selector: {matchLabels: {ironwake.dev/proxmox-pool: workers}}
  environmentRef: {name: proxmox}
  strategicPatches:
    - |
      machine: {nodeLabels: {example.com/hardware: vm}}
---
apiVersion: metal.sidero.dev/v1alpha2
kind: Environment
metadata: {name: metal}
spec:
  talos: {version: v1.13.9}
---
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata: {name: worker-metal, labels: {example.com/role: worker}}
spec:
  selector: {matchExpressions: [{key: ironwake.dev/proxmox-pool, operator: DoesNotExist}]}
  environmentRef: {name: metal}
  strategicPatches:
    - |
      machine: {nodeLabels: {example.com/hardware: metal}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: home}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: MetalCluster, name: home}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: TalosControlPlane, name: home}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha3
kind: MetalCluster
metadata: {name: home}
spec:
  controlPlaneEndpoint: {host: 192.0.2.10, port: 6443}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha3
kind: MetalMachineTemplate
metadata: {name: control-plane}
spec:
  template:
    spec:
      serverClassRef: {name: control-plane}
      hostname: cp-{index+1}
      network: {addresses: [192.0.2.11-192.0.2.19], prefix: 24, gateway: 192.0.2.1, nameservers: [192.0.2.1]}
      vip: 192.0.2.10
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha3
kind: TalosControlPlane
metadata: {name: home}
spec:
  replicas: 3
  version: v1.35.3
  controlPlaneConfig:
    controlplane: {generateType: controlplane, talosVersion: v1.12}
  infrastructureTemplate: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha3, kind: MetalMachineTemplate, name: control-plane, namespace: default}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha3
kind: MetalMachineTemplate
metadata: {name: workers}
spec:
  template:
    spec:
      serverClassSelector: {matchLabels: {example.com/role: worker}}
      hostname: worker-{index+1}
      network: {addresses: [192.0.2.21-192.0.2.49], prefix: 24, gateway: 192.0.2.1, nameservers: [192.0.2.1]}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1alpha3
kind: TalosConfigTemplate
metadata: {name: workers}
spec:
  template:
    spec: {generateType: worker, talosVersion: v1.12}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers}
spec:
  clusterName: home
  replicas: 4
  selector: {matchLabels: {cluster.x-k8s.io/cluster-name: home}}
  template:
    spec:
      clusterName: home
      version: v1.35.3
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: TalosConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: MetalMachineTemplate, name: workers}
