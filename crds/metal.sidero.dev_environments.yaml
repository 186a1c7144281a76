# Generated from src/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.metal.sidero.dev
spec:
  group: metal.sidero.dev
  names:
    kind: Environment
    listKind: EnvironmentList
    plural: environments
    singular: environment
    shortNames:
      - env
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
        - name: Kernel
          type: string
          jsonPath: .spec.kernel.url
        - name: Initrd
          type: string
          jsonPath: .spec.initrd.url
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: The kernel, initramfs and arguments that a machine boots to install Talos.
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
                kernel:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://`, `https://` or `file://` URL.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                    args:
                      type: array
                      items:
                        type: string
                      description: Kernel arguments. `talos.config` is added unless it is among them.
                initrd:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://`, `https://` or `file://` URL.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
              description: The kernel, initramfs and arguments that a machine boots to install Talos.
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                      url:
                        type: string
                      sha512:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                  description: One `Ready` condition for the kernel and one for the initramfs.
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Kernel
          type: string
          jsonPath: .spec.kernel.url
        - name: Initrd
          type: string
          jsonPath: .spec.initrd.url
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: The kernel, initramfs and arguments that a machine boots to install Talos.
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
                kernel:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://`, `https://` or `file://` URL.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                    args:
                      type: array
                      items:
                        type: string
                      description: Kernel arguments. `talos.config` is added unless it is among them.
                initrd:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://`, `https://` or `file://` URL.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
              description: The kernel, initramfs and arguments that a machine boots to install Talos.
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                      url:
                        type: string
                      sha512:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                  description: One `Ready` condition for the kernel and one for the initramfs.
