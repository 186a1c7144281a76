# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proxmoxsites.ironwake.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
spec:
  group: ironwake.dev
  names:
    kind: ProxmoxSite
    listKind: ProxmoxSiteList
    plural: proxmoxsites
    singular: proxmoxsite
    shortNames:
      - pvesite
  scope: Cluster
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
        - name: Endpoint
          type: string
          jsonPath: .status.endpoint
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: VMs
          type: integer
          jsonPath: .status.vms
        - name: Servers
          type: integer
          jsonPath: .status.servers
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
          description: A Proxmox VE cluster. A Server whose UUID is that of a VM there gets power control from it.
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
                endpoint:
                  type: string
                  description: The URL of any node, such as `https://pve1.example.com:8006`.
                tokenSecretRef:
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
                  description: A Secret key that holds an API token as `USER@REALM!ID=SECRET`.
                caBundle:
                  type: string
                  description: PEM certificates that the node's certificate is checked against, such as the cluster's `/etc/pve/pve-root-ca.pem`.
                insecureSkipVerify:
                  type: boolean
                  description: Trusts any certificate.
                region:
                  type: string
                  description: The value of `topology.kubernetes.io/region`, which must be this cluster's `region` in the config of Proxmox's CCM and CSI driver. The site's name by default.
                  pattern: ^([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?$
              required:
                - endpoint
                - tokenSecretRef
              description: A Proxmox VE cluster. A Server whose UUID is that of a VM there gets power control from it.
              x-kubernetes-validations:
                - rule: self.endpoint.startsWith('https://')
                  message: endpoint must be a URL such as https://pve1.example.com:8006
                - rule: "!has(self.caBundle) || self.caBundle == '' || !has(self.insecureSkipVerify) || !self.insecureSkipVerify"
                  message: give caBundle or insecureSkipVerify, and not both
            status:
              type: object
              properties:
                endpoint:
                  type: string
                  description: "`spec.endpoint` without credentials and query."
                vms:
                  type: integer
                  format: int64
                  minimum: 0
                  description: The VMs that the token sees.
                  maximum: 4294967295
                servers:
                  type: integer
                  format: int64
                  minimum: 0
                  description: Those of them that are Servers.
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
