# The types of the fields that Talos 1.12 to 1.14 have. A field or kind that is not listed passes
# through as written, so a new Talos release needs an entry only where it merges in a special way.
#
# Types
#   text, bool, int, u8 to u64, duration
#   word      a scalar with a syntax of its own, such as an address, a size or an enumeration
#   argument  text or a list of text
#   free      a map of anything, which Talos hands to another program
#   [T]       a list
#   {any: T}  a map with any keys
#
# Words after a field's name
#   optional  zero is a value, and overrides
#   implied   the section is there even when it is not written, and is not written when empty
#   always    not left out when empty
#   whole     replaced instead of merged; with `by`, each matching item is
#   by=KEY    items merge by the first such key that the patch's item has
{
  main: {
    version always: text, debug: bool, persist: bool,
    machine: {
      type always: text, token always: text, ca whole: {crt always: text, key always: text},
      acceptedCAs: [{crt always: text}], certSANs always: [text],
      controlPlane: {controllerManager: {disabled: bool}, scheduler: {disabled: bool}},
      kubelet: {
        image: text, clusterDNS: [text], extraArgs: {any: argument},
        extraMounts: [{
          destination always: text, type: text, source: text, options: [text],
          uidMappings: [&uidMappings {
            containerID always: u32, hostID always: u32, size always: u32,
          }],
          gidMappings: [*uidMappings],
        }],
        extraConfig: free, credentialProviderConfig: free,
        defaultRuntimeSeccompProfileEnabled: bool, registerWithFQDN: bool,
        nodeIP: {validSubnets: [text]}, skipNodeRegistration: bool, disableManifestsDirectory: bool,
      },
      pods: [free],
      network: {
        hostname: text,
        interfaces by=interface by=deviceSelector: [{
          interface: text,
          deviceSelector: &deviceSelector {
            busPath: text, hardwareAddr: text, permanentAddr: text, pciID: text, driver: text,
            physical: bool,
          },
          addresses: [text], cidr: text,
          routes: [&route {
            network always: text, gateway always: text, source: text, metric: u32, mtu: u32,
          }],
          bond: {
            interfaces always: [text], deviceSelectors: [*deviceSelector], arpIPTarget: [text],
            mode always: text, xmitHashPolicy: text, lacpRate: text, adActorSystem: text,
            arpValidate: text, arpAllTargets: text, primary: text, primaryReselect: text,
            failOverMac: text, adSelect: text, miimon: u32, updelay: u32, downdelay: u32,
            arpInterval: u32, resendIgmp: u32, minLinks: u32, lpInterval: u32, packetsPerSlave: u32,
            numPeerNotif: u8, tlbDynamicLb: u8, allSlavesActive: u8, useCarrier: bool,
            adActorSysPrio: u16, adUserPortKey: u16, peerNotifyDelay: u32,
          },
          bridge: {interfaces always: [text], stp: {enabled: bool}, vlan: {vlanFiltering: bool}},
          bridgePort: {master: text},
          vlans by=vlanId: [{
            addresses: [text], cidr: text, routes always: [*route], dhcp: bool, vlanId always: u16,
            mtu: u32,
            vip: &vip {
              ip: text, equinixMetal: {apiToken always: text}, hcloud: {apiToken always: text},
            },
            dhcpOptions: &dhcpOptions {
              routeMetric always: u32, ipv4: bool, ipv6: bool, duidv6: text,
            },
          }],
          mtu: int, dhcp: bool, ignore: bool, dummy: bool, dhcpOptions: *dhcpOptions,
          wireguard: {
            privateKey: text, listenPort: int, firewallMark: int,
            peers: [{
              publicKey: text, endpoint: text, persistentKeepaliveInterval: duration,
              allowedIPs: [text],
            }],
          },
          vip: *vip,
        }],
        nameservers: [text], searchDomains: [text],
        extraHostEntries: [{ip always: text, aliases always: [text]}],
        kubespan: {
          enabled: bool, advertiseKubernetesNetworks: bool, allowDownPeerBypass: bool,
          harvestExtraEndpoints: bool, mtu optional: u32,
          filters: {endpoints: [text], excludeAdvertisedNetworks: [text]},
        },
        disableSearchDomain: bool,
      },
      disks: [{device: text, partitions: [{size: word, mountpoint: text}]}],
      install: {
        disk: text,
        diskSelector: {
          size: word, name: text, model: text, serial: text, modalias: text, uuid: text, wwid: text,
          type: word, busPath: text,
        },
        extraKernelArgs: [text], image: text, extensions: [{image always: text}], bootloader: bool,
        wipe always: bool, legacyBIOSSupport: bool, grubUseUKICmdline: bool,
      },
      files: [{content always: text, permissions always: u32, path always: text, op always: text}],
      env: {any: text}, time: {disabled: bool, servers: [text], bootTimeout: duration},
      sysctls: {any: text}, sysfs: {any: text},
      registries implied: {
        mirrors: {any: {endpoints always: [text], overridePath: bool, skipFallback: bool}},
        config: {
          any: {
            tls: {
              clientIdentity whole: {crt always: text, key always: text}, ca whole: word,
              insecureSkipVerify: bool,
            },
            auth: {username: text, password: text, auth: text, identityToken: text},
          },
        },
      },
      systemDiskEncryption: {
        state: &systemEncryption {
          provider always: text,
          keys always: [{
            static: {passphrase: text}, nodeID: {}, kms: {endpoint always: text}, slot always: int,
            tpm: {checkSecurebootStatusOnEnroll: bool},
          }],
          cipher: text, keySize: u64, blockSize: u64, options: [text],
        },
        ephemeral: *systemEncryption,
      },
      features: {
        rbac: bool, stableHostname: bool,
        kubernetesTalosAPIAccess: {
          enabled: bool, allowedRoles: [text], allowedKubernetesNamespaces: [text],
        },
        apidCheckExtKeyUsage: bool, diskQuotaSupport: bool, kubePrism: {enabled: bool, port: int},
        hostDNS: &hostDNS {enabled: bool, forwardKubeDNSToHost: bool, resolveMemberNames: bool},
        imageCache: {localEnabled: bool}, nodeAddressSortAlgorithm: text,
      },
      udev: {rules: [text]},
      logging: {
        destinations always: [{
          endpoint always: word, format always: text, extraTags: {any: text},
        }],
      },
      kernel: {modules: [{name always: text, parameters: [text]}]},
      seccompProfiles: [{name always: text, value: free}], baseRuntimeSpecOverrides: free,
      nodeLabels: {any: text}, nodeAnnotations: {any: text}, nodeTaints: {any: text},
    },
    cluster: {
      id: text, secret: text, controlPlane: {endpoint always: word, localAPIServerPort: int},
      clusterName: text,
      network: {
        cni: {
          name: text, urls: [text], flannel: {extraArgs: [text], kubeNetworkPoliciesEnabled: bool},
        },
        dnsDomain always: text, podSubnets always whole: [text],
        serviceSubnets always whole: [text],
      },
      token: text, aescbcEncryptionSecret: text, secretboxEncryptionSecret: text,
      ca whole: {crt always: text, key always: text}, acceptedCAs: [{crt always: text}],
      aggregatorCA whole: {crt always: text, key always: text},
      serviceAccount whole: {key always: text},
      apiServer: {
        image: text, extraArgs: {any: argument},
        extraVolumes: [&extraVolumes {
          hostPath always: text, mountPath always: text, readonly: bool,
        }],
        env: {any: text}, certSANs: [text], disablePodSecurityPolicy: bool,
        admissionControl by=name: [{name always: text, configuration: free}],
        auditPolicy whole: free, resources: {requests: free, limits: free},
        authorizationConfig: [{type always: text, name always: text, webhook: free}],
      },
      controllerManager: {
        image: text, extraArgs: {any: argument}, extraVolumes: [*extraVolumes], env: {any: text},
        resources: {requests: free, limits: free},
      },
      proxy: {disabled: bool, image: text, mode: text, extraArgs: {any: argument}},
      scheduler: {
        image: text, extraArgs: {any: argument}, extraVolumes: [*extraVolumes], env: {any: text},
        resources: {requests: free, limits: free}, config: free,
      },
      discovery: {
        enabled: bool,
        registries implied always: {
          kubernetes implied always: {disabled: bool},
          service implied always: {disabled: bool, endpoint: text},
        },
      },
      etcd: {
        image: text, ca whole: {crt always: text, key always: text}, extraArgs: {any: argument},
        subnet: text, advertisedSubnets: [text], listenSubnets: [text],
      },
      coreDNS: {disabled: bool, image: text},
      externalCloudProvider: {enabled: bool, manifests: [text]}, extraManifests: [text],
      extraManifestHeaders: {any: text},
      inlineManifests: [{name always: text, contents always: text}],
      adminKubeconfig: {certLifetime: duration}, allowSchedulingOnMasters: bool,
      allowSchedulingOnControlPlanes: bool,
    },
  },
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
    security: {profile: word, capabilities: {add: [text], drop: [text]}}, network: {mode: word},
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
  KubeSpanEndpoints: {extraAnnouncedEndpoints: [word]},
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
    searchDomains implied: {domains: [text], disableDefault: bool}, hostDNS implied: *hostDNS,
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
  UnattendedInstall: {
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
