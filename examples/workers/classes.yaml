# One pool of workers over two architectures. Each machine gets the install disk and the data disk
# that suit it, and no Server is edited. Try:
#
#   ironwake explain pi-1 -f examples/workers --base worker.yaml
#
# where worker.yaml is from `talosctl gen config`.

# What every role shares. It applies only through the classes that extend it.
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata:
  name: site
spec:
  apply: WhenSelected
  strategicPatches:
    - |
      machine:
        time:
          servers: [ntp.example.com]
---
# The role. A server gets it only when it is allocated as a worker.
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata:
  name: worker
spec:
  apply: WhenSelected
  extends: [site]
  selector:
    matchLabels:
      example.com/role: worker
  strategicPatches:
    - |
      machine:
        sysctls:
          vm.nr_hugepages: "0"
---
# The hardware classes apply to whatever they match.
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata:
  name: arm64
spec:
  qualifiers:
    hardware:
      - architecture: arm64
  installDisk:
    type: SD
  strategicPatches:
    - |
      machine:
        disks:
          - device: /dev/sdb
            partitions: [{mountpoint: /var/mnt/data}]
---
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata:
  name: amd64-nvme
spec:
  qualifiers:
    hardware:
      - architecture: amd64
        storage:
          devices: [{type: NVMe}]
  installDisk:
    type: SSD
    maxSize: 500GB
  wipe:
    protect:
      - type: HDD
  strategicPatches:
    - |
      machine:
        disks:
          - device: /dev/nvme0n1
            partitions: [{mountpoint: /var/mnt/data}]
---
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata:
  name: large-memory
spec:
  qualifiers:
    expressions:
      - {field: memory.totalSize, operator: Gte, values: [128Gi]}
  strategicPatches:
    - |
      machine:
        sysctls:
          vm.nr_hugepages: "1024"
