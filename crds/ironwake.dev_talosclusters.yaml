# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: talosclusters.ironwake.dev
spec:
  group: ironwake.dev
  names:
    kind: TalosCluster
    listKind: TalosClusterList
    plural: talosclusters
    singular: taloscluster
    shortNames:
      - tc
  scope: Namespaced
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
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Ready
          type: string
          jsonPath: .status.ready
        - name: Talos
          type: string
          jsonPath: .status.talosVersion
        - name: Kubernetes
          type: string
          jsonPath: .status.kubernetesVersion
        - name: Endpoint
          type: string
          jsonPath: .status.endpoint
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Summary
          type: string
          jsonPath: .status.summary
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: A Talos cluster. Ironwake makes its secrets, configs and ServerSets, bootstraps it, and rolls each change out node by node.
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
                talos:
                  type: object
                  properties:
                    version:
                      type: string
                      description: Such as `v1.13.9`.
                      pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$
                    schematic:
                      type: string
                      description: The ID that the factory gave to a set of extensions and kernel arguments. Unset means none.
                      pattern: ^([0-9a-f]{64})?$
                    secureBoot:
                      type: boolean
                      description: Boot the signed unified kernel image, and install with the Secure Boot installer.
                    factory:
                      type: string
                      description: The `http://`, `https://` or `file://` URL of a factory or mirror. Unset means Sidero Labs'.
                      pattern: ^((https?|file)://[^\s?#]+)?$
                    registry:
                      type: string
                      description: Where nodes pull the installer from, as `HOST[:PORT][/PATH]`. Unset means the factory's host.
                      pattern: ^([0-9A-Za-z.-]+(:[0-9]+)?(/[0-9a-z._-]+)*)?$
                    architectures:
                      type: array
                      items:
                        type: string
                        enum:
                          - amd64
                          - arm64
                      description: The architectures whose files are downloaded. Unset means all.
                    extensions:
                      type: array
                      items:
                        type: string
                      description: Official extensions, such as `siderolabs/qemu-guest-agent`. With `kernelArgs` they become a schematic at the factory.
                    kernelArgs:
                      type: array
                      items:
                        type: string
                      description: Kernel arguments for the netboot and for the installed system.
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
                      description: An Environment of this version to netboot, in place of the factory's files.
                      x-kubernetes-map-type: atomic
                  required:
                    - version
                  description: The release that the nodes run. A change upgrades them.
                kubernetesVersion:
                  type: string
                  description: Such as `v1.35.3`. Unset, it is chosen once and shown in status.
                  pattern: ^(v?1\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?)?$
                vip:
                  type: string
                  description: An address that the control-plane nodes share, for the Kubernetes API.
                endpoint:
                  type: string
                  description: The URL of the Kubernetes API, such as a load balancer's. Unset means `https://VIP:6443`.
                network:
                  type: object
                  properties:
                    addresses:
                      type: array
                      items:
                        type: string
                      description: Addresses, ranges such as `192.0.2.11-192.0.2.19`, and CIDRs, all in one subnet.
                    prefix:
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 128
                      description: The length of the subnet's prefix, such as 24.
                    gateway:
                      type: string
                      description: Where the default route leads.
                    nameservers:
                      type: array
                      items:
                        type: string
                      description: Addresses of DNS servers. They replace those in the config.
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
                  description: Gives each node a static address. Without it, nodes use DHCP.
                  x-kubernetes-validations:
                    - rule: has(self.addresses) && size(self.addresses) > 0 && has(self.prefix) && has(self.gateway) && self.gateway != '' && has(self.nameservers) && size(self.nameservers) > 0
                      message: give all of addresses, prefix, gateway and nameservers, or leave network out to use DHCP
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
                  description: JSON patches for every node. They apply before those of its group.
                strategicPatches:
                  type: array
                  items:
                    type: string
                  description: Strategic merge patches for every node, as YAML text. They apply after all `configPatches` of the cluster and the group, and before the group's `strategicPatches`.
                controlPlane:
                  type: object
                  properties:
                    replicas:
                      type: integer
                      format: int64
                      minimum: 0
                      description: How many nodes it has. Lowering it removes and wipes those with the highest index. Where it is absent the group keeps its size, and a new group has one node.
                      maximum: 2147483647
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
                      description: The class to allocate through. Give this or `serverClassSelector`.
                      x-kubernetes-map-type: atomic
                    serverClassSelector:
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
                      description: Allocates through any class with these labels.
                      x-kubernetes-map-type: atomic
                    network:
                      type: object
                      properties:
                        addresses:
                          type: array
                          items:
                            type: string
                          description: Addresses, ranges such as `192.0.2.11-192.0.2.19`, and CIDRs, all in one subnet.
                        prefix:
                          type: integer
                          format: int32
                          minimum: 1
                          maximum: 128
                          description: The length of the subnet's prefix, such as 24.
                        gateway:
                          type: string
                          description: Where the default route leads.
                        nameservers:
                          type: array
                          items:
                            type: string
                          description: Addresses of DNS servers. They replace those in the config.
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
                      description: In place of the cluster's.
                      x-kubernetes-validations:
                        - rule: has(self.addresses) && size(self.addresses) > 0 && has(self.prefix) && has(self.gateway) && self.gateway != '' && has(self.nameservers) && size(self.nameservers) > 0
                          message: give all of addresses, prefix, gateway and nameservers, or leave network out to use DHCP
                    hostname:
                      type: string
                      description: Such as `cp-{index}`, as in a ServerSet.
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self == '' || self.contains('$(server.') || self.matches('^([a-z0-9-]+|[a-z0-9-]*[{]index([+][0-9]{1,4})?(:0[1-9])?[}][a-z0-9-]*)([.][a-z0-9-]+)*$')
                          message: "must be a name such as cp-{index}: lower-case letters, digits, hyphens and dots, with one {index}, {index+1} or {index:02} before the first dot"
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
                      description: JSON patches. They apply before those of any class.
                    strategicPatches:
                      type: array
                      items:
                        type: string
                      description: Strategic merge patches, as YAML text. They apply before those of any class.
                    serverSet:
                      type: string
                      description: The name of its ServerSet, which is taken over if it exists. Unset means `CLUSTER-GROUP`.
                    adopt:
                      type: array
                      items:
                        type: string
                      description: The addresses of running nodes to take over. They count among `replicas`.
                  description: The nodes of one ServerSet.
                  x-kubernetes-validations:
                    - rule: has(self.serverClassRef) != has(self.serverClassSelector)
                      message: give exactly one of serverClassRef and serverClassSelector
                    - rule: "!has(self.serverClassRef) || (has(self.serverClassRef.name) && self.serverClassRef.name != '')"
                      message: serverClassRef needs a name
                    - rule: "!has(self.replicas) || self.replicas > 0"
                      message: "a cluster needs a control-plane node; to destroy it, delete it with deletionPolicy: Wipe"
                workers:
                  type: array
                  items:
                    description: The nodes of one ServerSet.
                    type: object
                    properties:
                      name:
                        type: string
                        pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                      replicas:
                        description: How many nodes it has. Lowering it removes and wipes those with the highest index. Where it is absent the group keeps its size, and a new group has one node.
                        type: integer
                        format: int64
                        minimum: 0
                        maximum: 2147483647
                      serverClassRef:
                        description: The class to allocate through. Give this or `serverClassSelector`.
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
                        x-kubernetes-map-type: atomic
                      serverClassSelector:
                        description: Allocates through any class with these labels.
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
                        x-kubernetes-map-type: atomic
                      network:
                        description: In place of the cluster's.
                        type: object
                        properties:
                          addresses:
                            description: Addresses, ranges such as `192.0.2.11-192.0.2.19`, and CIDRs, all in one subnet.
                            type: array
                            items:
                              type: string
                          prefix:
                            description: The length of the subnet's prefix, such as 24.
                            type: integer
                            format: int32
                            minimum: 1
                            maximum: 128
                          gateway:
                            description: Where the default route leads.
                            type: string
                          nameservers:
                            description: Addresses of DNS servers. They replace those in the config.
                            type: array
                            items:
                              type: string
                          bond:
                            description: Puts the address on `bond0`, which is made of these NICs.
                            type: object
                            properties:
                              mode:
                                description: The kernel's name for it. LACP is `802.3ad`.
                                type: string
                                enum:
                                  - 802.3ad
                                  - active-backup
                                  - balance-alb
                                  - balance-rr
                                  - balance-tlb
                                  - balance-xor
                                  - broadcast
                              members:
                                description: Picks from the NICs in each server's inventory. By default it takes all but a BMC's USB NIC.
                                type: object
                                properties:
                                  name:
                                    description: As the agent names it, such as `eth*`.
                                    type: string
                                  mac:
                                    description: Such as `b8:59:9f:*`.
                                    type: string
                                  driver:
                                    description: Such as `mlx5_core`.
                                    type: string
                                  busPath:
                                    description: The PCI address, such as `0000:3b:00.*`.
                                    type: string
                            required:
                              - mode
                          vlan:
                            description: Puts the address on this tagged VLAN of the bond, or of the NIC that netboots.
                            type: integer
                            format: int32
                            minimum: 1
                            maximum: 4094
                          mtu:
                            description: Of the link that has the address, and of the bond or NIC below a VLAN.
                            type: integer
                            format: int64
                            minimum: 576
                            maximum: 65535
                        x-kubernetes-validations:
                          - rule: has(self.addresses) && size(self.addresses) > 0 && has(self.prefix) && has(self.gateway) && self.gateway != '' && has(self.nameservers) && size(self.nameservers) > 0
                            message: give all of addresses, prefix, gateway and nameservers, or leave network out to use DHCP
                      hostname:
                        description: Such as `cp-{index}`, as in a ServerSet.
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: self == '' || self.contains('$(server.') || self.matches('^([a-z0-9-]+|[a-z0-9-]*[{]index([+][0-9]{1,4})?(:0[1-9])?[}][a-z0-9-]*)([.][a-z0-9-]+)*$')
                            message: "must be a name such as cp-{index}: lower-case letters, digits, hyphens and dots, with one {index}, {index+1} or {index:02} before the first dot"
                      configPatches:
                        description: JSON patches. They apply before those of any class.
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
                      strategicPatches:
                        description: Strategic merge patches, as YAML text. They apply before those of any class.
                        type: array
                        items:
                          type: string
                      serverSet:
                        description: The name of its ServerSet, which is taken over if it exists. Unset means `CLUSTER-GROUP`.
                        type: string
                      adopt:
                        description: The addresses of running nodes to take over. They count among `replicas`.
                        type: array
                        items:
                          type: string
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: has(self.serverClassRef) != has(self.serverClassSelector)
                        message: give exactly one of serverClassRef and serverClassSelector
                      - rule: "!has(self.serverClassRef) || (has(self.serverClassRef.name) && self.serverClassRef.name != '')"
                        message: serverClassRef needs a name
                  maxItems: 64
                secretsRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    key:
                      type: string
                      description: It may be left out if the Secret has one key.
                  required:
                    - name
                  description: A Secret with a bundle from `talosctl gen secrets`, or with a control-plane config. Without it, Ironwake makes the Secret `NAME-secrets`, once.
                paused:
                  type: boolean
                  description: Holds back every change. A node that is in the middle of one finishes it.
                rollout:
                  type: object
                  properties:
                    maxUnavailable:
                      type: integer
                      format: int64
                      minimum: 1
                      description: How many nodes may be unhealthy or changing at once. Unset means 1. Control-plane nodes always go one at a time.
                      maximum: 2147483647
                    minReadySeconds:
                      type: integer
                      format: int64
                      minimum: 0
                      description: How long a node must stay healthy after a change before the next one goes. Unset means 15.
                      maximum: 2147483647
                    progressDeadlineSeconds:
                      type: integer
                      format: int64
                      minimum: 1
                      description: How long one step may take before the rollout is called stuck. Unset means 900.
                      maximum: 2147483647
                    revertDrift:
                      type: boolean
                      description: Overwrite what was changed on a node by hand, and whatever differs on one that was taken over.
                  description: How fast changes reach running nodes.
                etcdBackup:
                  type: object
                  properties:
                    interval:
                      type: string
                      description: Such as `6h` or `1h30m`.
                    keep:
                      type: integer
                      format: int64
                      minimum: 1
                      description: How many of the newest to keep. Unset means 14.
                      maximum: 900
                    folder:
                      type: string
                      description: A folder within `--snapshot-dir` of `serve`. With neither this nor `s3`, snapshots go into that folder itself.
                    s3:
                      type: object
                      properties:
                        endpoint:
                          type: string
                          description: Such as `https://s3.eu-central-1.amazonaws.com`.
                          pattern: ^https?://[^\s?#@]+$
                        bucket:
                          type: string
                          minLength: 1
                        region:
                          type: string
                          description: "`us-east-1` by default."
                        prefix:
                          type: string
                          description: What each object's name starts with, such as `etcd/`.
                        credentialsSecretRef:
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
                          description: A Secret in the cluster's namespace, with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.
                          x-kubernetes-map-type: atomic
                      required:
                        - endpoint
                        - bucket
                        - credentialsSecretRef
                  required:
                    - interval
                  description: Snapshots of etcd on a schedule.
                  x-kubernetes-validations:
                    - rule: "!has(self.folder) || self.folder == '' || !has(self.s3)"
                      message: give folder or s3, and not both
                deletionPolicy:
                  type: string
                  enum:
                    - Retain
                    - Wipe
                  description: "What deleting the cluster does to its nodes: `Retain` (the default) leaves them running in their ServerSets, and `Wipe` resets and wipes them."
              required:
                - talos
                - controlPlane
              description: A Talos cluster. Ironwake makes its secrets, configs and ServerSets, bootstraps it, and rolls each change out node by node.
              x-kubernetes-validations:
                - rule: (has(self.vip) && self.vip != '') || (has(self.endpoint) && self.endpoint != '')
                  message: give vip or endpoint, as the address of the Kubernetes API
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Provisioning
                    - Ready
                    - Updating
                    - Degraded
                    - Paused
                    - Stuck
                    - Refused
                    - Deleting
                ready:
                  type: string
                  description: How many nodes are healthy, of how many, such as `4/5`.
                summary:
                  type: string
                  description: The start of the message of the condition `Ready`, for tables.
                talosVersion:
                  type: string
                  description: The versions that the nodes report.
                kubernetesVersion:
                  type: string
                  description: The version that every component has reached.
                contract:
                  type: string
                  description: The version of Talos whose defaults the base configs have. It never changes.
                endpoint:
                  type: string
                nodes:
                  type: array
                  items:
                    type: object
                    properties:
                      server:
                        type: string
                      name:
                        description: Its Kubernetes Node, or else its hostname.
                        type: string
                      serverSet:
                        type: string
                      address:
                        type: string
                      version:
                        description: Of Talos.
                        type: string
                      stage:
                        description: Talos's own word, such as `running` or `upgrading`.
                        type: string
                      ready:
                        type: boolean
                      etcd:
                        description: "Of a control-plane node: `voter`, `learner`, `unhealthy` or `none`."
                        type: string
                      config:
                        description: "`current`, `outdated` or `drifted`."
                        type: string
                      message:
                        description: What is being done to it, or what is wrong.
                        type: string
                  description: At most 1,000, with those that are not as they should be first.
                lastSnapshot:
                  type: string
                observedGeneration:
                  type: integer
                  format: int64
                observedInputs:
                  type: string
                  description: A digest of the classes, Environments, sets and Servers that this status is about.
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
