# What agents report for the workers, after an operator has accepted and labelled each machine.
apiVersion: metal.sidero.dev/v1alpha2
kind: Server
metadata:
  name: 1c9e5d42-7a30-4b18-9f6e-2d8c4a7b0e11
  labels: {example.com/role: worker}
spec:
  accepted: true
  hostname: pi-1
  hardware:
    architecture: arm64
    firmware: uefi
    memory: {totalSize: 8 GB}
    storage:
      devices:
        - {deviceName: /dev/mmcblk0, type: SD, transport: mmc, size: 63864569856, serialNumber: "0x1a2b3c4d"}
        - {deviceName: /dev/sda, type: SSD, transport: usb, size: 15376318464, removable: true}
        - {deviceName: /dev/sdb, type: SSD, transport: sata, size: 1000204886016, wwid: naa.5000000000000001}
---
apiVersion: metal.sidero.dev/v1alpha2
kind: Server
metadata:
  name: 4c4c4544-0042-3510-8052-b4c04f4d3232
  labels: {example.com/role: worker}
spec:
  accepted: true
  hostname: rack-1
  hardware:
    architecture: amd64
    firmware: uefi
    memory: {totalSize: 256 GB}
    storage:
      devices:
        - {deviceName: /dev/nvme0n1, type: NVMe, transport: nvme, size: 1920383410176, wwid: eui.0000000000000002}
        - {deviceName: /dev/sda, type: HDD, transport: sas, size: 8001563222016, wwid: naa.5000000000000003}
        - {deviceName: /dev/sdb, type: SSD, transport: sata, size: 240057409536, wwid: naa.5000000000000004}
