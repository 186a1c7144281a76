# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serverbindings.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: ServerBinding
    listKind: ServerBindingList
    plural: serverbindings
    singular: serverbinding
    shortNames:
      - sb
  scope: Cluster
  conversion:
    strategy: None
    webhook: null
  versions:
    - name: v1alpha3
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Hostname
          type: string
          jsonPath: .status.hostname
        - name: Address
          type: string
          jsonPath: .status.address
        - name: Classes
          type: string
          jsonPath: .status.classes
        - name: Disk
          type: string
          jsonPath: .status.installDisk
        - name: Status
          type: string
          jsonPath: .status.state
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
          priority: 1
        - name: Ready
          type: string
          jsonPath: .status.ready
          priority: 1
        - name: Server
          type: string
          jsonPath: .metadata.name
          priority: 1
        - name: ServerClass
          type: string
          jsonPath: .spec.serverClassRef.name
          priority: 1
        - name: Claim
          type: string
          jsonPath: .status.claim
          priority: 1
        - name: Phase
          type: string
          jsonPath: .status.phase
          priority: 1
        - name: MetalMachine
          type: string
          jsonPath: .spec.metalMachineRef.name
          priority: 1
        - name: Cluster
          type: string
          jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
          priority: 1
        - name: Layers
          type: string
          jsonPath: .status.layers
          priority: 1
      schema:
        openAPIV3Schema:
          description: The allocation of a Server to a claim. It has its Server's name, so a Server has at most one.
          type: object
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
                metalMachineRef:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    name:
                      type: string
                    uid:
                      type: string
                    resourceVersion:
                      type: string
                    fieldPath:
                      type: string
                  description: The claim, if it is a Cluster API machine.
                  x-kubernetes-map-type: atomic
                serverSetRef:
                  type: object
                  properties:
                    namespace:
                      type: string
                    name:
                      type: string
                    index:
                      type: integer
                      format: int64
                      minimum: 0
                      description: Which of the set's replicas this is. It never changes.
                      default: 0
                      maximum: 4294967295
                  required:
                    - namespace
                    - name
                  description: The claim, if it is a replica of a ServerSet.
                serverClassRef:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    name:
                      type: string
                    uid:
                      type: string
                    resourceVersion:
                      type: string
                    fieldPath:
                      type: string
                  description: The class through which the server was allocated.
                  x-kubernetes-map-type: atomic
                assignment:
                  type: object
                  properties:
                    address:
                      type: string
                      description: No other node gets it until this one is released and wiped.
                    prefix:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 255
                    gateway:
                      type: string
                    nameservers:
                      type: array
                      items:
                        type: string
                    vip:
                      type: string
                    cluster:
                      type: string
                      description: The name of the cluster that `vip` belongs to.
                    hostname:
                      type: string
                    bond:
                      type: object
                      properties:
                        mode:
                          type: string
                          description: The kernel's name for it. LACP is `802.3ad`.
                          enum:
                            - 802.3ad
                            - active-backup
                            - balance-alb
                            - balance-rr
                            - balance-tlb
                            - balance-xor
                            - broadcast
                        members:
                          type: object
                          properties:
                            name:
                              type: string
                              description: As the agent names it, such as `eth*`.
                            mac:
                              type: string
                              description: Such as `b8:59:9f:*`.
                            driver:
                              type: string
                              description: Such as `mlx5_core`.
                            busPath:
                              type: string
                              description: The PCI address, such as `0000:3b:00.*`.
                          description: Picks from the NICs in each server's inventory. By default it takes all but a BMC's USB NIC.
                      required:
                        - mode
                      description: Puts the address on `bond0`, which is made of these NICs.
                    vlan:
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 4094
                      description: Puts the address on this tagged VLAN of the bond, or of the NIC that netboots.
                    mtu:
                      type: integer
                      format: int64
                      minimum: 576
                      description: Of the link that has the address, and of the bond or NIC below a VLAN.
                      maximum: 65535
                  description: Written at allocation, if the claim has `network`, `vip` or `hostname`.
                hostname:
                  type: string
                addresses:
                  type: array
                  items:
                    type: string
                siderolink:
                  type: object
                  properties:
                    address:
                      type: string
                    publicKey:
                      type: string
                  required:
                    - address
                    - publicKey
              description: The allocation of a Server to a claim. It has its Server's name, so a Server has at most one.
            status:
              type: object
              properties:
                ready:
                  type: boolean
                  description: Whether the Server is Provisioned.
                phase:
                  type: string
                  enum:
                    - Discovered
                    - Wiping
                    - Available
                    - Provisioning
                    - Provisioned
                    - Held
                    - Failed
                  description: The Server's phase.
                claim:
                  type: string
                  description: The claim, in words.
                layers:
                  type: array
                  items:
                    type: string
                  description: The layers of the config, in the order in which they apply.
                installDisk:
                  type: string
                installDiskReason:
                  type: string
                  description: Why Talos is installed to that disk.
                state:
                  type: string
                  description: "One word for tables: the phase, or for a node, `Current` or `Outdated` as its config is."
                message:
                  type: string
                  description: What the machine is doing or waiting for.
                model:
                  type: string
                  description: Its vendor and model, shortened for tables.
                serial:
                  type: string
                  description: Its serial number, or the MAC if it has none. A long one is shortened.
                mac:
                  type: string
                  description: Of the NIC that netboots, or else of the first.
                disks:
                  type: string
                  description: Such as `1x480GB+4x8TB`.
                hostname:
                  type: string
                  description: The node's name, without its domain.
                address:
                  type: string
                classes:
                  type: string
                  description: The classes among the layers, the strongest first, shortened for tables.
                environment:
                  type: string
                  description: The Environment that it is installed from.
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
              description: What tells a machine from its neighbours.
