//! A request's parameters, read as pve-http-server reads them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::refusal::{Refusal, Result};

pub type Params = BTreeMap<String, String>;

/// A request to the API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub method: String,
    /// Decoded, and without `/api2/json`.
    pub path: String,
    /// From the body and the query.
    pub params: BTreeMap<String, String>,
    /// The VM that the path names, or that is to be created.
    pub vmid: Option<u32>,
    /// Of the answer, whether or not that arrived. 0 if the request itself was lost.
    pub status: u16,
}

impl Call {
    pub(super) fn new(method: &str, path: &str, params: Params) -> Self {
        let vmid = match path.split('/').collect::<Vec<_>>()[..] {
            ["", "nodes", _, "qemu" | "lxc", id, ..] => Some(id),
            ["", "nodes", _, "qemu"] => params.get("vmid").map(String::as_str),
            _ => None,
        };
        Self {
            method: method.to_owned(),
            path: path.to_owned(),
            vmid: vmid.and_then(|id| id.parse().ok()),
            params,
            status: 0,
        }
    }

    /// `create`, `destroy`, or else the end of the path: `start`, `stop`, `config` and so on.
    pub fn action(&self) -> &str {
        let last = self.path.rsplit('/').next().unwrap_or_default();
        match self.method.as_str() {
            "POST" if last == "qemu" => "create",
            "DELETE" if self.vmid.is_some() => "destroy",
            _ => last,
        }
    }
}

/// `;` separates as `&` does, and a value ends at its first bare `=`.
pub fn parse_form(text: &str) -> Result<Params> {
    let mut params = Params::new();
    for pair in text.split(['&', ';']).filter(|pair| !pair.is_empty()) {
        let mut parts = pair.split('=').map(|part| decode(&part.replace('+', " ")));
        let name = parts.next().unwrap_or_default();
        if (params.insert(name.clone(), parts.next().unwrap_or_default())).is_some() {
            return Err(not_a_scalar(&name));
        }
    }
    Ok(params)
}

pub fn parse_json(text: &str) -> Result<Params> {
    let Ok(Value::Object(members)) = serde_json::from_str(text) else {
        return Err(Refusal::failed(
            "malformed JSON string, neither tag, array, object, number, string or atom",
        ));
    };
    let mut params = Params::new();
    for (name, value) in members {
        let text = match value {
            Value::Null => continue,
            Value::String(text) => text,
            Value::Bool(flag) => u8::from(flag).to_string(),
            Value::Number(number) => number.to_string(),
            Value::Array(_) | Value::Object(_) => return Err(not_a_scalar(&name)),
        };
        params.insert(name, text);
    }
    Ok(params)
}

fn not_a_scalar(name: &str) -> Refusal {
    Refusal::parameter(name, "type check ('string') failed - got ARRAY")
}

pub fn decode(text: &str) -> String {
    (percent_encoding::percent_decode_str(text).decode_utf8_lossy()).into_owned()
}

/// Refuses every parameter but these.
pub fn allow(params: &Params, names: &[&str]) -> Result<()> {
    match params.keys().find(|name| !names.contains(&name.as_str())) {
        Some(name) => Err(Refusal::unknown_parameter(name)),
        None => Ok(()),
    }
}

/// A boolean, which is `1` or `0` and never `true`.
pub fn flag(params: &Params, name: &str) -> Result<bool> {
    match params.get(name).map(String::as_str) {
        None | Some("0") => Ok(false),
        Some("1") => Ok(true),
        Some(other) => Err(wrong_type(name, "boolean", other)),
    }
}

pub fn number(params: &Params, name: &str) -> Result<Option<u32>> {
    (params.get(name))
        .map(|text| text.parse().map_err(|_| wrong_type(name, "integer", text)))
        .transpose()
}

pub fn parse_vmid(text: &str) -> Result<u32> {
    match text.parse() {
        Ok(id @ 100..=999_999_999) => Ok(id),
        Ok(_) => Err(Refusal::parameter(
            "vmid",
            "invalid format - value does not look like a valid VM ID",
        )),
        Err(_) => Err(wrong_type("vmid", "integer", text)),
    }
}

fn wrong_type(name: &str, wanted: &str, value: &str) -> Refusal {
    Refusal::parameter(
        name,
        format!("type check ('{wanted}') failed - got '{value}'"),
    )
}

/// The items of a list such as `delete` or `tags`.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';', ' ']).filter(|item| !item.is_empty())
}
