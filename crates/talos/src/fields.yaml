# The main document's fields in every known Talos, with their types; `documents.yaml` has the other
# kinds, and `validation/rules` says which release brought each. A field or kind that is not listed
# passes through patches as written, and preflight refuses it unless the release is unknown.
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
        type: text, busPath: text,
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
      hostDNS: {enabled: bool, forwardKubeDNSToHost: bool, resolveMemberNames: bool},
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
}
