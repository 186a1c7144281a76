# A cluster for Proxmox's cloud controller manager and CSI driver. See README.md.
apiVersion: ironwake.dev/v1alpha1
kind: ProxmoxSite
metadata: {name: pve}
spec:
  endpoint: https://192.0.2.2:8006
  tokenSecretRef: {namespace: default, name: home, key: proxmox.token}
  region: pve # as in the values of both charts
  caBundle: | # /etc/pve/pve-root-ca.pem
    -----BEGIN CERTIFICATE-----
    REPLACE
    -----END CERTIFICATE-----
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
metadata: {name: workers}
spec:
  selector: {matchLabels: {ironwake.dev/proxmox-pool: workers}}
---
apiVersion: ironwake.dev/v1alpha1
kind: TalosCluster
metadata: {name: home}
spec:
  talos: {version: v1.13.9, extensions: [siderolabs/qemu-guest-agent], architectures: [amd64]}
  vip: 192.0.2.10
  network: {addresses: [192.0.2.11-192.0.2.49], prefix: 24, gateway: 192.0.2.1, nameservers: [192.0.2.1]}
  controlPlane: {replicas: 3, serverClassRef: {name: control-plane}, hostname: "cp-{index+1}"}
  workers:
    - {name: workers, replicas: 2, serverClassRef: {name: workers}, hostname: "worker-{index+1}"}
  strategicPatches:
    - |
      cluster: {externalCloudProvider: {enabled: true}}
