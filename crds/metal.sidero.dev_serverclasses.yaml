# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serverclasses.metal.sidero.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
spec:
  group: metal.sidero.dev
  names:
    kind: ServerClass
    listKind: ServerClassList
    plural: serverclasses
    singular: serverclass
    shortNames:
      - sclass
  scope: Cluster
  conversion:
    strategy: None
    webhook: null
  versions:
    - name: v1alpha1
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Matching
          type: integer
          jsonPath: .status.matching
        - name: Free
          type: integer
          jsonPath: .status.free
        - name: Allocated
          type: integer
          jsonPath: .status.allocated
        - name: Priority
          type: integer
          jsonPath: .spec.priority
        - name: Valid
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Apply
          type: string
          jsonPath: .spec.apply
          priority: 1
        - name: Available
          type: string
          jsonPath: .status.serversAvailable
          priority: 1
        - name: In Use
          type: string
          jsonPath: .status.serversInUse
          priority: 1
      schema:
        openAPIV3Schema:
          description: A group of servers, and the layer that it adds to their configs.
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
                selector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operator:
                            description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                            type: string
                          values:
                            type: array
                            items:
                              type: string
                        required:
                          - key
                          - operator
                  description: Labels that a server must have.
                  x-kubernetes-map-type: atomic
                qualifiers:
                  type: object
                  properties:
                    hardware:
                      type: array
                      items:
                        description: What the agent found in a machine.
                        type: object
                        properties:
                          architecture:
                            description: "`amd64` or `arm64`."
                            type: string
                          firmware:
                            description: "How the machine booted: `bios` or `uefi`."
                            type: string
                          system:
                            description: The SMBIOS system information.
                            type: object
                            properties:
                              uuid:
                                type: string
                              manufacturer:
                                type: string
                              productName:
                                type: string
                              version:
                                type: string
                              serialNumber:
                                type: string
                              skuNumber:
                                type: string
                              family:
                                type: string
                          compute:
                            type: object
                            properties:
                              totalCoreCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              totalThreadCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              processorCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              processors:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    manufacturer:
                                      type: string
                                    productName:
                                      type: string
                                    serialNumber:
                                      type: string
                                    speed:
                                      description: In MHz.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    coreCount:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    threadCount:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                          memory:
                            type: object
                            properties:
                              totalSize:
                                description: Whole GiB, rounded down, written as `16 GB`.
                                type: string
                              moduleCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              modules:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    manufacturer:
                                      type: string
                                    productName:
                                      type: string
                                    serialNumber:
                                      type: string
                                    type:
                                      type: string
                                    size:
                                      description: In MiB.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    speed:
                                      description: In MT/s.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                          storage:
                            type: object
                            properties:
                              totalSize:
                                description: Whole GiB, rounded down, written as `16 GB`.
                                type: string
                              deviceCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              devices:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    deviceName:
                                      description: Such as `/dev/sda`. It can change from one boot to the next.
                                      type: string
                                    type:
                                      description: "`SSD`, `HDD`, `NVMe`, `SD` or `Unknown`."
                                      type: string
                                    size:
                                      description: In bytes.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                    productName:
                                      description: The disk's model.
                                      type: string
                                    serialNumber:
                                      type: string
                                    name:
                                      type: string
                                    uuid:
                                      type: string
                                    wwid:
                                      type: string
                                    transport:
                                      description: Such as `nvme`, `sata`, `sas`, `virtio`, `mmc`, `usb`, `iscsi`, `fc` or `nvmeof`.
                                      type: string
                                    busPath:
                                      description: Where the disk is attached, as Talos writes it.
                                      type: string
                                    readOnly:
                                      type: boolean
                                    removable:
                                      type: boolean
                          network:
                            type: object
                            properties:
                              interfaceCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              interfaces:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    index:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    name:
                                      type: string
                                    flags:
                                      description: Such as `up|broadcast|multicast`.
                                      type: string
                                    mtu:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    mac:
                                      type: string
                                    driver:
                                      description: The kernel's driver, such as `ixgbe` or `mlx5_core`.
                                      type: string
                                    busPath:
                                      description: The PCI address, such as `0000:3b:00.1`.
                                      type: string
                                    addresses:
                                      description: Each with its prefix length.
                                      type: array
                                      items:
                                        type: string
                          board:
                            description: The SMBIOS baseboard information.
                            type: object
                            properties:
                              manufacturer:
                                type: string
                              productName:
                                type: string
                              version:
                                type: string
                              serialNumber:
                                type: string
                          pciDevices:
                            description: Without bridges, the chipset's own functions and SR-IOV virtual functions.
                            type: array
                            items:
                              type: object
                              properties:
                                address:
                                  description: Such as `0000:3b:00.0`.
                                  type: string
                                class:
                                  description: Class and subclass as four hexadecimal digits, such as `0302`.
                                  type: string
                                vendor:
                                  description: The name of a well-known vendor, such as `NVIDIA`, `AMD` or `Intel`.
                                  type: string
                                vendorId:
                                  description: Four hexadecimal digits, such as `10de`.
                                  type: string
                                deviceId:
                                  description: Four hexadecimal digits.
                                  type: string
                          gpus:
                            description: The display controllers among `pciDevices`, without those of BMCs and emulators.
                            type: array
                            items:
                              type: object
                              properties:
                                address:
                                  description: Such as `0000:3b:00.0`.
                                  type: string
                                class:
                                  description: Class and subclass as four hexadecimal digits, such as `0302`.
                                  type: string
                                vendor:
                                  description: The name of a well-known vendor, such as `NVIDIA`, `AMD` or `Intel`.
                                  type: string
                                vendorId:
                                  description: Four hexadecimal digits, such as `10de`.
                                  type: string
                                deviceId:
                                  description: Four hexadecimal digits.
                                  type: string
                          chassis:
                            description: The SMBIOS chassis information.
                            type: object
                            properties:
                              manufacturer:
                                type: string
                              type:
                                description: Such as `Rack Mount Chassis`, `Blade` or `Mini PC`.
                                type: string
                              version:
                                type: string
                              serialNumber:
                                type: string
                              assetTag:
                                type: string
                          bios:
                            description: The SMBIOS information on the firmware, BIOS or UEFI.
                            type: object
                            properties:
                              vendor:
                                type: string
                              version:
                                type: string
                              releaseDate:
                                description: As the firmware writes it, usually `MM/DD/YYYY`.
                                type: string
                          tpm:
                            description: The Trusted Platform Module. Absent if there is none, or the firmware has turned it off.
                            type: object
                            properties:
                              version:
                                description: "`1.2` or `2.0`."
                                type: string
                          secureBoot:
                            description: Whether the firmware enforces Secure Boot.
                            type: boolean
                          virtual:
                            description: Whether the machine is a hypervisor's guest.
                            type: boolean
                      description: Alternatives. Within one, every field given must equal the server's.
                    systemInformation:
                      type: array
                      items:
                        description: The SMBIOS system information.
                        type: object
                        properties:
                          uuid:
                            type: string
                          manufacturer:
                            type: string
                          productName:
                            type: string
                          version:
                            type: string
                          serialNumber:
                            type: string
                          skuNumber:
                            type: string
                          family:
                            type: string
                      description: v1alpha1's spelling of `hardware[].system`.
                    cpu:
                      type: array
                      items:
                        type: object
                        properties:
                          manufacturer:
                            type: string
                          version:
                            description: The processor's product name.
                            type: string
                      description: v1alpha1's spelling of `hardware[].compute.processors`.
                    labelSelectors:
                      type: array
                      items:
                        type: object
                        additionalProperties:
                          type: string
                      description: Holds if any pair in any of these maps is a label of the server.
                    expressions:
                      type: array
                      items:
                        type: object
                        properties:
                          field:
                            description: A dotted path below `hardware`, such as `memory.totalSize`. Through a list, any item counts.
                            type: string
                            minLength: 1
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Glob
                              - Gte
                              - Lte
                              - Exists
                          values:
                            description: Sizes are written as `64Gi` or `2TB`.
                            type: array
                            items:
                              x-kubernetes-int-or-string: true
                        required:
                          - field
                          - operator
                        x-kubernetes-validations:
                          - rule: "!(self.operator in ['In', 'NotIn', 'Glob']) || (has(self.values) && size(self.values) > 0)"
                            message: In, NotIn and Glob need at least one value
                          - rule: "!(self.operator in ['Gte', 'Lte']) || (has(self.values) && size(self.values) == 1)"
                            message: Gte and Lte need exactly one value
                          - rule: self.operator != 'Exists' || !has(self.values) || size(self.values) == 0
                            message: Exists takes no values
                      description: All of these must hold.
                  description: Conditions on a server. Each list that is given must hold.
                priority:
                  type: integer
                  format: int32
                  description: Classes with a higher priority apply later, and so win.
                  minimum: -2147483648
                  maximum: 2147483647
                apply:
                  type: string
                  enum:
                    - WhenMatched
                    - WhenSelected
                  description: "`WhenMatched` applies the class to every server that it matches; `WhenSelected` only to servers allocated through it. Unset follows `--class-patches`."
                extends:
                  type: array
                  items:
                    type: string
                  description: Classes whose patches and settings this one inherits. Their conditions are not inherited.
                bmcCredentials:
                  type: object
                  properties:
                    userFrom:
                      type: object
                      properties:
                        secretKeyRef:
                          type: object
                          properties:
                            namespace:
                              type: string
                            name:
                              type: string
                            key:
                              type: string
                          required:
                            - namespace
                            - name
                            - key
                    passFrom:
                      type: object
                      properties:
                        secretKeyRef:
                          type: object
                          properties:
                            namespace:
                              type: string
                            name:
                              type: string
                            key:
                              type: string
                          required:
                            - namespace
                            - name
                            - key
                  required:
                    - userFrom
                    - passFrom
                  description: The login for each matching Server whose `bmc` or `redfish` has none. It counts whatever `apply` says, and the class that ranks highest wins.
                configPatches:
                  type: array
                  items:
                    description: One JSON patch (RFC 6902) operation on the Talos machine config.
                    type: object
                    properties:
                      op:
                        description: Such as `add`, `replace` or `remove`.
                        type: string
                      path:
                        description: A JSON pointer, such as `/machine/install/disk`.
                        type: string
                      value:
                        description: What to write there.
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                      - op
                      - path
                  description: JSON patches to the Talos machine config.
                strategicPatches:
                  type: array
                  items:
                    type: string
                  description: Strategic merge patches to the Talos machine config, as YAML text. They apply after `configPatches`.
                installDisk:
                  type: object
                  properties:
                    type:
                      type: string
                      description: "`SSD`, `HDD`, `NVMe`, `SD` or `Unknown`."
                    transport:
                      type: string
                      description: Such as `nvme`, `sata`, `sas`, `virtio`, `usb` or `iscsi`.
                    minSize:
                      x-kubernetes-int-or-string: true
                      description: Such as `100GB` or `64Gi`.
                      pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                      minimum: 0
                    maxSize:
                      x-kubernetes-int-or-string: true
                      description: Such as `2TB`.
                      pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                      minimum: 0
                    model:
                      type: string
                    serial:
                      type: string
                    wwid:
                      type: string
                    busPath:
                      type: string
                    prefer:
                      type: string
                      enum:
                        - Smallest
                        - Largest
                      description: "Which of several matching disks to install to: `Smallest` (the default) or `Largest`."
                  description: Picks the disk that Talos installs to. It applies after the patches.
                wipe:
                  type: object
                  properties:
                    mode:
                      type: string
                      enum:
                        - Fast
                        - Full
                      description: "`Fast` removes partition tables and signatures; `Full` zeroes the disks."
                    scope:
                      type: string
                      enum:
                        - AllDisks
                        - InstallDisk
                      description: "`AllDisks` (the default) or `InstallDisk`."
                    protect:
                      type: array
                      items:
                        description: Picks disks from a machine's inventory. Every field given must hold. Text ignores letter case and takes `*`.
                        type: object
                        properties:
                          type:
                            description: "`SSD`, `HDD`, `NVMe`, `SD` or `Unknown`."
                            type: string
                          transport:
                            description: Such as `nvme`, `sata`, `sas`, `virtio`, `usb` or `iscsi`.
                            type: string
                          minSize:
                            description: Such as `100GB` or `64Gi`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                            minimum: 0
                          maxSize:
                            description: Such as `2TB`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                            minimum: 0
                          model:
                            type: string
                          serial:
                            type: string
                          wwid:
                            type: string
                          busPath:
                            type: string
                          prefer:
                            description: "Which of several matching disks to install to: `Smallest` (the default) or `Largest`."
                            type: string
                            enum:
                              - Smallest
                              - Largest
                      description: Disks that match any of these rules are never wiped and never installed to.
                  description: What a wipe does to this machine.
                environmentRef:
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
                  description: The Environment to boot.
                  x-kubernetes-map-type: atomic
                kexec:
                  type: boolean
                  description: "How the agent starts the Environment: by kexec if `true`, and by another netboot if `false`. By default kexec is tried, and a netboot follows where that fails."
                agentKernelArgs:
                  type: array
                  items:
                    type: string
                  description: Added to the agent's kernel command line, such as `console=ttyS1,115200`. Those of all layers count.
                bootFromDiskMethod:
                  type: string
                  description: "How an installed machine that netboots is sent to its disk: `ipxe-exit`, `http-404` or `ipxe-sanboot`."
                ipxeBinaries:
                  type: array
                  items:
                    type: string
                  description: Files in `ipxe/` of the assets folder. ProxyDHCP offers the first that the machine's firmware can run, in place of the usual one.
              description: A group of servers, and the layer that it adds to their configs.
            status:
              type: object
              properties:
                serversAvailable:
                  type: array
                  items:
                    type: string
                  description: Members that are not in use.
                serversInUse:
                  type: array
                  items:
                    type: string
                  description: Members that are allocated.
                matching:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many Servers match, accepted or not.
                free:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many of them are accepted, clean and not cordoned.
                allocated:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many of them are in use.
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
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Matching
          type: integer
          jsonPath: .status.matching
        - name: Free
          type: integer
          jsonPath: .status.free
        - name: Allocated
          type: integer
          jsonPath: .status.allocated
        - name: Priority
          type: integer
          jsonPath: .spec.priority
        - name: Valid
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Apply
          type: string
          jsonPath: .spec.apply
          priority: 1
        - name: Available
          type: string
          jsonPath: .status.serversAvailable
          priority: 1
        - name: In Use
          type: string
          jsonPath: .status.serversInUse
          priority: 1
      schema:
        openAPIV3Schema:
          description: A group of servers, and the layer that it adds to their configs.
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
                selector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operator:
                            description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                            type: string
                          values:
                            type: array
                            items:
                              type: string
                        required:
                          - key
                          - operator
                  description: Labels that a server must have.
                  x-kubernetes-map-type: atomic
                qualifiers:
                  type: object
                  properties:
                    hardware:
                      type: array
                      items:
                        description: What the agent found in a machine.
                        type: object
                        properties:
                          architecture:
                            description: "`amd64` or `arm64`."
                            type: string
                          firmware:
                            description: "How the machine booted: `bios` or `uefi`."
                            type: string
                          system:
                            description: The SMBIOS system information.
                            type: object
                            properties:
                              uuid:
                                type: string
                              manufacturer:
                                type: string
                              productName:
                                type: string
                              version:
                                type: string
                              serialNumber:
                                type: string
                              skuNumber:
                                type: string
                              family:
                                type: string
                          compute:
                            type: object
                            properties:
                              totalCoreCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              totalThreadCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              processorCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              processors:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    manufacturer:
                                      type: string
                                    productName:
                                      type: string
                                    serialNumber:
                                      type: string
                                    speed:
                                      description: In MHz.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    coreCount:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    threadCount:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                          memory:
                            type: object
                            properties:
                              totalSize:
                                description: Whole GiB, rounded down, written as `16 GB`.
                                type: string
                              moduleCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              modules:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    manufacturer:
                                      type: string
                                    productName:
                                      type: string
                                    serialNumber:
                                      type: string
                                    type:
                                      type: string
                                    size:
                                      description: In MiB.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    speed:
                                      description: In MT/s.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                          storage:
                            type: object
                            properties:
                              totalSize:
                                description: Whole GiB, rounded down, written as `16 GB`.
                                type: string
                              deviceCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              devices:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    deviceName:
                                      description: Such as `/dev/sda`. It can change from one boot to the next.
                                      type: string
                                    type:
                                      description: "`SSD`, `HDD`, `NVMe`, `SD` or `Unknown`."
                                      type: string
                                    size:
                                      description: In bytes.
                                      type: integer
                                      format: int64
                                      minimum: 0
                                    productName:
                                      description: The disk's model.
                                      type: string
                                    serialNumber:
                                      type: string
                                    name:
                                      type: string
                                    uuid:
                                      type: string
                                    wwid:
                                      type: string
                                    transport:
                                      description: Such as `nvme`, `sata`, `sas`, `virtio`, `mmc`, `usb`, `iscsi`, `fc` or `nvmeof`.
                                      type: string
                                    busPath:
                                      description: Where the disk is attached, as Talos writes it.
                                      type: string
                                    readOnly:
                                      type: boolean
                                    removable:
                                      type: boolean
                          network:
                            type: object
                            properties:
                              interfaceCount:
                                type: integer
                                format: int64
                                minimum: 0
                                maximum: 4294967295
                              interfaces:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    index:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    name:
                                      type: string
                                    flags:
                                      description: Such as `up|broadcast|multicast`.
                                      type: string
                                    mtu:
                                      type: integer
                                      format: int64
                                      minimum: 0
                                      maximum: 4294967295
                                    mac:
                                      type: string
                                    driver:
                                      description: The kernel's driver, such as `ixgbe` or `mlx5_core`.
                                      type: string
                                    busPath:
                                      description: The PCI address, such as `0000:3b:00.1`.
                                      type: string
                                    addresses:
                                      description: Each with its prefix length.
                                      type: array
                                      items:
                                        type: string
                          board:
                            description: The SMBIOS baseboard information.
                            type: object
                            properties:
                              manufacturer:
                                type: string
                              productName:
                                type: string
                              version:
                                type: string
                              serialNumber:
                                type: string
                          pciDevices:
                            description: Without bridges, the chipset's own functions and SR-IOV virtual functions.
                            type: array
                            items:
                              type: object
                              properties:
                                address:
                                  description: Such as `0000:3b:00.0`.
                                  type: string
                                class:
                                  description: Class and subclass as four hexadecimal digits, such as `0302`.
                                  type: string
                                vendor:
                                  description: The name of a well-known vendor, such as `NVIDIA`, `AMD` or `Intel`.
                                  type: string
                                vendorId:
                                  description: Four hexadecimal digits, such as `10de`.
                                  type: string
                                deviceId:
                                  description: Four hexadecimal digits.
                                  type: string
                          gpus:
                            description: The display controllers among `pciDevices`, without those of BMCs and emulators.
                            type: array
                            items:
                              type: object
                              properties:
                                address:
                                  description: Such as `0000:3b:00.0`.
                                  type: string
                                class:
                                  description: Class and subclass as four hexadecimal digits, such as `0302`.
                                  type: string
                                vendor:
                                  description: The name of a well-known vendor, such as `NVIDIA`, `AMD` or `Intel`.
                                  type: string
                                vendorId:
                                  description: Four hexadecimal digits, such as `10de`.
                                  type: string
                                deviceId:
                                  description: Four hexadecimal digits.
                                  type: string
                          chassis:
                            description: The SMBIOS chassis information.
                            type: object
                            properties:
                              manufacturer:
                                type: string
                              type:
                                description: Such as `Rack Mount Chassis`, `Blade` or `Mini PC`.
                                type: string
                              version:
                                type: string
                              serialNumber:
                                type: string
                              assetTag:
                                type: string
                          bios:
                            description: The SMBIOS information on the firmware, BIOS or UEFI.
                            type: object
                            properties:
                              vendor:
                                type: string
                              version:
                                type: string
                              releaseDate:
                                description: As the firmware writes it, usually `MM/DD/YYYY`.
                                type: string
                          tpm:
                            description: The Trusted Platform Module. Absent if there is none, or the firmware has turned it off.
                            type: object
                            properties:
                              version:
                                description: "`1.2` or `2.0`."
                                type: string
                          secureBoot:
                            description: Whether the firmware enforces Secure Boot.
                            type: boolean
                          virtual:
                            description: Whether the machine is a hypervisor's guest.
                            type: boolean
                      description: Alternatives. Within one, every field given must equal the server's.
                    systemInformation:
                      type: array
                      items:
                        description: The SMBIOS system information.
                        type: object
                        properties:
                          uuid:
                            type: string
                          manufacturer:
                            type: string
                          productName:
                            type: string
                          version:
                            type: string
                          serialNumber:
                            type: string
                          skuNumber:
                            type: string
                          family:
                            type: string
                      description: v1alpha1's spelling of `hardware[].system`.
                    cpu:
                      type: array
                      items:
                        type: object
                        properties:
                          manufacturer:
                            type: string
                          version:
                            description: The processor's product name.
                            type: string
                      description: v1alpha1's spelling of `hardware[].compute.processors`.
                    labelSelectors:
                      type: array
                      items:
                        type: object
                        additionalProperties:
                          type: string
                      description: Holds if any pair in any of these maps is a label of the server.
                    expressions:
                      type: array
                      items:
                        type: object
                        properties:
                          field:
                            description: A dotted path below `hardware`, such as `memory.totalSize`. Through a list, any item counts.
                            type: string
                            minLength: 1
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Glob
                              - Gte
                              - Lte
                              - Exists
                          values:
                            description: Sizes are written as `64Gi` or `2TB`.
                            type: array
                            items:
                              x-kubernetes-int-or-string: true
                        required:
                          - field
                          - operator
                        x-kubernetes-validations:
                          - rule: "!(self.operator in ['In', 'NotIn', 'Glob']) || (has(self.values) && size(self.values) > 0)"
                            message: In, NotIn and Glob need at least one value
                          - rule: "!(self.operator in ['Gte', 'Lte']) || (has(self.values) && size(self.values) == 1)"
                            message: Gte and Lte need exactly one value
                          - rule: self.operator != 'Exists' || !has(self.values) || size(self.values) == 0
                            message: Exists takes no values
                      description: All of these must hold.
                  description: Conditions on a server. Each list that is given must hold.
                priority:
                  type: integer
                  format: int32
                  description: Classes with a higher priority apply later, and so win.
                  minimum: -2147483648
                  maximum: 2147483647
                apply:
                  type: string
                  enum:
                    - WhenMatched
                    - WhenSelected
                  description: "`WhenMatched` applies the class to every server that it matches; `WhenSelected` only to servers allocated through it. Unset follows `--class-patches`."
                extends:
                  type: array
                  items:
                    type: string
                  description: Classes whose patches and settings this one inherits. Their conditions are not inherited.
                bmcCredentials:
                  type: object
                  properties:
                    userFrom:
                      type: object
                      properties:
                        secretKeyRef:
                          type: object
                          properties:
                            namespace:
                              type: string
                            name:
                              type: string
                            key:
                              type: string
                          required:
                            - namespace
                            - name
                            - key
                    passFrom:
                      type: object
                      properties:
                        secretKeyRef:
                          type: object
                          properties:
                            namespace:
                              type: string
                            name:
                              type: string
                            key:
                              type: string
                          required:
                            - namespace
                            - name
                            - key
                  required:
                    - userFrom
                    - passFrom
                  description: The login for each matching Server whose `bmc` or `redfish` has none. It counts whatever `apply` says, and the class that ranks highest wins.
                configPatches:
                  type: array
                  items:
                    description: One JSON patch (RFC 6902) operation on the Talos machine config.
                    type: object
                    properties:
                      op:
                        description: Such as `add`, `replace` or `remove`.
                        type: string
                      path:
                        description: A JSON pointer, such as `/machine/install/disk`.
                        type: string
                      value:
                        description: What to write there.
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                      - op
                      - path
                  description: JSON patches to the Talos machine config.
                strategicPatches:
                  type: array
                  items:
                    type: string
                  description: Strategic merge patches to the Talos machine config, as YAML text. They apply after `configPatches`.
                installDisk:
                  type: object
                  properties:
                    type:
                      type: string
                      description: "`SSD`, `HDD`, `NVMe`, `SD` or `Unknown`."
                    transport:
                      type: string
                      description: Such as `nvme`, `sata`, `sas`, `virtio`, `usb` or `iscsi`.
                    minSize:
                      x-kubernetes-int-or-string: true
                      description: Such as `100GB` or `64Gi`.
                      pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                      minimum: 0
                    maxSize:
                      x-kubernetes-int-or-string: true
                      description: Such as `2TB`.
                      pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                      minimum: 0
                    model:
                      type: string
                    serial:
                      type: string
                    wwid:
                      type: string
                    busPath:
                      type: string
                    prefer:
                      type: string
                      enum:
                        - Smallest
                        - Largest
                      description: "Which of several matching disks to install to: `Smallest` (the default) or `Largest`."
                  description: Picks the disk that Talos installs to. It applies after the patches.
                wipe:
                  type: object
                  properties:
                    mode:
                      type: string
                      enum:
                        - Fast
                        - Full
                      description: "`Fast` removes partition tables and signatures; `Full` zeroes the disks."
                    scope:
                      type: string
                      enum:
                        - AllDisks
                        - InstallDisk
                      description: "`AllDisks` (the default) or `InstallDisk`."
                    protect:
                      type: array
                      items:
                        description: Picks disks from a machine's inventory. Every field given must hold. Text ignores letter case and takes `*`.
                        type: object
                        properties:
                          type:
                            description: "`SSD`, `HDD`, `NVMe`, `SD` or `Unknown`."
                            type: string
                          transport:
                            description: Such as `nvme`, `sata`, `sas`, `virtio`, `usb` or `iscsi`.
                            type: string
                          minSize:
                            description: Such as `100GB` or `64Gi`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                            minimum: 0
                          maxSize:
                            description: Such as `2TB`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)? ?([kKmMgGtTpP][iI]?)?[bB]?$
                            minimum: 0
                          model:
                            type: string
                          serial:
                            type: string
                          wwid:
                            type: string
                          busPath:
                            type: string
                          prefer:
                            description: "Which of several matching disks to install to: `Smallest` (the default) or `Largest`."
                            type: string
                            enum:
                              - Smallest
                              - Largest
                      description: Disks that match any of these rules are never wiped and never installed to.
                  description: What a wipe does to this machine.
                environmentRef:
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
                  description: The Environment to boot.
                  x-kubernetes-map-type: atomic
                kexec:
                  type: boolean
                  description: "How the agent starts the Environment: by kexec if `true`, and by another netboot if `false`. By default kexec is tried, and a netboot follows where that fails."
                agentKernelArgs:
                  type: array
                  items:
                    type: string
                  description: Added to the agent's kernel command line, such as `console=ttyS1,115200`. Those of all layers count.
                bootFromDiskMethod:
                  type: string
                  description: "How an installed machine that netboots is sent to its disk: `ipxe-exit`, `http-404` or `ipxe-sanboot`."
                ipxeBinaries:
                  type: array
                  items:
                    type: string
                  description: Files in `ipxe/` of the assets folder. ProxyDHCP offers the first that the machine's firmware can run, in place of the usual one.
              description: A group of servers, and the layer that it adds to their configs.
            status:
              type: object
              properties:
                serversAvailable:
                  type: array
                  items:
                    type: string
                  description: Members that are not in use.
                serversInUse:
                  type: array
                  items:
                    type: string
                  description: Members that are allocated.
                matching:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many Servers match, accepted or not.
                free:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many of them are accepted, clean and not cordoned.
                allocated:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many of them are in use.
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
