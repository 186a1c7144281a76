//! Rules over several fields, each written twice: in CEL for the API server, and in Rust for
//! everywhere else. A test on a real API server keeps the two equal.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

pub struct Rule {
    pub(super) cel: &'static str,
    pub(super) holds: fn(&Value) -> bool,
    pub(super) message: &'static str,
}

pub const SET: &[Rule] = &[
    Rule {
        cel: "has(self.serverClassRef) != has(self.serverClassSelector)",
        holds: |spec| spec["serverClassRef"].is_null() != spec["serverClassSelector"].is_null(),
        message: "give exactly one of serverClassRef and serverClassSelector",
    },
    Rule {
        cel: "!has(self.serverClassRef) || \
              (has(self.serverClassRef.name) && self.serverClassRef.name != '')",
        holds: |spec| {
            let class = &spec["serverClassRef"];
            class.is_null() || has_text(&class["name"])
        },
        message: "serverClassRef needs a name",
    },
];

pub const TALOS_CLUSTER: &[Rule] = &[Rule {
    cel: "(has(self.vip) && self.vip != '') || (has(self.endpoint) && self.endpoint != '')",
    holds: |spec| has_text(&spec["vip"]) || has_text(&spec["endpoint"]),
    message: "give vip or endpoint, as the address of the Kubernetes API",
}];

pub const CONTROL_PLANE: &[Rule] = &[Rule {
    cel: "!has(self.replicas) || self.replicas > 0",
    holds: |group| group["replicas"] != 0,
    message: "a cluster needs a control-plane node; to destroy it, delete it with deletionPolicy: Wipe",
}];

pub const ETCD_BACKUP: &[Rule] = &[Rule {
    cel: "!has(self.folder) || self.folder == '' || !has(self.s3)",
    holds: |backup| !has_text(&backup["folder"]) || backup["s3"].is_null(),
    message: "give folder or s3, and not both",
}];

pub const NETWORK: &[Rule] = &[Rule {
    cel: "has(self.addresses) && size(self.addresses) > 0 && has(self.prefix) && \
          has(self.gateway) && self.gateway != '' && \
          has(self.nameservers) && size(self.nameservers) > 0",
    holds: |network| {
        let has_items = |field: &str| network[field].as_array().is_some_and(|it| !it.is_empty());
        has_items("addresses")
            && !network["prefix"].is_null()
            && has_text(&network["gateway"])
            && has_items("nameservers")
    },
    message: "give all of addresses, prefix, gateway and nameservers, or leave network out to use \
              DHCP",
}];

/// The index comes before the first dot, because Kubernetes names a Node by that part alone.
macro_rules! hostname_pattern {
    () => {
        "^([a-z0-9-]+|[a-z0-9-]*[{]index([+][0-9]{1,4})?(:0[1-9])?[}][a-z0-9-]*)([.][a-z0-9-]+)*$"
    };
}

pub const HOSTNAME_FORM: &str = "must be a name such as cp-{index}: lower-case letters, digits, \
    hyphens and dots, with one {index}, {index+1} or {index:02} before the first dot";

pub const HOSTNAME: &[Rule] = &[Rule {
    cel: concat!(
        "self == '' || self.contains('$(server.') || self.matches('",
        hostname_pattern!(),
        "')"
    ),
    holds: |name| {
        (name.as_str()).is_none_or(|name| {
            name.is_empty() || name.contains("$(server.") || is_hostname_pattern(name)
        })
    },
    message: HOSTNAME_FORM,
}];

pub fn is_hostname_pattern(text: &str) -> bool {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(hostname_pattern!()).ok());
    text.len() <= 253 && FORM.as_ref().is_some_and(|form| form.is_match(text))
}

/// Not for a ServerClass's selector, where Sidero stored anything.
pub const CLASS_SELECTOR: &[Rule] = &[Rule {
    cel: "!has(self.matchExpressions) || self.matchExpressions.all(e, \
          has(e.values) && size(e.values) > 0 \
          ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])",
    holds: |selector| {
        let mut requirements = selector["matchExpressions"]
            .as_array()
            .into_iter()
            .flatten();
        requirements.all(|requirement| {
            matches!(
                operator_and_count(requirement),
                ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0)
            )
        })
    },
    message: "each of matchExpressions needs In or NotIn with values, \
              or Exists or DoesNotExist without",
}];

pub const EXPRESSION: &[Rule] = &[
    Rule {
        cel: "!(self.operator in ['In', 'NotIn', 'Glob']) || \
              (has(self.values) && size(self.values) > 0)",
        holds: |expression| !matches!(operator_and_count(expression), ("In" | "NotIn" | "Glob", 0)),
        message: "In, NotIn and Glob need at least one value",
    },
    Rule {
        cel: "!(self.operator in ['Gte', 'Lte']) || (has(self.values) && size(self.values) == 1)",
        holds: |expression| !matches!(operator_and_count(expression), ("Gte" | "Lte", 0 | 2..)),
        message: "Gte and Lte need exactly one value",
    },
    Rule {
        cel: "self.operator != 'Exists' || !has(self.values) || size(self.values) == 0",
        holds: |expression| !matches!(operator_and_count(expression), ("Exists", 1..)),
        message: "Exists takes no values",
    },
];

pub const SITE: &[Rule] = &[
    Rule {
        cel: "self.endpoint.startsWith('https://')",
        holds: |spec| (spec["endpoint"].as_str()).is_some_and(|url| url.starts_with("https://")),
        message: "endpoint must be a URL such as https://pve1.example.com:8006",
    },
    Rule {
        cel: "!has(self.caBundle) || self.caBundle == '' || \
              !has(self.insecureSkipVerify) || !self.insecureSkipVerify",
        holds: |spec| {
            spec["caBundle"].as_str().is_none_or(str::is_empty)
                || spec["insecureSkipVerify"] != true
        },
        message: "give caBundle or insecureSkipVerify, and not both",
    },
];

pub const POOL: &[Rule] = &[
    Rule {
        cel: "self.min <= self.max",
        holds: |spec| spec["min"].as_u64() <= spec["max"].as_u64(),
        message: "min must not be above max",
    },
    Rule {
        cel: "size(self.disks) >= 1 && size(self.disks) <= 16",
        holds: |spec| matches!(spec["disks"].as_array().map(Vec::len), Some(1..=16)),
        message: "disks must have between 1 and 16 entries",
    },
];

pub const ID_RANGE: &[Rule] = &[Rule {
    cel: "self.first <= self.last",
    holds: |range| range["first"].as_u64() <= range["last"].as_u64(),
    message: "first must not be above last",
}];

fn has_text(field: &Value) -> bool {
    field.as_str().is_some_and(|text| !text.is_empty())
}

fn operator_and_count(expression: &Value) -> (&str, usize) {
    (
        expression["operator"].as_str().unwrap_or_default(),
        expression["values"].as_array().map_or(0, Vec::len),
    )
}

/// The value of `x-kubernetes-validations`.
pub fn validations(rules: &[Rule]) -> Value {
    validations_of(&[rules])
}

pub fn validations_of(lists: &[&[Rule]]) -> Value {
    let entries = lists.iter().copied().flatten();
    entries
        .map(|rule| json!({"rule": rule.cel, "message": rule.message}))
        .collect()
}

/// The rule behind an entry of `x-kubernetes-validations`.
pub(super) fn find(validation: &Value) -> Option<&'static Rule> {
    let mut all = [
        SET,
        NETWORK,
        HOSTNAME,
        CLASS_SELECTOR,
        EXPRESSION,
        SITE,
        POOL,
        ID_RANGE,
        TALOS_CLUSTER,
        CONTROL_PLANE,
        ETCD_BACKUP,
    ]
    .into_iter()
    .flatten();
    all.find(|rule| validation["rule"] == rule.cel)
}
