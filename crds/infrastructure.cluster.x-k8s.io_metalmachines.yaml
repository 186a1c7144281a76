# Generated from src/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metalmachines.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    cluster.x-k8s.io/v1beta1: v1alpha3
    cluster.x-k8s.io/v1beta2: v1alpha3
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: MetalMachine
    listKind: MetalMachineList
    plural: metalmachines
    singular: metalmachine
    categories:
      - cluster-api
  scope: Namespaced
  conversion:
    strategy: None
    webhook: null
  versions:
    - name: v1alpha2
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.ready
        - name: Cluster
          type: string
          jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
          priority: 1
        - name: Machine
          type: string
          jsonPath: .metadata.ownerReferences[?(@.kind=="Machine")].name
          priority: 1
        - name: Server
          type: string
          jsonPath: .spec.serverRef.name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          description: A Cluster API machine's claim to a server. Deleting it releases the server, which is then wiped.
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
                providerID:
                  type: string
                  description: "`sidero://SERVER`, written at allocation. A machine that has one gets no other server."
                serverRef:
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
                  description: The one server to take. Allocation through a class writes it too.
                  x-kubernetes-map-type: atomic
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
                  description: The class to allocate through.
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
                  description: Allocates through any class with these labels, if neither reference is given.
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                    - rule: "!has(self.matchExpressions) || self.matchExpressions.all(e, has(e.values) && size(e.values) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])"
                      message: each of matchExpressions needs In or NotIn with values, or Exists or DoesNotExist without
              description: A Cluster API machine's claim to a server. Deleting it releases the server, which is then wiped.
            status:
              type: object
              properties:
                ready:
                  type: boolean
                  description: What the v1beta1 contract reads for `initialization.provisioned`.
                initialization:
                  type: object
                  properties:
                    provisioned:
                      type: boolean
                      description: Cluster API may go on. It never returns to false.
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
                failureReason:
                  type: string
                  description: "Sidero's. It is kept and never set: see the condition `Ready`."
                failureMessage:
                  type: string
                  description: Sidero's. It is kept and never set.
                errorReason:
                  type: string
                  description: v1alpha2's spelling of `failureReason`.
                errorMessage:
                  type: string
                  description: v1alpha2's spelling of `failureMessage`.
    - name: v1alpha3
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.ready
        - name: Cluster
          type: string
          jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
          priority: 1
        - name: Machine
          type: string
          jsonPath: .metadata.ownerReferences[?(@.kind=="Machine")].name
          priority: 1
        - name: Server
          type: string
          jsonPath: .spec.serverRef.name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          description: A Cluster API machine's claim to a server. Deleting it releases the server, which is then wiped.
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
                providerID:
                  type: string
                  description: "`sidero://SERVER`, written at allocation. A machine that has one gets no other server."
                serverRef:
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
                  description: The one server to take. Allocation through a class writes it too.
                  x-kubernetes-map-type: atomic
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
                  description: The class to allocate through.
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
                  description: Allocates through any class with these labels, if neither reference is given.
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                    - rule: "!has(self.matchExpressions) || self.matchExpressions.all(e, has(e.values) && size(e.values) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])"
                      message: each of matchExpressions needs In or NotIn with values, or Exists or DoesNotExist without
              description: A Cluster API machine's claim to a server. Deleting it releases the server, which is then wiped.
            status:
              type: object
              properties:
                ready:
                  type: boolean
                  description: What the v1beta1 contract reads for `initialization.provisioned`.
                initialization:
                  type: object
                  properties:
                    provisioned:
                      type: boolean
                      description: Cluster API may go on. It never returns to false.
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
                failureReason:
                  type: string
                  description: "Sidero's. It is kept and never set: see the condition `Ready`."
                failureMessage:
                  type: string
                  description: Sidero's. It is kept and never set.
                errorReason:
                  type: string
                  description: v1alpha2's spelling of `failureReason`.
                errorMessage:
                  type: string
                  description: v1alpha2's spelling of `failureMessage`.
