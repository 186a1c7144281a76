# The interface on which machines boot. Give this, apiEndpoint or both.
interface: ""
# The address by which machines reach Ironwake. Several replicas need one that moves between them.
apiEndpoint: ""
# Further flags of `ironwake serve`, such as --auto-accept-servers.
extraArgs: []
# Further environment variables, such as HTTPS_PROXY, as in a container's `env`.
extraEnv: []

replicas: 1
# Without the host's network there is no ProxyDHCP, and the site's DHCP server names the boot file.
hostNetwork: true
httpPort: 8081
healthPort: 9440

image:
  repository: localhost/ironwake
  # The chart's appVersion if empty.
  tag: ""
imagePullSecrets: []

service:
  # For a load balancer at apiEndpoint.
  enabled: false
  type: LoadBalancer
  annotations: {}

monitoring:
  # For the Prometheus Operator, whose CRDs must be there: a PodMonitor, and the alert rules.
  podMonitor: false
  rules: false
  # What its selectors ask for, such as `release: kube-prometheus-stack`.
  labels: {}

crds:
  # They are upgraded with the release, and never deleted with it.
  install: true

# The volume for downloads and logs, as in a pod's `volumes`. An emptyDir if empty.
dataVolume: {}
# A volume with kernels that Environments name as file:///srv/boot/…, as in a pod's `volumes`.
filesVolume: {}
resources:
  requests: {cpu: 100m, memory: 256Mi}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
