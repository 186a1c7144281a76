# Generated from src/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metalmachinetemplates.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    cluster.x-k8s.io/v1beta1: v1alpha3
    cluster.x-k8s.io/v1beta2: v1alpha3
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: MetalMachineTemplate
    listKind: MetalMachineTemplateList
    plural: metalmachinetemplates
    singular: metalmachinetemplate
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
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: What Cluster API makes each MetalMachine from.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What Cluster API makes each MetalMachine from.
              type: object
              required:
                - template
              properties:
                template:
                  type: object
                  required:
                    - spec
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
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
    - name: v1alpha3
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: What Cluster API makes each MetalMachine from.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What Cluster API makes each MetalMachine from.
              type: object
              required:
                - template
              properties:
                template:
                  type: object
                  required:
                    - spec
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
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
