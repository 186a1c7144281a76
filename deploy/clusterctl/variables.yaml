# Sidero's variables, so that a clusterctl configuration carries over.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ironwake
  namespace: ironwake-system
spec:
  strategy:
    type: ${SIDERO_CONTROLLER_MANAGER_DEPLOYMENT_STRATEGY:=Recreate}
    rollingUpdate: null
  template:
    spec:
      hostNetwork: ${SIDERO_CONTROLLER_MANAGER_HOST_NETWORK:=true}
      containers:
        - name: manager
          args:
            - serve
            - --health-addr=:9440
            - --api-endpoint=${SIDERO_CONTROLLER_MANAGER_API_ENDPOINT}
            - --api-port=${SIDERO_CONTROLLER_MANAGER_API_PORT:=8081}
            - --http-port=${SIDERO_CONTROLLER_MANAGER_CONTAINER_API_PORT:=8081}
            - --auto-accept-servers=${SIDERO_CONTROLLER_MANAGER_AUTO_ACCEPT_SERVERS:=false}
            - --auto-bmc-setup=${SIDERO_CONTROLLER_MANAGER_AUTO_BMC_SETUP:=true}
            - --boot-from-disk-method=${SIDERO_CONTROLLER_MANAGER_BOOT_FROM_DISK_METHOD:=ipxe-exit}
            - --disable-dhcp-proxy=${SIDERO_CONTROLLER_MANAGER_DISABLE_DHCP_PROXY:=false}
            - --extra-agent-kernel-args=${SIDERO_CONTROLLER_MANAGER_EXTRA_AGENT_KERNEL_ARGS:=-}
            - --insecure-wipe=${SIDERO_CONTROLLER_MANAGER_INSECURE_WIPE:=true}
            - --ipmi-pxe-method=${SIDERO_CONTROLLER_MANAGER_IPMI_PXE_METHOD:=uefi}
            - --server-reboot-timeout=${SIDERO_CONTROLLER_MANAGER_SERVER_REBOOT_TIMEOUT:=20m}
            - --wireguard-endpoint=${SIDERO_CONTROLLER_MANAGER_SIDEROLINK_ENDPOINT:=-}
            - --wireguard-port=${SIDERO_CONTROLLER_MANAGER_SIDEROLINK_PORT:=51821}
          envFrom:
            - configMapRef: {name: ironwake, optional: true}
