# The types of the fields of every document but the main one, in the notation of `fields.yaml`.
{
  BGPInstanceConfig: {
    name: text, vrf: text, localASN: u32, routerID: word, routeSource: word,
    advertise whole: [text], multipath: bool, maxPaths: u8, installRoutes: bool,
    importRoutes whole: [{bgpInstance: text, prefixes: [word]}],
    neighbors whole: [{
      address: word, link: text, peerASN: u32, localASN: u32, passive: bool, holdTime: duration,
      bfd: {transmitInterval: duration, receiveInterval: duration, detectMultiplier: u8},
    }],
  },
  BlackholeRouteConfig: {name: text, metric: u32},
  BondConfig: {
    name: text, hardwareAddr whole: word, links: [text], bondMode: word, miimon optional: u32,
    updelay optional: u32, downdelay optional: u32, useCarrier: bool, xmitHashPolicy: word,
    arpInterval optional: u32, arpIpTargets: [word], nsIp6Targets: [word], arpValidate: word,
    arpAllTargets: word, lacpRate: word, failOverMac: word, adSelect: word,
    adActorSysPrio optional: u16, adUserPortKey optional: u16, adLACPActive: word,
    primaryReselect: word, resendIGMP optional: u32, minLinks optional: u32,
    lpInterval optional: u32, packetsPerSlave optional: u32, numPeerNotif optional: u8,
    tlbLogicalLb optional: u8, allSlavesActive optional: u8, peerNotifDelay optional: u32,
    missedMax optional: u8, up: bool, mtu: u32,
    addresses: [{address: word, routePriority optional: u32}],
    routes: [&linkRoute {
      destination: word, gateway: word, source: word, metric: u32, mtu: u32, table: word,
    }],
    multicast: bool, primary optional: text,
  },
  BridgeConfig: {
    name: text, hardwareAddr whole: word, links: [text], stp implied: {enabled: bool},
    vlan implied: {filtering: bool}, up: bool, mtu: u32,
    addresses: [{address: word, routePriority optional: u32}], routes: [*linkRoute],
    multicast: bool,
  },
  CRIBaseRuntimeSpecConfig: {overrides whole: free},
  CRICustomizationConfig: {name: text, content: text},
  ContainerConfig: {
    name: text, image: text, entrypoint: [text], args: [text], workingDir: text,
    runAs: {uid optional: int, gid optional: int}, environment: [text],
    mounts: [{
      userVolume: {name: text, destination: text, options: [text]},
      tmpfs: {destination: text, size: text, options: [text]},
      hostPath: {source: text, destination: text, options: [text]},
    }],
    security: {profile: text, capabilities: {add: [text], drop: [text]}}, network: {mode: text},
    resources: {limits: {cpu: text, memory: text}},
    dependsOn: {paths: [text], networks: [text], time: bool, containers: [text]},
  },
  DHCPv4Config: {
    name: text, routeMetric: u32, ignoreHostname: bool, clientIdentifier: word, duidRaw whole: word,
    ignoreRoutes: bool,
  },
  DHCPv6Config: {
    name: text, routeMetric: u32, ignoreHostname: bool, clientIdentifier: word, duidRaw whole: word,
  },
  DiscoveryIdentityConfig: {clusterID: text, clusterSecret: text},
  DiscoveryServiceConfig: {name: text, endpoint: word},
  DummyLinkConfig: {
    name: text, hardwareAddr whole: word, up: bool, mtu: u32,
    addresses: [{address: word, routePriority optional: u32}], routes: [*linkRoute],
    multicast: bool,
  },
  EnvironmentConfig: {variables: {any: text}},
  EtcFileConfig: {name: text, mode: u32, contents: text},
  EthernetConfig: {
    name: text, features: {any: bool},
    rings: {
      rx optional: u32, tx optional: u32, rx-mini optional: u32, rx-jumbo optional: u32,
      rx-buf-len optional: u32, cqe-size optional: u32, tx-push: bool, rx-push: bool,
      tx-push-buf-len optional: u32, tcp-data-split: bool,
    },
    channels: {rx optional: u32, tx optional: u32, other optional: u32, combined optional: u32},
    wakeOnLan: [word],
  },
  EventSinkConfig: {endpoint: text},
  ExistingVolumeConfig: {
    name: text, discovery implied: {volumeSelector implied: {match: word}},
    mount implied: {readOnly: bool, disableAccessTime: bool, secure: bool},
    trim: {enabled: bool, interval: duration}, scrub: {enabled: bool, interval: duration},
  },
  ExtensionServiceConfig: {
    name: text, configFiles by=mountPath: [{content: text, mountPath: text}], environment: [text],
  },
  ExternalVolumeConfig: {
    name: text, filesystemType: word,
    mount implied: {readOnly: bool, disableAccessTime: bool, secure: bool, virtiofs: {tag: text}},
  },
  FilesystemScrubConfig: {interval: duration},
  FilesystemTrimConfig: {interval: duration},
  HCloudVIPConfig: {name: text, link: text, apiToken: text},
  HTTPProbeConfig: {
    name: text, interval: duration, failureThreshold: int, url: word, timeout: duration,
  },
  HostnameConfig: {auto: word, hostname: text},
  ImageCacheConfig: {local implied: {enabled: bool}},
  ImageVerificationConfig: {
    rules by=image whole: [{
      image: text, skip: bool, deny: bool,
      keyless: {issuer: text, subject: text, subjectRegex: text}, publicKey: {certificate: text},
    }],
  },
  KernelModuleConfig: {name: text, parameters: [text]},
  KmsgLogConfig: {name: text, url: word},
  KubeAPIServerCAConfig: {issuingCA: {cert: text, key: text}, acceptedCAs: [text]},
  KubeAPIServerConfig: {
    image: text, extraArgs: {any whole: argument}, env: {any: text},
    resources implied: {requests: free, limits: free}, apiPort optional: int, certExtraSANs: [text],
    startupProbes: bool,
  },
  KubeAdmissionControlConfig: {name: text, configuration: free},
  KubeAggregatorCAConfig: {issuingCA: {cert: text, key: text}, acceptedCAs: [text]},
  KubeAuditPolicyConfig: {configuration whole: free},
  KubeAuthenticationConfig: {configuration whole: free},
  KubeAuthorizerConfig: {name: text, type: text, webhook: free},
  KubeClusterConfig: {clusterName: text, endpoint: word},
  KubeControllerManagerConfig: {
    enabled: bool, image: text, extraArgs: {any whole: argument}, env: {any: text},
    resources implied: {requests: free, limits: free},
  },
  KubeCoreDNSConfig: {enabled: bool, image: text},
  KubeCredentialProviderConfig: {configuration whole: free},
  KubeEtcdEncryptionConfig: {config: free},
  KubeExternalManifestConfig: {name: text, headers: {any: text}, url: word},
  KubeFlannelCNIConfig: {
    backendType: text, backendPort: u16, backendMTU: u32, backendExtraConfig: free,
    resources implied: {requests: free, limits: free}, extraArgs: [text],
    kubeNetworkPoliciesEnabled: bool,
  },
  KubeInlineManifestConfig: {name: text, manifest: text},
  KubeNetworkConfig: {
    dnsDomain: text, podSubnets whole: [word], serviceSubnets whole: [word],
    nodeCIDRMaskSizeIPv4: int, nodeCIDRMaskSizeIPv6: int,
  },
  KubeNodeConfig: {
    skipNodeRegistration: bool, registerWithFQDN: bool, nodeIP implied: {validSubnets: [text]},
    labels: {any: text}, annotations: {any: text}, taints: {any: text},
  },
  KubePrismConfig: {port: int, tlsServerName: text},
  KubeProxyConfig: {
    enabled: bool, image: text, mode: text, config: free, extraArgs: {any whole: argument},
    resources implied: {requests: free, limits: free},
  },
  KubeSchedulerConfig: {
    enabled: bool, image: text, config: free, extraArgs: {any whole: argument}, env: {any: text},
    resources implied: {requests: free, limits: free},
  },
  KubeServiceAccountConfig: {
    issuer implied: {privateKey: text, issuerURL: word},
    accepted implied: {publicKeys: [text], issuers: [word], audiences: [text]},
  },
  KubeSpanConfig: {
    enabled: bool, advertiseKubernetesNetworks: bool, allowDownPeerBypass: bool,
    harvestExtraEndpoints: bool, mtu optional: u32,
    filters: {endpoints: [text], excludeAdvertisedNetworks: [word]},
  },
  KubeSpanEndpointsConfig: {extraAnnouncedEndpoints: [word]},
  KubeStaticPodConfig: {name: text, pod whole: free},
  KubeTalosAPIAccessConfig: {allowedRoles: [text], allowedKubernetesNamespaces: [text]},
  KubeletConfig: {
    image: text, config: free, extraArgs: {any whole: argument}, clusterDNS: [text],
    defaultRuntimeSeccompProfileEnabled: bool,
  },
  LVMLogicalVolumeConfig: {
    name: text, type: word, mirrors optional: u32, stripes optional: u32,
    provisioning implied: {volumeGroup: text, minSize: word, maxSize: word},
  },
  LVMVolumeGroupConfig: {
    name: text, provisioning implied: {volumeSelector implied: {match: word}},
  },
  Layer2VIPConfig: {name: text, link: text},
  LinkAliasConfig: {name: text, selector implied: {match: word}},
  LinkConfig: &LinkConfig {
    name: text, up: bool, mtu: u32, addresses: [{address: word, routePriority optional: u32}],
    routes: [*linkRoute], multicast: bool,
  },
  NetworkDefaultActionConfig: {ingress: word},
  NetworkRuleConfig: {
    name: text, portSelector implied: {ports whole: [word], protocol: word},
    ingress whole: [{subnet: word, except: word}],
  },
  OOMConfig: {
    triggerExpression: word, cgroupRankingExpression: word, sampleInterval: duration,
    strictCgroupClassOrdering: bool,
  },
  PCIDriverRebindConfig: {name: text, targetDriver: text},
  RAIDArrayConfig: {
    name: text, level: word, metadata: word,
    provisioning implied: {volumeSelector implied: {match: word}},
  },
  RawVolumeConfig: &RawVolumeConfig {
    name: text,
    provisioning implied: &provisioning {
      diskSelector implied: {match: word}, grow: bool, minSize: word, maxSize: word,
    },
    encryption implied: &encryption {
      provider: word,
      keys: [{
        slot: int, static: {passphrase: text}, nodeID: {}, kms: {endpoint: text},
        tpm: {options: {pcrs: [int]}, checkSecurebootStatusOnEnroll: bool}, lockToState: bool,
      }],
      cipher: text, keySize: u64, blockSize: u64, options: [text], allowDiscards: bool,
    },
  },
  RegistryAuthConfig: {
    name: text, username: text, password: text, auth: text, identityToken: text,
  },
  RegistryMirrorConfig: {
    name: text, endpoints: [{url: word, overridePath: bool}], skipFallback: bool,
  },
  RegistryTLSConfig: {
    name: text, clientIdentity: {cert: text, key: text}, ca: text, insecureSkipVerify: bool,
  },
  ResolverConfig: {
    nameservers: [{address: word, protocol: word, tlsServerName: text}],
    searchDomains implied: {domains: [text], disableDefault: bool}, hostDNS implied: {enabled: bool, forwardKubeDNSToHost: bool, resolveMemberNames: bool},
  },
  RoutingRuleConfig: {
    name: text, src: word, dst: word, table: word, action: word, iifName: text, oifName: text,
    fwMark: u32, fwMask: u32,
  },
  SecurityProfileConfig: {workloadIsolation: bool},
  SideroLinkConfig: {apiUrl: word, uniqueToken: text},
  StaticHostConfig: {name: text, hostnames: [text]},
  SwapVolumeConfig: *RawVolumeConfig,
  SysctlConfig: {params: {any: text}},
  SysfsConfig: {params: {any: text}},
  TCPProbeConfig: {
    name: text, interval: duration, failureThreshold: int, endpoint: text, timeout: duration,
  },
  TimeSyncConfig: {
    enabled: bool, bootTimeout: duration, ntp: {servers: [text], useNTS: bool},
    ptp: {devices: [text]},
  },
  TrustedRootsConfig: {name: text, certificates: text},
  UdevRulesConfig: {rules: [text]},
  UnattendedInstallConfig: {
    reboot: bool, installer implied: {image: text},
    provisioning implied: {diskSelector implied: {match: word}, wipe: bool},
  },
  UserVolumeConfig: {
    name: text, volumeType: word, provisioning implied: *provisioning,
    filesystem implied: {
      type: word, projectQuotaSupport: bool, xfs: {minAllocationGroupSize: word},
    },
    encryption implied: *encryption, mount implied: {disableAccessTime: bool, secure: bool},
    trim: {enabled: bool, interval: duration}, scrub: {enabled: bool, interval: duration},
  },
  VLANConfig: {
    name: text, vlanID: u16, vlanMode: word, parent: text, up: bool, mtu: u32,
    addresses: [{address: word, routePriority optional: u32}], routes: [*linkRoute],
    multicast: bool,
  },
  VRFConfig: {
    name: text, hardwareAddr whole: word, links: [text], table: word, up: bool, mtu: u32,
    addresses: [{address: word, routePriority optional: u32}], routes: [*linkRoute],
    multicast: bool,
  },
  VethConfig: {
    name: text, peer implied: *LinkConfig, up: bool, mtu: u32,
    addresses: [{address: word, routePriority optional: u32}], routes: [*linkRoute],
    multicast: bool,
  },
  VolumeConfig: {
    name: text, provisioning implied: *provisioning, encryption implied: *encryption,
    filesystem implied: {xfs: {minAllocationGroupSize: word}},
    mount implied: {secure: bool, disableAccessTime: bool},
    trim: {enabled: bool, interval: duration}, scrub: {enabled: bool, interval: duration},
  },
  WatchdogTimerConfig: {device: text, timeout: duration},
  WireguardConfig: {
    name: text, privateKey: text, listenPort: int, firewallMark: int,
    peers: [{
      publicKey: text, presharedKey: text, endpoint: word, persistentKeepaliveInterval: duration,
      allowedIPs: [word],
    }],
    up: bool, mtu: u32, addresses: [{address: word, routePriority optional: u32}],
    routes: [*linkRoute], multicast: bool,
  },
  ZswapConfig: {maxPoolPercent optional: int, shrinkerEnabled: bool},
}
