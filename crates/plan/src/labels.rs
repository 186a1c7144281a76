//! The labels that a Server gets from its inventory. No other label is ever written.

use std::collections::BTreeMap;

use ironwake_api::{Hardware, is_placeholder_serial};

const ARCH: &str = "ironwake.dev/arch";
const VENDOR: &str = "ironwake.dev/vendor";
const MODEL: &str = "ironwake.dev/model";
const MACHINE: &str = "ironwake.dev/machine";

/// Kubernetes' limit.
const LONGEST_VALUE: usize = 63;
/// What the makers of boards leave for a system's builder to fill in.
const PLACEHOLDERS: [&str; 12] = [
    "base-board-serial-number",
    "default-string",
    "none",
    "not-applicable",
    "not-specified",
    "o-e-m",
    "oem",
    "system-manufacturer",
    "system-product-name",
    "system-serial-number",
    "to-be-filled-by-o-e-m",
    "unknown",
];
/// One maker writes its name with and without these, from one model to the next.
const LEGAL_FORMS: [&str; 8] = [
    "co",
    "corp",
    "corporation",
    "gmbh",
    "inc",
    "limited",
    "llc",
    "ltd",
];

/// Sets the four labels, and removes one for which the inventory no longer has a value.
pub fn update(labels: &mut BTreeMap<String, String>, hardware: &Hardware) {
    let [vendor, product] = vendor_and_product(hardware).map(|text| text.map(|it| slug(it)));
    let machine = match hardware.r#virtual {
        true => "virtual",
        false => "physical",
    };
    for (key, value) in [
        (
            ARCH,
            first_real([&hardware.architecture]).map(|it| slug(it)),
        ),
        (VENDOR, vendor.map(without_legal_form)),
        (MODEL, product),
        (MACHINE, Some(machine.to_owned())),
    ] {
        match value {
            Some(value) => labels.insert(key.to_owned(), value),
            None => labels.remove(key),
        };
    }
}

/// As the system names them, or else its board.
pub fn vendor_and_product(hardware: &Hardware) -> [Option<&String>; 2] {
    let Hardware { system, board, .. } = hardware;
    let vendor = first_real([&system.manufacturer, &board.manufacturer]);
    // Lenovo's PCs have a part number as their product, and their model as their version.
    let is_lenovo = vendor.is_some_and(|it| without_legal_form(slug(it)) == "lenovo");
    let product = match is_lenovo && system.version.starts_with("Think") {
        true => &system.version,
        false => &system.product_name,
    };
    [vendor, first_real([product, &board.product_name])]
}

fn first_real<const N: usize>(texts: [&String; N]) -> Option<&String> {
    texts.into_iter().find(|text| !is_placeholder(text))
}

pub fn is_placeholder(text: &str) -> bool {
    let slug = slug(text);
    slug.is_empty() || PLACEHOLDERS.contains(&slug.as_str())
}

/// Whether a serial number could tell one machine from another.
pub fn is_telling_serial(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    !is_placeholder_serial(&text) && !is_placeholder(&text)
}

/// Lower-case words with hyphens between them, which is always a valid value for a label.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-").to_ascii_lowercase();
    slug.truncate(LONGEST_VALUE);
    slug.trim_end_matches('-').to_owned()
}

fn without_legal_form(mut name: String) -> String {
    while let Some((rest, last)) = name.rsplit_once('-')
        && LEGAL_FORMS.contains(&last)
    {
        name.truncate(rest.len());
    }
    name
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn labels_of(hardware: Value) -> BTreeMap<String, String> {
        let mut labels = BTreeMap::new();
        update(&mut labels, &from_value(hardware).unwrap());
        labels
    }

    #[test]
    fn vendors_and_models_read_as_people_name_them() {
        let oem = "To Be Filled By O.E.M.";
        for (maker, product, version, expected) in [
            ("Dell Inc.", "PowerEdge R640", "", "dell poweredge-r640"),
            ("VMware, Inc.", "VMware7,1", "None", "vmware vmware7-1"),
            ("LENOVO", "10MR", "ThinkCentre M7", "lenovo thinkcentre-m7"),
            ("Lenovo", "ThinkSystem SR6", "07", "lenovo thinksystem-sr6"),
            ("Acme Co., Ltd.", "Default string", "", "acme b450m-pro4"),
            (oem, oem, oem, "asrock b450m-pro4"),
        ] {
            let labels = labels_of(json!({
                "system": {"manufacturer": maker, "productName": product, "version": version},
                "board": {"manufacturer": "ASRock", "productName": "B450M Pro4"},
            }));
            assert_eq!(format!("{} {}", labels[VENDOR], labels[MODEL]), expected);
        }
    }

    #[test]
    fn ours_follow_the_inventory_and_the_operators_stay() {
        let before = json!({"rack": "a", "ironwake.dev/rack": "b", MODEL: "old", ARCH: "amd64"});
        let mut labels = from_value(before).unwrap();
        let hardware = json!({"architecture": "arm64", "virtual": true});
        update(&mut labels, &from_value(hardware).unwrap());
        assert_eq!(
            json!(labels),
            json!({"rack": "a", "ironwake.dev/rack": "b", ARCH: "arm64", MACHINE: "virtual"})
        );
    }

    proptest! {
        /// The store would refuse the whole registration for one bad value.
        #[test]
        fn any_text_gives_valid_values(text in "(\\PC|[ a.-]){0,150}") {
            let valid = regex::Regex::new("^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$").unwrap();
            let system = json!({"manufacturer": text, "productName": text});
            for value in labels_of(json!({"architecture": text, "system": system})).values() {
                prop_assert!(valid.is_match(value), "{value}");
            }
        }
    }
}
