use super::*;

/// Every secret holds `hunter2`.
const SECRETS: &str = r#"
machine:
  token: hunter2
  ca: {crt: public-certificate, key: hunter2}
  env: {https_proxy: hunter2}
  files: [{path: /var/a, content: hunter2}]
  install:
    extraKernelArgs: ["siderolink.api=https://omni?jointoken=hunter2", "a=b,my.token=hunter2"]
  kubelet:
    extraConfig: {pem: "-----BEGIN PRIVATE KEY-----\nhunter2"}
  network:
    interfaces: [{interface: wg0, wireguard: {privateKey: hunter2}, vip: {hcloud: {apiToken: hunter2}}}]
  pods: [{spec: {containers: [{args: [--password, hunter2], env: [{name: A, value: hunter2}]}]}}]
  registries:
    mirrors: {docker.io: {endpoints: ["https://me:hunter2@mirror/v2", "https://a?b=c@hunter2"]}}
    config: {r: {auth: {password: hunter2, auth: hunter2, identityToken: hunter2}}}
  systemDiskEncryption: {state: {keys: [{static: {passphrase: hunter2}}]}}
cluster:
  secret: hunter2
  secretboxEncryptionSecret: hunter2
  apiServer: {extraArgs: {oidc-client-secret: hunter2}}
  extraManifestHeaders: {X-Custom: hunter2}
  inlineManifests: [{name: a, contents: hunter2}]
---
{apiVersion: v1alpha1, kind: WireguardConfig, name: wg, peers: [{presharedKey: hunter2}]}
---
{apiVersion: v1alpha1, kind: ExtensionServiceConfig, name: a, environment: [A=hunter2]}
---
{apiVersion: v1alpha1, kind: DiscoveryIdentityConfig, clusterSecret: hunter2}
---
{apiVersion: v1alpha1, kind: KubeInlineManifestConfig, name: a, manifest: hunter2}
---
{apiVersion: v1alpha1, kind: CRICustomizationConfig, name: a, content: hunter2}
---
{apiVersion: v1alpha1, kind: KubeEtcdEncryptionConfig, config: {keys: [{secret: hunter2}]}}
"#;

#[test]
fn only_the_config_itself_shows_secrets() {
    let mut config = config(WORKER);
    let patch = Patch::parse(SECRETS).unwrap();
    let mut writes = config.apply(&patch).unwrap();
    writes.extend(config.clone().apply(&patch).unwrap());
    writes.extend(apply(&mut config.clone(), "[{op: remove, path: /machine}]"));
    let seen = [
        config.redacted().to_yaml(),
        format!("{config:?} {patch:?} {writes:?} {:?}", config.fields()),
        serde_json::to_string(&writes).unwrap(),
    ];
    for text in seen {
        assert!(!text.contains("hunter2"), "{text}");
        assert!(
            text.contains("public-certificate") && text.contains("@mirror/v2"),
            "{text}"
        );
    }
    assert_eq!(
        config.to_yaml().matches("hunter2").count(),
        SECRETS.matches("hunter2").count()
    );
}

#[test]
fn errors_quote_no_secret() {
    for patch in [
        "machine: {token: [hunter2]}",
        "machine: {install: {wipe: hunter2}}",
        "machine: {token: 'hunter2}",
        "machine: {files: [{content: hunter2x, $patch: delete}]}",
        "[{op: test, path: /machine/token, value: hunter2x}]",
        "[{op: add, path: /machine/token/a, value: hunter2}]",
    ] {
        let error = Patch::parse(patch)
            .and_then(|it| config(SECRETS).apply(&it))
            .unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn hidden_values_still_compare_by_what_they_are() {
    let write =
        |token| apply(&mut config(WORKER), &format!("machine: {{token: {token}}}")).remove(0);
    assert!(write("a").conflicts_with(&write("b")));
    assert!(!write("a").conflicts_with(&write("a")));
}
