# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metalclusters.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    cluster.x-k8s.io/v1beta1: v1alpha3
    cluster.x-k8s.io/v1beta2: v1alpha3
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: MetalCluster
    listKind: MetalClusterList
    plural: metalclusters
    singular: metalcluster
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
        - name: Cluster
          type: string
          jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
        - name: Ready
          type: boolean
          jsonPath: .status.ready
        - name: Endpoint
          type: string
          jsonPath: .spec.controlPlaneEndpoint.host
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
          description: The infrastructure of a Cluster API cluster.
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
                failureDomains:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      controlPlane:
                        type: boolean
                    required:
                      - name
                      - controlPlane
                  description: The values that accepted Servers have for `failureDomainLabel`.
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
    - name: v1alpha3
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
        - name: Ready
          type: boolean
          jsonPath: .status.ready
        - name: Endpoint
          type: string
          jsonPath: .spec.controlPlaneEndpoint.host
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
          description: The infrastructure of a Cluster API cluster.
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
                failureDomains:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      controlPlane:
                        type: boolean
                    required:
                      - name
                      - controlPlane
                  description: The values that accepted Servers have for `failureDomainLabel`.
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
