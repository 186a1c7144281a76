# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metalclustertemplates.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    cluster.x-k8s.io/v1beta1: v1alpha3
    cluster.x-k8s.io/v1beta2: v1alpha3
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: MetalClusterTemplate
    listKind: MetalClusterTemplateList
    plural: metalclustertemplates
    singular: metalclustertemplate
    categories:
      - cluster-api
  scope: Namespaced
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
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: What Cluster API makes each MetalCluster from.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What Cluster API makes each MetalCluster from.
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
                        controlPlaneEndpoint:
                          type: object
                          properties:
                            host:
                              type: string
                            port:
                              type: integer
                              format: int64
                          description: Where the cluster's Kubernetes API is reached. Give it here or on the Cluster.
                        failureDomainLabel:
                          type: string
                          description: A label of Servers, such as `topology.kubernetes.io/zone`. Each of its values is a failure domain, and a Machine that names one gets a server from it.
                        apiEndpoints:
                          type: array
                          items:
                            type: object
                            properties:
                              host:
                                type: string
                              port:
                                type: integer
                                format: int64
                          description: From v1alpha2. It is kept and not used.
                      description: The infrastructure of a Cluster API cluster.
            status:
              type: object
