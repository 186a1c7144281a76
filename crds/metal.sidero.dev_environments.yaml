# Generated from crates/api. To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.metal.sidero.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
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
        - name: Version
          type: string
          jsonPath: .spec.talos.version
        - name: Ready
          type: string
          jsonPath: .status.ready
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
        - name: Kernel
          type: string
          jsonPath: .status.kernel
          priority: 1
        - name: Initrd
          type: string
          jsonPath: .status.initrd
          priority: 1
        - name: Schematic
          type: string
          jsonPath: .spec.talos.schematic
          priority: 1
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
                      description: An `http://` or `https://` URL, or a `file://` one within the assets folder or a folder of `--allow-files`.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                    args:
                      type: array
                      items:
                        type: string
                      description: Kernel arguments. `talos.config` and those that Talos requires are added if they are missing. With `talos` or `uki` they follow the image's own, and `-NAME` removes one of those.
                initrd:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://` or `https://` URL, or a `file://` one within the assets folder or a folder of `--allow-files`.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                uki:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://` or `https://` URL, or a `file://` one within the assets folder or a folder of `--allow-files`.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                  description: A unified kernel image, which boots in place of `kernel` and `initrd`. It needs UEFI.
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
                  required:
                    - version
                  description: A release from Talos's Image Factory, which boots in place of any URL and is the one that is installed.
              description: The kernel, initramfs and arguments that a machine boots to install Talos.
            status:
              type: object
              properties:
                ready:
                  type: string
                  description: "`True` once every file is downloaded."
                reason:
                  type: string
                  description: While it is not ready, one word for why, such as `Downloading`.
                message:
                  type: string
                  description: How far the downloads are, or why one fails.
                kernel:
                  type: string
                  description: "`spec.kernel.url` without credentials and query."
                initrd:
                  type: string
                  description: "`spec.initrd.url` without credentials and query."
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
                  description: One `Ready` condition for each file.
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Version
          type: string
          jsonPath: .spec.talos.version
        - name: Ready
          type: string
          jsonPath: .status.ready
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
        - name: Kernel
          type: string
          jsonPath: .status.kernel
          priority: 1
        - name: Initrd
          type: string
          jsonPath: .status.initrd
          priority: 1
        - name: Schematic
          type: string
          jsonPath: .spec.talos.schematic
          priority: 1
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
                      description: An `http://` or `https://` URL, or a `file://` one within the assets folder or a folder of `--allow-files`.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                    args:
                      type: array
                      items:
                        type: string
                      description: Kernel arguments. `talos.config` and those that Talos requires are added if they are missing. With `talos` or `uki` they follow the image's own, and `-NAME` removes one of those.
                initrd:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://` or `https://` URL, or a `file://` one within the assets folder or a folder of `--allow-files`.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                uki:
                  type: object
                  properties:
                    url:
                      type: string
                      description: An `http://` or `https://` URL, or a `file://` one within the assets folder or a folder of `--allow-files`.
                    sha512:
                      type: string
                      description: The file's SHA-512, in hex. A file that does not match is never served.
                  description: A unified kernel image, which boots in place of `kernel` and `initrd`. It needs UEFI.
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
                  required:
                    - version
                  description: A release from Talos's Image Factory, which boots in place of any URL and is the one that is installed.
              description: The kernel, initramfs and arguments that a machine boots to install Talos.
            status:
              type: object
              properties:
                ready:
                  type: string
                  description: "`True` once every file is downloaded."
                reason:
                  type: string
                  description: While it is not ready, one word for why, such as `Downloading`.
                message:
                  type: string
                  description: How far the downloads are, or why one fails.
                kernel:
                  type: string
                  description: "`spec.kernel.url` without credentials and query."
                initrd:
                  type: string
                  description: "`spec.initrd.url` without credentials and query."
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
                  description: One `Ready` condition for each file.
