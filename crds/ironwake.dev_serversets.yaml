# Generated from src/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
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
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                  description: How many servers to hold. Lowering it wipes the members with the highest index.
                  maximum: 2147483647
                  default: 1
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
