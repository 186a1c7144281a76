# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serversets.ironwake.dev
spec:
  group: ironwake.dev
  names:
    kind: ServerSet
    listKind: ServerSetList
    plural: serversets
    singular: serverset
    shortNames:
      - sset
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
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
      additionalPrinterColumns:
        - name: Desired
          type: integer
          jsonPath: .spec.replicas
        - name: Current
          type: integer
          jsonPath: .status.replicas
        - name: Ready
          type: integer
          jsonPath: .status.readyReplicas
        - name: ServerClass
          type: string
          jsonPath: .spec.serverClassRef.name
          priority: 1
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
          description: A number of Talos nodes from one base config, allocated without Cluster API.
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
                replicas:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many servers to hold. Lowering it wipes the members with the highest index. Where it is absent the set keeps its size, and a new set has one member.
                  maximum: 2147483647
                deletionPolicy:
                  type: string
                  enum:
                    - Keep
                    - Wipe
                  description: "What deleting the set does to its members: `Keep` (the default) leaves them running and Held, and `Wipe` releases them."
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
                  x-kubernetes-validations:
                    - rule: "!has(self.matchExpressions) || self.matchExpressions.all(e, has(e.values) && size(e.values) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])"
                      message: each of matchExpressions needs In or NotIn with values, or Exists or DoesNotExist without
                configSecretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    key:
                      type: string
                      description: "`value` by default."
                  required:
                    - name
                  description: A Secret in the set's namespace with a machine config from `talosctl gen config`.
                talosconfigRef:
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
                  description: A Secret in the set's namespace with an admin's talosconfig, by default under `talosconfig`. With it, changes reach running nodes in place, and a node is drained and reset when it goes.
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
                  description: For a set with `talosconfigRef`.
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
                  description: Gives each node a static address, on the NIC that it netboots from. Without it, nodes use DHCP.
                  x-kubernetes-validations:
                    - rule: has(self.addresses) && size(self.addresses) > 0 && has(self.prefix) && has(self.gateway) && self.gateway != '' && has(self.nameservers) && size(self.nameservers) > 0
                      message: give all of addresses, prefix, gateway and nameservers, or leave network out to use DHCP
                vip:
                  type: string
                  description: An address that the control-plane nodes share, and that one of them holds at a time.
                hostname:
                  type: string
                  description: Such as `cp-{index}`. The index counts from 0; `{index+1}` counts from 1, and `{index:02}` has two digits. `$(server.labels.KEY)` and the other `server` references give a server's own values.
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self == '' || self.contains('$(server.') || self.matches('^([a-z0-9-]+|[a-z0-9-]*[{]index([+][0-9]{1,4})?(:0[1-9])?[}][a-z0-9-]*)([.][a-z0-9-]+)*$')
                      message: "must be a name such as cp-{index}: lower-case letters, digits, hyphens and dots, with one {index}, {index+1} or {index:02} before the first dot"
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
                  description: What the nodes boot to install Talos, unless a class or a Server names another Environment of the same version.
                  x-kubernetes-map-type: atomic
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
                  description: JSON patches to the base config. They apply before those of any class.
                strategicPatches:
                  type: array
                  items:
                    type: string
                  description: Strategic merge patches to the base config, as YAML text. They apply after `configPatches`.
              required:
                - configSecretRef
              description: A number of Talos nodes from one base config, allocated without Cluster API.
              x-kubernetes-validations:
                - rule: has(self.serverClassRef) != has(self.serverClassSelector)
                  message: give exactly one of serverClassRef and serverClassSelector
                - rule: "!has(self.serverClassRef) || (has(self.serverClassRef.name) && self.serverClassRef.name != '')"
                  message: serverClassRef needs a name
            status:
              type: object
              properties:
                replicas:
                  type: integer
                  format: int64
                  minimum: 0
                  description: Servers that the set holds.
                  maximum: 4294967295
                readyReplicas:
                  type: integer
                  format: int64
                  minimum: 0
                  description: Those of them that are Provisioned.
                  maximum: 4294967295
                desiredReplicas:
                  type: integer
                  format: int64
                  minimum: 0
                  description: The number that the spec last asked for.
                  maximum: 4294967295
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
