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
        - name: Ready
          type: string
          jsonPath: .status.ready
        - name: Server
          type: string
          jsonPath: .metadata.name
          priority: 1
        - name: ServerClass
          type: string
          jsonPath: .spec.serverClassRef.name
        - name: Claim
          type: string
          jsonPath: .status.claim
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Install Disk
          type: string
          jsonPath: .status.installDisk
        - name: MetalMachine
          type: string
          jsonPath: .spec.metalMachineRef.name
          priority: 1
        - name: Cluster
          type: string
          jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Layers
          type: string
          jsonPath: .status.layers
          priority: 1
        - name: Hostname
          type: string
          jsonPath: .spec.hostname
          priority: 1
        - name: Address
          type: string
          jsonPath: .spec.assignment.address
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
