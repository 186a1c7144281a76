# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proxmoxpools.ironwake.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
spec:
  group: ironwake.dev
  names:
    kind: ProxmoxPool
    listKind: ProxmoxPoolList
    plural: proxmoxpools
    singular: proxmoxpool
    shortNames:
      - pvepool
  scope: Cluster
  conversion:
    strategy: None
    webhook: null
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Site
          type: string
          jsonPath: .spec.siteRef.name
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Min
          type: integer
          jsonPath: .spec.min
        - name: Max
          type: integer
          jsonPath: .spec.max
        - name: VMs
          type: integer
          jsonPath: .status.vms
        - name: Bound
          type: integer
          jsonPath: .status.bound
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Netbooting VMs that are made when claims wait for them, and destroyed when they are released.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                siteRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                  required:
                    - name
                  description: The ProxmoxSite that the VMs are made in.
                nodes:
                  type: array
                  items:
                    type: string
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                  description: The nodes that VMs are spread over. By default, all that are online.
                min:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many VMs to keep, bound or not, when no claim needs them.
                  maximum: 1000
                  default: 0
                max:
                  type: integer
                  format: int64
                  minimum: 0
                  description: The pool grows no further. Lowering it destroys no VM that is bound or held.
                  maximum: 1000
                idRange:
                  type: object
                  properties:
                    first:
                      type: integer
                      format: int64
                      minimum: 100
                      maximum: 999999999
                    last:
                      type: integer
                      format: int64
                      minimum: 100
                      maximum: 999999999
                  required:
                    - first
                    - last
                  x-kubernetes-validations:
                    - rule: self.first <= self.last
                      message: first must not be above last
                  description: The ids that VMs get. By default, those from the one that Proxmox proposes.
                resourcePool:
                  type: string
                  description: A resource pool of Proxmox that the VMs join, so that a token can be limited to it.
                  pattern: ^[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+){0,2}$
                labels:
                  type: object
                  additionalProperties:
                    type: string
                  description: Labels for the Servers, which also get `ironwake.dev/proxmox-pool` with the pool's name.
                cores:
                  type: integer
                  format: int64
                  minimum: 1
                  maximum: 1024
                  default: 2
                memory:
                  type: string
                  description: Such as `8Gi` or `2560Mi`.
                  pattern: ^[1-9][0-9]{0,5} ?[MGT]iB?$
                  default: 4Gi
                cpuType:
                  type: string
                  description: Such as `host`. Talos needs x86-64-v2 or later.
                  pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                  default: x86-64-v2-AES
                disks:
                  type: array
                  items:
                    type: object
                    properties:
                      storage:
                        description: A storage of Proxmox, such as `local-lvm`.
                        type: string
                        pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                      size:
                        description: Such as `32Gi`. Proxmox allocates whole GiB.
                        type: string
                        pattern: ^[1-9][0-9]{0,5} ?[GT]iB?$
                      serial:
                        description: What disk rules and Talos's selectors know it by. By default `disk0`, `disk1` and so on.
                        type: string
                        pattern: ^[A-Za-z0-9_.-]{1,20}$
                      ssd:
                        description: Shows it to the guest as an SSD.
                        type: boolean
                    required:
                      - storage
                      - size
                  description: They become `scsi0`, `scsi1` and so on.
                bridge:
                  type: string
                  pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                  default: vmbr0
                vlan:
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 4094
                firmware:
                  type: string
                  enum:
                    - BIOS
                    - OVMF
                  description: "`BIOS`, or `OVMF` for UEFI on a q35 machine with a random source and no enrolled keys."
                tpm:
                  type: boolean
                  description: Adds a TPM 2.0. Its state, like OVMF's, is kept on the first disk's storage.
                guestAgent:
                  type: boolean
                  description: Tells Proxmox that the guest runs QEMU's agent, as Talos does with the `qemu-guest-agent` extension.
                tags:
                  type: array
                  items:
                    type: string
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9_+.-]*$
                  description: Tags for the VMs in Proxmox.
              required:
                - siteRef
                - max
                - disks
              description: Netbooting VMs that are made when claims wait for them, and destroyed when they are released.
              x-kubernetes-validations:
                - rule: self.min <= self.max
                  message: min must not be above max
                - rule: size(self.disks) >= 1 && size(self.disks) <= 16
                  message: disks must have between 1 and 16 entries
            status:
              type: object
              properties:
                vms:
                  type: integer
                  format: int64
                  minimum: 0
                  description: The VMs that the pool has, or is making.
                  maximum: 4294967295
                bound:
                  type: integer
                  format: int64
                  minimum: 0
                  description: Those of them that a claim has.
                  maximum: 4294967295
                poolId:
                  type: string
                  description: A copy of the annotation `ironwake.dev/pool-id`, which is put back if it is removed.
                observedGeneration:
                  type: integer
                  format: int64
                conditions:
                  type: array
                  items:
                    description: One aspect of an object's state.
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        description: "`True`, `False` or `Unknown`."
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                      severity:
                        type: string
                      lastTransitionTime:
                        type: string
                        format: date-time
