//! Reads Redfish resources. BMCs leave out, null and mistype properties, so each is read alone.

use serde_json::Value;

use crate::power::{PowerState, Reading, Switch};

/// Where a resource says that the computer system is.
pub enum Found<'a> {
    Here,
    Behind(&'a str),
    Several(Vec<&'a str>),
    Nowhere,
}

pub fn find_system(resource: &Value) -> Found<'_> {
    if let Some(collection) = link(&resource["Systems"]) {
        return Found::Behind(collection);
    }
    if let Some(members) = resource["Members"].as_array() {
        let links: Vec<&str> = members.iter().filter_map(link).collect();
        return match links.as_slice() {
            [] => Found::Nowhere,
            // A page of one is not a collection of one.
            [only] if resource["Members@odata.nextLink"].is_null() => Found::Behind(only),
            _ => Found::Several(links),
        };
    }
    // A Chassis or a Manager has a power state too, so that alone proves nothing.
    let kind = resource["@odata.type"].as_str().unwrap_or_default();
    if kind.starts_with("#ComputerSystem.") || reset_action(resource).is_some() {
        Found::Here
    } else {
        Found::Nowhere
    }
}

pub fn reading(system: &Value) -> Option<Reading> {
    match system["PowerState"].as_str()?.to_ascii_lowercase().as_str() {
        "on" | "paused" => Some(Reading::Is(PowerState::On)),
        "off" => Some(Reading::Is(PowerState::Off)),
        "poweringon" => Some(Reading::Becoming(PowerState::On)),
        "poweringoff" => Some(Reading::Becoming(PowerState::Off)),
        _ => None,
    }
}

pub struct ResetAction<'a> {
    pub link: &'a str,
    /// Empty if they are listed behind `info_link`, or not at all.
    pub types: Vec<&'a str>,
    pub info_link: Option<&'a str>,
}

pub fn reset_action(system: &Value) -> Option<ResetAction<'_>> {
    let action = &system["Actions"]["#ComputerSystem.Reset"];
    Some(ResetAction {
        link: action["target"].as_str()?,
        types: texts(&action["ResetType@Redfish.AllowableValues"]),
        info_link: action["@Redfish.ActionInfo"].as_str(),
    })
}

pub fn reset_types_in(action_info: &Value) -> Vec<&str> {
    (action_info["Parameters"].as_array().into_iter().flatten())
        .find(|parameter| parameter["Name"] == "ResetType")
        .map(|parameter| texts(&parameter["AllowableValues"]))
        .unwrap_or_default()
}

/// `PushPowerButton` is never chosen: after a stale reading it would do the opposite.
pub fn reset_type(switch: Switch, offered: &[&str]) -> Option<&'static str> {
    let offered = match offered {
        [] => &["On", "ForceOff", "ForceRestart"],
        listed => listed,
    };
    let fitting: &[&'static str] = match switch {
        Switch::On => &["On", "ForceOn"],
        Switch::Off => &["ForceOff", "GracefulShutdown"],
        Switch::Cycle => &["PowerCycle"],
        Switch::Reset => &["ForceRestart"],
    };
    fitting.iter().copied().find(|name| offered.contains(name))
}

/// The separate resource that takes changes, if there is one.
pub fn settings_link(system: &Value) -> Option<&str> {
    link(&system["@Redfish.Settings"]["SettingsObject"])
}

fn link(reference: &Value) -> Option<&str> {
    reference["@odata.id"].as_str()
}

fn texts(list: &Value) -> Vec<&str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).collect()
}
