apiVersion: v2
name: ironwake
description: Netboots physical machines and VMs into Talos Linux
type: application
version: 0.1.0
appVersion: v0.1.0
