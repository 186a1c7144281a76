# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servers.metal.sidero.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
spec:
  group: metal.sidero.dev
  names:
    kind: Server
    listKind: ServerList
    plural: servers
    singular: server
    shortNames:
      - srv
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
        - name: Model
          type: string
          jsonPath: .status.model
        - name: Serial
          type: string
          jsonPath: .status.serial
        - name: Hostname
          type: string
          jsonPath: .status.hostname
        - name: Status
          type: string
          jsonPath: .status.state
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: MAC
          type: string
          jsonPath: .status.mac
          priority: 1
        - name: Address
          type: string
          jsonPath: .status.addresses[?(@.type=="InternalIP")].address
          priority: 1
        - name: Disks
          type: string
          jsonPath: .status.disks
          priority: 1
        - name: Classes
          type: string
          jsonPath: .status.classes
          priority: 1
        - name: Claim
          type: string
          jsonPath: .status.claim
          priority: 1
        - name: Install Disk
          type: string
          jsonPath: .status.installDisk
          priority: 1
        - name: BMC IP
          type: string
          jsonPath: .status.bmcEndpoint
          priority: 1
        - name: Accepted
          type: boolean
          jsonPath: .spec.accepted
          priority: 1
        - name: Cordoned
          type: boolean
          jsonPath: .spec.cordoned
          priority: 1
        - name: Allocated
          type: boolean
          jsonPath: .status.inUse
          priority: 1
        - name: Clean
          type: boolean
          jsonPath: .status.isClean
          priority: 1
        - name: Power
          type: string
          jsonPath: .status.power
          priority: 1
        - name: Phase
          type: string
          jsonPath: .status.phase
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          description: One physical machine or VM, named by its SMBIOS UUID.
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
                accepted:
                  type: boolean
                  description: Lets Ironwake wipe and use this machine.
                cordoned:
                  type: boolean
                  description: Keeps the machine from being allocated.
                hostname:
                  type: string
                serialNumber:
                  type: string
                  description: Declares the machine by its serial number, so that it becomes this Server when it first netboots. Unlike `hardware`, the agent never writes it.
                macs:
                  type: array
                  items:
                    type: string
                  description: Declares the machine by one or more of its NICs, in the same way.
                hardware:
                  type: object
                  properties:
                    architecture:
                      type: string
                      description: "`amd64` or `arm64`."
                    firmware:
                      type: string
                      description: "How the machine booted: `bios` or `uefi`."
                    system:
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
                      description: The SMBIOS system information.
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
                          type: string
                          description: Whole GiB, rounded down, written as `16 GB`.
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
                          type: string
                          description: Whole GiB, rounded down, written as `16 GB`.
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
                      description: The SMBIOS baseboard information.
                    pciDevices:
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
                      description: Without bridges, the chipset's own functions and SR-IOV virtual functions.
                    gpus:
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
                      description: The display controllers among `pciDevices`, without those of BMCs and emulators.
                    chassis:
                      type: object
                      properties:
                        manufacturer:
                          type: string
                        type:
                          type: string
                          description: Such as `Rack Mount Chassis`, `Blade` or `Mini PC`.
                        version:
                          type: string
                        serialNumber:
                          type: string
                        assetTag:
                          type: string
                      description: The SMBIOS chassis information.
                    bios:
                      type: object
                      properties:
                        vendor:
                          type: string
                        version:
                          type: string
                        releaseDate:
                          type: string
                          description: As the firmware writes it, usually `MM/DD/YYYY`.
                      description: The SMBIOS information on the firmware, BIOS or UEFI.
                    tpm:
                      type: object
                      properties:
                        version:
                          type: string
                          description: "`1.2` or `2.0`."
                      description: The Trusted Platform Module. Absent if there is none, or the firmware has turned it off.
                    secureBoot:
                      type: boolean
                      description: Whether the firmware enforces Secure Boot.
                    virtual:
                      type: boolean
                      description: Whether the machine is a hypervisor's guest.
                  description: Written by the agent at each of its boots.
                system:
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
                  description: v1alpha1's spelling of `hardware.system`.
                cpu:
                  type: object
                  properties:
                    manufacturer:
                      type: string
                    version:
                      type: string
                      description: The processor's product name.
                  description: v1alpha1's spelling of `hardware.compute.processors`.
                bmc:
                  type: object
                  properties:
                    endpoint:
                      type: string
                      description: The BMC's address or host name.
                    port:
                      type: integer
                      format: int64
                      minimum: 0
                      description: 623 by default.
                      maximum: 4294967295
                    user:
                      type: string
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
                    pass:
                      type: string
                      description: The password in the clear. Prefer `passFrom`.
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
                    interface:
                      type: string
                      description: Accepted for Sidero's sake. IPMI 2.0 (`lanplus`) is always used.
                    cipherSuite:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 255
                      description: Pins the cipher suite to 3 or 17. By default the stronger one that works is used.
                      enum:
                        - 3
                        - 17
                  required:
                    - endpoint
                  description: Power control by IPMI.
                redfish:
                  type: object
                  properties:
                    endpoint:
                      type: string
                      description: The BMC's URL, such as `https://192.0.2.7`. Where it manages several systems, the URL of this one.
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
                    caBundle:
                      type: string
                      description: PEM certificates that the BMC's certificate is checked against.
                    insecureSkipVerify:
                      type: boolean
                      description: Trusts any certificate.
                    legacyTLS:
                      type: boolean
                      description: Also allows RSA key exchange, DHE and CBC ciphers, for a BMC that has no others.
                  required:
                    - endpoint
                  description: Power control by Redfish.
                wakeOnLan:
                  type: object
                  properties:
                    mac:
                      type: string
                      description: The NIC to wake. By default, each NIC in the inventory.
                    address:
                      type: string
                      description: Where to send the packet, as `ADDRESS` or `ADDRESS:PORT`. By default, a broadcast to port 9 on the boot interface.
                  description: Power-on by Wake-on-LAN.
                managementApi:
                  type: object
                  properties:
                    endpoint:
                      type: string
                      description: "`host:port`."
                  required:
                    - endpoint
                  description: Power control by a plain HTTP service.
                pxeBootAlways:
                  type: boolean
                  description: Boots the Environment even after Talos is installed.
                pxeMode:
                  type: string
                  description: "The boot mode to ask of the BMC: `uefi` or `bios`."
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
              description: One physical machine or VM, named by its SMBIOS UUID.
            status:
              type: object
              properties:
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
                state:
                  type: string
                  description: "One word for tables: the phase, or else `Unaccepted`, `Stalled`, `Cordoned`, `Outdated` or `Deleting`."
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
                  description: The node's, or else the one that the agent found.
                claim:
                  type: string
                  description: The ServerSet replica or the MetalMachine that has it.
                classes:
                  type: string
                  description: The classes that it matches, apart from `any`.
                installDisk:
                  type: string
                message:
                  type: string
                  description: What the machine is doing or waiting for.
                cycle:
                  type: integer
                  format: int64
                  minimum: 0
                  description: The number to put in the `ironwake.dev/action` annotation. Each action advances it.
                recordRevision:
                  type: integer
                  format: int64
                  minimum: 0
                  description: Counts changes to the record, so that an old copy of it is recognised.
                ready:
                  type: boolean
                inUse:
                  type: boolean
                isClean:
                  type: boolean
                power:
                  type: string
                  description: "`on`, `off` or `unknown`."
                bmcEndpoint:
                  type: string
                  description: "`spec.bmc.endpoint` without credentials and query."
                tpmKey:
                  type: string
                  description: A digest of the key by which the machine's TPM proves it.
                hardwareChange:
                  type: string
                  description: Names the change of hardware that the condition `HardwareChanged` describes. To take it, put this in the `ironwake.dev/accept-hardware` annotation.
                wipePercent:
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 255
                  description: How far a running wipe has come.
                protectedDisks:
                  type: array
                  items:
                    type: string
                  description: Disks that no wipe or install will touch.
                skippedDisks:
                  type: array
                  items:
                    type: string
                  description: Disks that a wipe leaves alone for another reason, with that reason.
                addresses:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      address:
                        type: string
                    required:
                      - type
                      - address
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
              description: Derived from the Server's record and from what is observed. Losing it loses nothing.
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Model
          type: string
          jsonPath: .status.model
        - name: Serial
          type: string
          jsonPath: .status.serial
        - name: Hostname
          type: string
          jsonPath: .status.hostname
        - name: Status
          type: string
          jsonPath: .status.state
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: MAC
          type: string
          jsonPath: .status.mac
          priority: 1
        - name: Address
          type: string
          jsonPath: .status.addresses[?(@.type=="InternalIP")].address
          priority: 1
        - name: Disks
          type: string
          jsonPath: .status.disks
          priority: 1
        - name: Classes
          type: string
          jsonPath: .status.classes
          priority: 1
        - name: Claim
          type: string
          jsonPath: .status.claim
          priority: 1
        - name: Install Disk
          type: string
          jsonPath: .status.installDisk
          priority: 1
        - name: BMC IP
          type: string
          jsonPath: .status.bmcEndpoint
          priority: 1
        - name: Accepted
          type: boolean
          jsonPath: .spec.accepted
          priority: 1
        - name: Cordoned
          type: boolean
          jsonPath: .spec.cordoned
          priority: 1
        - name: Allocated
          type: boolean
          jsonPath: .status.inUse
          priority: 1
        - name: Clean
          type: boolean
          jsonPath: .status.isClean
          priority: 1
        - name: Power
          type: string
          jsonPath: .status.power
          priority: 1
        - name: Phase
          type: string
          jsonPath: .status.phase
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          description: One physical machine or VM, named by its SMBIOS UUID.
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
                accepted:
                  type: boolean
                  description: Lets Ironwake wipe and use this machine.
                cordoned:
                  type: boolean
                  description: Keeps the machine from being allocated.
                hostname:
                  type: string
                serialNumber:
                  type: string
                  description: Declares the machine by its serial number, so that it becomes this Server when it first netboots. Unlike `hardware`, the agent never writes it.
                macs:
                  type: array
                  items:
                    type: string
                  description: Declares the machine by one or more of its NICs, in the same way.
                hardware:
                  type: object
                  properties:
                    architecture:
                      type: string
                      description: "`amd64` or `arm64`."
                    firmware:
                      type: string
                      description: "How the machine booted: `bios` or `uefi`."
                    system:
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
                      description: The SMBIOS system information.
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
                          type: string
                          description: Whole GiB, rounded down, written as `16 GB`.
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
                          type: string
                          description: Whole GiB, rounded down, written as `16 GB`.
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
                      description: The SMBIOS baseboard information.
                    pciDevices:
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
                      description: Without bridges, the chipset's own functions and SR-IOV virtual functions.
                    gpus:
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
                      description: The display controllers among `pciDevices`, without those of BMCs and emulators.
                    chassis:
                      type: object
                      properties:
                        manufacturer:
                          type: string
                        type:
                          type: string
                          description: Such as `Rack Mount Chassis`, `Blade` or `Mini PC`.
                        version:
                          type: string
                        serialNumber:
                          type: string
                        assetTag:
                          type: string
                      description: The SMBIOS chassis information.
                    bios:
                      type: object
                      properties:
                        vendor:
                          type: string
                        version:
                          type: string
                        releaseDate:
                          type: string
                          description: As the firmware writes it, usually `MM/DD/YYYY`.
                      description: The SMBIOS information on the firmware, BIOS or UEFI.
                    tpm:
                      type: object
                      properties:
                        version:
                          type: string
                          description: "`1.2` or `2.0`."
                      description: The Trusted Platform Module. Absent if there is none, or the firmware has turned it off.
                    secureBoot:
                      type: boolean
                      description: Whether the firmware enforces Secure Boot.
                    virtual:
                      type: boolean
                      description: Whether the machine is a hypervisor's guest.
                  description: Written by the agent at each of its boots.
                system:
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
                  description: v1alpha1's spelling of `hardware.system`.
                cpu:
                  type: object
                  properties:
                    manufacturer:
                      type: string
                    version:
                      type: string
                      description: The processor's product name.
                  description: v1alpha1's spelling of `hardware.compute.processors`.
                bmc:
                  type: object
                  properties:
                    endpoint:
                      type: string
                      description: The BMC's address or host name.
                    port:
                      type: integer
                      format: int64
                      minimum: 0
                      description: 623 by default.
                      maximum: 4294967295
                    user:
                      type: string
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
                    pass:
                      type: string
                      description: The password in the clear. Prefer `passFrom`.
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
                    interface:
                      type: string
                      description: Accepted for Sidero's sake. IPMI 2.0 (`lanplus`) is always used.
                    cipherSuite:
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 255
                      description: Pins the cipher suite to 3 or 17. By default the stronger one that works is used.
                      enum:
                        - 3
                        - 17
                  required:
                    - endpoint
                  description: Power control by IPMI.
                redfish:
                  type: object
                  properties:
                    endpoint:
                      type: string
                      description: The BMC's URL, such as `https://192.0.2.7`. Where it manages several systems, the URL of this one.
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
                    caBundle:
                      type: string
                      description: PEM certificates that the BMC's certificate is checked against.
                    insecureSkipVerify:
                      type: boolean
                      description: Trusts any certificate.
                    legacyTLS:
                      type: boolean
                      description: Also allows RSA key exchange, DHE and CBC ciphers, for a BMC that has no others.
                  required:
                    - endpoint
                  description: Power control by Redfish.
                wakeOnLan:
                  type: object
                  properties:
                    mac:
                      type: string
                      description: The NIC to wake. By default, each NIC in the inventory.
                    address:
                      type: string
                      description: Where to send the packet, as `ADDRESS` or `ADDRESS:PORT`. By default, a broadcast to port 9 on the boot interface.
                  description: Power-on by Wake-on-LAN.
                managementApi:
                  type: object
                  properties:
                    endpoint:
                      type: string
                      description: "`host:port`."
                  required:
                    - endpoint
                  description: Power control by a plain HTTP service.
                pxeBootAlways:
                  type: boolean
                  description: Boots the Environment even after Talos is installed.
                pxeMode:
                  type: string
                  description: "The boot mode to ask of the BMC: `uefi` or `bios`."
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
              description: One physical machine or VM, named by its SMBIOS UUID.
            status:
              type: object
              properties:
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
                state:
                  type: string
                  description: "One word for tables: the phase, or else `Unaccepted`, `Stalled`, `Cordoned`, `Outdated` or `Deleting`."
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
                  description: The node's, or else the one that the agent found.
                claim:
                  type: string
                  description: The ServerSet replica or the MetalMachine that has it.
                classes:
                  type: string
                  description: The classes that it matches, apart from `any`.
                installDisk:
                  type: string
                message:
                  type: string
                  description: What the machine is doing or waiting for.
                cycle:
                  type: integer
                  format: int64
                  minimum: 0
                  description: The number to put in the `ironwake.dev/action` annotation. Each action advances it.
                recordRevision:
                  type: integer
                  format: int64
                  minimum: 0
                  description: Counts changes to the record, so that an old copy of it is recognised.
                ready:
                  type: boolean
                inUse:
                  type: boolean
                isClean:
                  type: boolean
                power:
                  type: string
                  description: "`on`, `off` or `unknown`."
                bmcEndpoint:
                  type: string
                  description: "`spec.bmc.endpoint` without credentials and query."
                tpmKey:
                  type: string
                  description: A digest of the key by which the machine's TPM proves it.
                hardwareChange:
                  type: string
                  description: Names the change of hardware that the condition `HardwareChanged` describes. To take it, put this in the `ironwake.dev/accept-hardware` annotation.
                wipePercent:
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 255
                  description: How far a running wipe has come.
                protectedDisks:
                  type: array
                  items:
                    type: string
                  description: Disks that no wipe or install will touch.
                skippedDisks:
                  type: array
                  items:
                    type: string
                  description: Disks that a wipe leaves alone for another reason, with that reason.
                addresses:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      address:
                        type: string
                    required:
                      - type
                      - address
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
              description: Derived from the Server's record and from what is observed. Losing it loses nothing.
