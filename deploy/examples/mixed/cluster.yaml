# A control plane of VMs, and workers that are physical machines or VMs. See README.md.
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
  max: 3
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
kind: ServerClass
metadata: {name: worker-metal, labels: {example.com/role: worker}}
spec:
  selector: {matchExpressions: [{key: ironwake.dev/proxmox-pool, operator: DoesNotExist}]}
  installDisk: {minSize: 10GB, prefer: Smallest}
  strategicPatches:
    - |
      machine: {nodeLabels: {example.com/hardware: metal}}
---
apiVersion: ironwake.dev/v1alpha1
kind: TalosCluster
metadata: {name: home}
spec:
  talos: {version: v1.13.9}
  vip: 192.0.2.10
  network: {addresses: [192.0.2.11-192.0.2.49], prefix: 24, gateway: 192.0.2.1, nameservers: [192.0.2.1]}
  controlPlane: {replicas: 3, serverClassRef: {name: control-plane}, hostname: "cp-{index+1}"}
  workers:
    - {name: workers, replicas: 4, serverClassSelector: {matchLabels: {example.com/role: worker}}, hostname: "worker-{index+1}"}
