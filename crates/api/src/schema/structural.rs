//! Turns the Rust types into structural schemas, the subset of OpenAPI that a CRD takes.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::{
    BindingSpec, BindingStatus, ClassSpec, ClassStatus, EnvironmentSpec, EnvironmentStatus, Kind,
    MachineTemplateStatus, MetalClusterSpec, MetalClusterStatus, MetalMachineSpec,
    MetalMachineStatus, PoolSpec, PoolStatus, ServerSpec, ServerStatus, SetSpec, SetStatus,
    SiteSpec, SiteStatus, TalosClusterSpec, TalosClusterStatus,
};

/// The schema of a whole object, which every served version shares.
pub fn schema(kind: Kind) -> Value {
    match kind {
        Kind::Server => resource::<ServerSpec, ServerStatus>(),
        Kind::ServerClass => resource::<ClassSpec, ClassStatus>(),
        Kind::Environment => resource::<EnvironmentSpec, EnvironmentStatus>(),
        Kind::ServerBinding => resource::<BindingSpec, BindingStatus>(),
        Kind::ServerSet => resource::<SetSpec, SetStatus>(),
        Kind::ProxmoxSite => resource::<SiteSpec, SiteStatus>(),
        Kind::ProxmoxPool => resource::<PoolSpec, PoolStatus>(),
        Kind::TalosCluster => resource::<TalosClusterSpec, TalosClusterStatus>(),
        Kind::Secret => super::secret::schema(),
        Kind::MetalCluster => resource::<MetalClusterSpec, MetalClusterStatus>(),
        Kind::MetalMachine => resource::<MetalMachineSpec, MetalMachineStatus>(),
        Kind::MetalClusterTemplate => {
            template::<MetalClusterSpec>(Kind::MetalCluster, json!({"type": "object"}))
        }
        Kind::MetalMachineTemplate => {
            template::<MetalMachineSpec>(Kind::MetalMachine, generate::<MachineTemplateStatus>())
        }
        // Their schemas are Cluster API's business.
        Kind::Cluster | Kind::Machine => {
            let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            root(anything.clone(), anything)
        }
    }
}

fn resource<Spec: JsonSchema, Status: JsonSchema>() -> Value {
    root(generate::<Spec>(), generate::<Status>())
}

fn template<Spec: JsonSchema>(of: Kind, status: Value) -> Value {
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let spec = json!({
        "description": format!("What Cluster API makes each {of} from."),
        "type": "object",
        "required": ["template"],
        "properties": {"template": {
            "type": "object",
            "required": ["spec"],
            "properties": {
                "metadata": {
                    "type": "object",
                    "properties": {"labels": texts, "annotations": texts},
                },
                "spec": generate::<Spec>(),
            },
        }},
    });
    let mut schema = root(spec, status);
    // Sidero stored templates without one.
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("required");
    }
    schema
}

fn root(spec: Value, status: Value) -> Value {
    let mut root = json!({"description": spec["description"], "type": "object"});
    // Leaving the spec out must not get round what it requires.
    if spec.get("required").is_some() {
        root["required"] = json!(["spec"]);
    }
    root["properties"] = json!({
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    });
    root["properties"]["spec"] = spec;
    root["properties"]["status"] = status;
    root
}

fn generate<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = (settings.into_generator().into_root_schema_for::<T>()).to_value();
    make_structural(&mut schema);
    schema
}

fn make_structural(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    schema.shift_remove("title");
    drop_null(schema);
    merge_variants(schema);
    bound_integer(schema);
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(make_structural),
            ("items" | "additionalProperties", child) => make_structural(child),
            _ => {}
        }
    }
}

/// Kubernetes prunes nulls, so an `Option` is a field that may be left out and no more.
fn drop_null(schema: &mut Map<String, Value>) {
    if let Some(Value::Array(choices)) = schema.shift_remove("anyOf") {
        let inner = choices.into_iter().find(|choice| choice["type"] != "null");
        if let Some(Value::Object(inner)) = inner {
            for (keyword, value) in inner {
                schema.entry(keyword).or_insert(value);
            }
        }
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".to_owned(), only);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

/// An enum with documented variants comes as one schema per variant.
fn merge_variants(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.shift_remove("oneOf") else {
        return;
    };
    let names = variants.iter().flat_map(|variant| match &variant["enum"] {
        Value::Array(names) => names.clone(),
        _ => vec![variant["const"].clone()],
    });
    schema.insert("type".to_owned(), json!("string"));
    schema.insert("enum".to_owned(), names.collect());
}

/// Kubernetes has no unsigned formats, so the range of the Rust type is spelled out.
fn bound_integer(schema: &mut Map<String, Value>) {
    let (format, minimum, maximum) = match schema.get("format").and_then(Value::as_str) {
        Some("uint8") => ("int32", 0, Some(i64::from(u8::MAX))),
        Some("uint16") => ("int32", 0, Some(i64::from(u16::MAX))),
        Some("int32") => ("int32", i32::MIN, Some(i64::from(i32::MAX))),
        Some("uint32") => ("int64", 0, Some(i64::from(u32::MAX))),
        Some("uint64" | "uint") => ("int64", 0, None),
        _ => return,
    };
    schema.insert("format".to_owned(), json!(format));
    schema.entry("minimum").or_insert(json!(minimum));
    if let Some(maximum) = maximum {
        schema.entry("maximum").or_insert(json!(maximum));
    }
}
