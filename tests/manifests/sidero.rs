//! Taking over from Sidero Metal, against its own CRDs.
//!
//! They are under another licence, so they are not in this repository. `IRONWAKE_UPSTREAM_CRDS`
//! names a folder that has them in `sidero-v0.6.13/`.

use std::time::Duration;

use ironwake_lab::{KubeApi, repository, wait_until};
use serde_json::{Value, json};

use crate::{User, assert_says, manifest};

const CRDS: [&str; 7] = [
    "servers.metal.sidero.dev",
    "serverclasses.metal.sidero.dev",
    "environments.metal.sidero.dev",
    "serverbindings.infrastructure.cluster.x-k8s.io",
    "metalclusters.infrastructure.cluster.x-k8s.io",
    "metalmachines.infrastructure.cluster.x-k8s.io",
    "metalmachinetemplates.infrastructure.cluster.x-k8s.io",
];

#[test]
fn ironwakes_crds_replace_sideros_and_lose_nothing() {
    let Some(upstream) =
        ironwake_lab::upstream_crds("sidero-v0.6.13", "the comparison with Sidero's CRDs")
    else {
        return;
    };
    let api = KubeApi::start();
    let user = User::of(&api);
    api.install_crds(upstream);
    let installed = || CRDS.map(|name| api.kubectl(["get", "crd", name, "-o", "json"]).json());
    let theirs = installed();

    // Without Sidero's webhook, its CRDs can hold only objects of the stored version.
    let objects = |is_stored: bool| {
        let all = theirs
            .iter()
            .flat_map(|crd| versions(crd).map(move |it| (crd, it)));
        let chosen = all.filter(|(_, version)| version["storage"] == is_stored);
        Vec::from_iter(chosen.map(|(crd, version)| full_object(crd, version)))
    };
    for object in objects(true) {
        store(&api, &object).unwrap();
    }
    add_conversion_webhook(&api, &theirs[0]);

    // Sidero's CRDs would drop this rule in silence.
    let protect = json!({"wipe": {"protect": [{"type": "HDD"}]}});
    let class = manifest("ServerClass", "new", protect);
    assert_says(&user.apply(&class).failure(), "is Sidero's or an older one");

    api.install_crds(repository().join("crds"));
    let mut gaps = Vec::new();
    for (theirs, ours) in theirs.iter().zip(installed()) {
        assert_eq!(ours["spec"]["conversion"], json!({"strategy": "None"}));
        compare_crds(theirs, &ours, &mut gaps);
    }
    assert_eq!(gaps, [""; 0]);

    for object in objects(false) {
        // The API server takes a moment to follow its CRDs.
        wait_until("it is stored whole", Duration::from_secs(120), || {
            store(&api, &object)
        });
    }
    let embedded = User::embedded();
    for object in objects(true).into_iter().chain(objects(false)) {
        // The commands leave Cluster API's kinds to kubectl.
        if text(&object["kind"]).starts_with("Metal") {
            let found = api.kubectl(["get", &reference(&object), "-ojson"]).json();
            assert_eq!(found["spec"], object["spec"]);
            assert_eq!(found["status"], object["status"]);
            continue;
        }
        let name = reference(&object);
        let found = user
            .run(&format!("get {name} -o json --show-secrets"))
            .json();
        assert_eq!(found["spec"], object["spec"], "{name}");
        assert_eq!(found["status"], object["status"], "{name}");
        embedded.apply(&found).success();
        let moved = embedded.run(&format!("get {name} -o json --show-secrets"));
        assert_eq!(moved.json()["spec"], object["spec"], "{name}");
        assert_says(&user.apply(found).success(), "unchanged");
    }
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    items(&crd["spec"]["versions"])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn reference(object: &Value) -> String {
    format!(
        "{}/{}",
        text(&object["kind"]),
        text(&object["metadata"]["name"])
    )
}

/// An object with every field of a version.
fn full_object(crd: &Value, version: &Value) -> Value {
    let (group, name) = (text(&crd["spec"]["group"]), text(&version["name"]));
    let mut object = filled(&version["schema"]["openAPIV3Schema"]);
    object["apiVersion"] = format!("{group}/{name}").into();
    object["kind"] = crd["spec"]["names"]["kind"].clone();
    object["metadata"] = json!({"name": name});
    // A template's has no fields.
    if version["subresources"]["status"].is_null() {
        object["status"] = Value::Null;
    }
    object
}

fn filled(schema: &Value) -> Value {
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if schema["format"] == "date-time" => json!("2024-01-31T12:00:00Z"),
        (_, Some(fields)) => (fields.iter().map(|(name, it)| (name, filled(it)))).collect(),
        (Some("object"), None) => json!({"a": "b"}),
        (Some("array"), _) => json!([filled(&schema["items"])]),
        (Some("boolean"), _) => json!(true),
        (Some("integer"), _) => json!(i32::MAX),
        (Some("string"), _) => json!("Any"),
        _ => json!({"free": ["form", 1]}),
    }
}

/// Writes spec and status through the object's own version, and checks that nothing was dropped.
fn store(api: &KubeApi, object: &Value) -> Result<(), String> {
    let manifest = object.to_string();
    let applied = api
        .kubectl_with_stdin(["apply", "-f-", "-ojson"], &manifest)
        .into_result()?;
    if object["status"].is_null() {
        let is_whole = serde_json::from_str::<Value>(&applied).unwrap()["spec"] == object["spec"];
        return is_whole.then_some(()).ok_or(applied);
    }
    let status = format!("--patch={}", json!({"status": object["status"]}));
    let patch = [
        "patch",
        "-f-",
        "--subresource=status",
        "--type=merge",
        "-ojson",
        &status,
    ];
    let stored = api.kubectl_with_stdin(patch, &manifest).json();
    let is_whole = ["spec", "status"].iter().all(|it| stored[it] == object[it]);
    is_whole.then_some(()).ok_or(format!("{stored:#}"))
}

/// As Sidero's installation has it. Nothing calls it, since only the stored version is in use.
fn add_conversion_webhook(api: &KubeApi, crd: &Value) {
    let webhook = json!({
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "sidero-system", "name": "absent"}},
    });
    let patch = json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
    let (name, patch) = (text(&crd["metadata"]["name"]), format!("--patch={patch}"));
    (api.kubectl(["patch", "crd", name, "--type=merge", &patch])).success();
}

fn compare_crds(theirs: &Value, ours: &Value, gaps: &mut Vec<String>) {
    let kind = text(&theirs["spec"]["names"]["kind"]);
    assert_eq!(ours["spec"]["scope"], theirs["spec"]["scope"], "{kind}");
    for theirs in versions(theirs) {
        let path = format!("{kind} {}", text(&theirs["name"]));
        let ours = versions(ours).find(|ours| ours["name"] == theirs["name"]);
        let ours = ours.unwrap_or_else(|| panic!("{path} is not served"));
        for column in items(&theirs["additionalPrinterColumns"]) {
            let mut columns = items(&ours["additionalPrinterColumns"]);
            if !columns.any(|ours| ours["name"] == column["name"]) {
                gaps.push(format!("{path} has no column {}", column["name"]));
            }
        }
        let [theirs, ours] = [theirs, ours].map(|it| &it["schema"]["openAPIV3Schema"]);
        compare_schemas(&path, theirs, ours, gaps);
    }
}

/// Finds where our schema lacks a field, or asks more of it.
fn compare_schemas(path: &str, theirs: &Value, ours: &Value, gaps: &mut Vec<String>) {
    if ours.is_null() {
        return gaps.push(format!("{path} is missing"));
    }
    for (keyword, value) in ours.as_object().unwrap() {
        let is_harmless = match keyword.as_str() {
            "description" | "properties" | "items" | "additionalProperties" => true,
            "required" => items(value).all(|name| items(&theirs[keyword]).any(|it| it == name)),
            // Sidero's Go types are unsigned, which its CRDs cannot say.
            "minimum" => *value == 0,
            "maximum" => *value == u32::MAX && theirs["format"] == "int32",
            "format" if *value == "int64" => true,
            _ => *value == theirs[keyword] || keyword == "x-kubernetes-map-type",
        };
        if !is_harmless {
            gaps.push(format!("{path} has {keyword}: {value}"));
        }
    }
    for (name, field) in theirs["properties"].as_object().into_iter().flatten() {
        compare_schemas(
            &format!("{path}.{name}"),
            field,
            &ours["properties"][name],
            gaps,
        );
    }
    for inner in ["items", "additionalProperties"] {
        if let Some(theirs) = theirs.get(inner) {
            compare_schemas(&format!("{path}[]"), theirs, &ours[inner], gaps);
        }
    }
}
