use super::*;

fn verdict(spec: &str) -> Verdict {
    let (classes, server) = Scene::new()
        .disks(&[SDA, SDB, NVME])
        .class("c", &[spec])
        .compile();
    let verdict = classes.verdicts(&server).pop().unwrap().1;
    let is_listed = classes.matching(&server).contains(&"c".to_owned());
    assert_eq!(is_listed, matches!(verdict, Verdict::Matches(_)), "{spec}");
    verdict
}

fn holds(spec: &str) -> bool {
    match verdict(spec) {
        Verdict::Matches(_) => true,
        Verdict::Differs(_) => false,
        Verdict::Undecided(problem) => panic!("{spec}: {problem}"),
    }
}

fn expression(fields: &str) -> String {
    format!("qualifiers: {{expressions: [{{{fields}}}]}}")
}

#[test]
fn qualifiers_hold_as_in_sidero() {
    for (qualifiers, expected) in [
        ("", true),
        ("hardware: [{system: {manufacturer: ' dell inc. '}}]", true),
        ("hardware: [{system: {manufacturer: Dell}}]", false),
        (
            "hardware: [{system: {manufacturer: HP}}, {architecture: amd64}]",
            true,
        ),
        (
            "hardware: [{system: {productName: R640, family: Other}}]",
            false,
        ),
        (
            "hardware: [{network: {interfaces: [{mac: 52-54-00-AA-00-01}]}}]",
            true,
        ),
        (
            "hardware: [{storage: {devices: [{transport: sata}, {type: SSD}]}}]",
            true,
        ),
        (
            "hardware: [{storage: {devices: [{type: NVMe}, {type: NVMe}]}}]",
            false,
        ),
        (
            "systemInformation: [{productName: R640}], cpu: [{version: Xeon}]",
            true,
        ),
        (
            "systemInformation: [{productName: R640}], cpu: [{version: EPYC}]",
            false,
        ),
        ("labelSelectors: [{rack: '2', role: worker}]", true),
        ("labelSelectors: [{rack: '2'}, {zone: a}]", false),
    ] {
        let spec = format!("qualifiers: {{{qualifiers}}}");
        assert_eq!(holds(&spec), expected, "{qualifiers}");
    }
}

#[test]
fn label_selectors_hold_as_in_kubernetes() {
    for (requirement, expected) in [
        ("key: rack, operator: In, values: ['1', '2']", true),
        ("key: rack, operator: NotIn, values: ['1']", false),
        ("key: zone, operator: NotIn, values: [a]", true),
        ("key: zone, operator: Exists", false),
        ("key: zone, operator: DoesNotExist", true),
    ] {
        let spec = format!("selector: {{matchExpressions: [{{{requirement}}}]}}");
        assert_eq!(holds(&spec), expected, "{requirement}");
    }
}

#[test]
fn expressions_compare_text_numbers_and_sizes() {
    for (field, operator, values, expected) in [
        ("architecture", "In", "arm64, AMD64", true),
        ("architecture", "NotIn", "amd64", false),
        ("system.version", "NotIn", "x", true),
        ("system.productName", "Glob", "'r6*'", true),
        ("system.version", "Exists", "", false),
        ("system.family", "Exists", "", true),
        ("memory.totalSize", "Gte", "64Gi", true),
        ("memory.totalSize", "Gte", "65Gi", false),
        ("memory.totalSize", "Lte", "63Gi", false),
        ("memory.totalSize", "In", "64 GB", true),
        ("compute.totalCoreCount", "Gte", "16", true),
        ("compute.totalCoreCount", "Lte", "8", false),
        ("storage.devices.size", "Gte", "4TB", true),
        ("storage.devices.size", "Gte", "4Ti", false),
        ("storage.devices.type", "In", "NVMe", true),
        ("storage.devices.type", "NotIn", "HDD", false),
        ("storage.devices.removable", "In", "'false'", true),
    ] {
        let spec = expression(&format!(
            "field: {field}, operator: {operator}, values: [{values}]"
        ));
        assert_eq!(holds(&spec), expected, "{spec}");
    }
}

#[test]
fn a_mismatch_gives_both_values() {
    for (spec, expected) in [
        (
            "selector: {matchLabels: {rack: '2'}}".to_owned(),
            r#"label rack is "1", and the class wants "2""#,
        ),
        (
            "qualifiers: {hardware: [{architecture: arm64}, {system: {family: PowerEdge, productName: R740}}]}".to_owned(),
            r#"hardware.system.productName is "R640", and the class wants "R740" (in the closest of 2 alternatives)"#,
        ),
        (
            expression("field: memory.totalSize, operator: Gte, values: [128Gi]"),
            "hardware.memory.totalSize is 64 GiB, and the class wants at least 128Gi",
        ),
    ] {
        let Verdict::Differs(mismatch) = verdict(&spec) else {
            panic!("{spec} should differ");
        };
        assert_eq!(mismatch.to_string(), expected);
    }
}

#[test]
fn an_expression_that_cannot_be_read_says_why() {
    for (fields, expected) in [
        (
            "field: memory.totalSise, operator: Exists",
            r#"did you mean "totalSize"?"#,
        ),
        (
            "field: architecture, operator: Gte, values: [1]",
            "use In or Glob",
        ),
        (
            "field: memory.totalSize, operator: Gte, values: [64]",
            "as in 64Gi",
        ),
        (
            "field: memory.totalSize, operator: Gte, values: [much]",
            "is not a number",
        ),
        ("field: system, operator: In, values: [x]", "has parts"),
    ] {
        let Verdict::Undecided(problem) = verdict(&expression(fields)) else {
            panic!("{fields} should be refused");
        };
        assert!(problem.message.contains(expected), "{problem}");
    }
}

#[test]
fn a_class_that_might_match_is_not_left_out_in_silence() {
    let typo = expression("field: archtecture, operator: Exists");
    let scene = Scene::new().class("c", &[&typo, &names_cluster("c")]);
    assert_eq!(
        scene.error().brief(),
        "has an error in qualifiers.expressions[0] of class c"
    );
    let elsewhere = "selector: {matchLabels: {rack: '2'}}";
    let scene = Scene::new().class("c", &[&typo, elsewhere, &names_cluster("c")]);
    assert!(scene.render().layers.is_empty());
}

#[test]
fn any_exists_and_ignores_its_qualifiers() {
    let (classes, server) = Scene::new().compile();
    assert_eq!(classes.matching(&server), ["any"]);
    let arm = "qualifiers: {hardware: [{architecture: arm64}]}";
    let scene = Scene::new().class("any", &[arm, &names_cluster("edited")]);
    assert_eq!(scene.config()["cluster"]["clusterName"], "edited");
}

#[test]
fn a_class_selector_gives_the_narrowest_class_first() {
    let scene =
        (Scene::new().class("broad", &[])).class("narrow", &["selector: {matchLabels: {a: b}}"]);
    let (classes, _) = scene.compile();
    let select = |text| classes.selected_by(&serde_json::from_value(yaml(text)).unwrap());
    assert_eq!(select("matchLabels: {pool: a}"), ["narrow", "broad"]);
    assert!(select("matchLabels: {pool: b}").is_empty());
    assert!(select("matchExpressions: [{key: pool, operator: Is}]").is_empty());
}
