use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn read(text: &str) -> Vec<Value> {
    let documents = parse(text).unwrap();
    documents.iter().map(|it| it.to_json().unwrap()).collect()
}

fn refusal(text: &str) -> String {
    parse(text).unwrap_err().to_string()
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let clean = "a: |\n  one\n  two\nb: [1]\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
        let text = format!("\u{feff}{clean}");
        text.encode_utf16().flat_map(unit).collect()
    };
    for bytes in [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{clean}").into_bytes(),
        format!("# note\n---\n---\n\n{clean}---\n# end\n").into_bytes(),
        b"{\n\t\"a\":\t\"one\\ntwo\\n\",\n\t\"b\":[1]\n}".to_vec(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        let text = decode(&bytes).unwrap();
        assert_eq!(read(&text), [json!({"a": "one\ntwo\n", "b": [1]})]);
    }
    assert!(read("# nothing\n").is_empty());
}

#[test]
fn damaged_text_is_refused_with_its_line() {
    assert_eq!(decode(b"a: 1\nb: \xe9\n").unwrap_err().line, 2);
    assert_eq!(decode(b"\xff\xfea\0\n\0b").unwrap_err().line, 2);
    assert_eq!(parse("a: 1\n\0b: 2\n").unwrap_err().line, 2);
}

#[test]
fn scalars_resolve_as_for_kubectl() {
    for (spelling, value) in [
        ("on", json!(true)),
        ("N", json!(false)),
        ("'on'", json!("on")),
        ("!!str 12", json!("12")),
        ("!!int '12'", json!(12)),
        ("!!binary aGk=", json!("hi")),
        ("0644", json!(420)),
        ("0o644", json!(420)),
        ("089", json!(89)),
        ("-0x10", json!(-16)),
        ("1_000", json!(1000)),
        ("1.10", json!(1.1)),
        ("1e3", json!(1000)),
        ("1e999", json!("1e999")),
        ("+inf", json!("+inf")),
        ("18446744073709551615", json!(u64::MAX)),
        ("2024-01-02", json!("2024-01-02")),
        ("12:30", json!("12:30")),
        ("", Value::Null),
    ] {
        let text = format!("a: {spelling}");
        assert_eq!(read(&text), [json!({"a": value})], "{spelling}");
    }
    assert!(parse("a: .inf").unwrap()[0].to_json().is_err());
    assert!(parse("on: 1\ntrue: 2").unwrap()[0].to_json().is_err());
}

#[test]
fn own_keys_outrank_merged_ones() {
    let text = "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 3, <<: [*a, *b], '<<x': *a}";
    assert_eq!(
        read(text)[0]["c"],
        json!({"p": 3, "q": 1, "r": 2, "<<x": {"p": 1, "q": 1}})
    );
}

#[test]
fn mistakes_are_named_with_their_line() {
    assert_eq!(
        refusal("a: 1\nb: 2\na: 3\n"),
        "line 3, column 1: duplicate key `a`, first given on line 1; keep only one"
    );
    for text in [
        "a:\n\tb: 1\n",
        "a:\n  \tb: 1\n",
        "a: 1\n\tb: 1\n",
        "a:\n  \t- b\n",
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!(error.line, 2, "{error}");
        assert!(error.message.contains("tab"), "{error}");
    }
    assert!(
        refusal("a: 1\nb:\u{a0}2\nc: 3\n")
            .starts_with("line 2, column 1: this line has a no-break")
    );
    assert!(refusal("```yaml\na: 1\n```\n").contains("Markdown fence"));
    let tabs_that_indent_nothing = "a:\t|\n  \tb\nc: [\n  \td]\ne:\n  \t# f\n";
    assert_eq!(
        read(tabs_that_indent_nothing),
        [json!({"a": "\tb\n", "c": ["d"], "e": null})]
    );
    for text in ["a: *hunter2", "a: 'hunter2", "a: @hunter2", "a: &x [*x]"] {
        assert!(!refusal(text).contains("hunter2"));
    }
}

#[test]
fn a_path_falls_back_to_its_nearest_parent() {
    let node = &parse("---\na: 1\nb:\n  - x: 1\n  - x: 2\n    z: 3\n").unwrap()[0];
    let key = |key: &str| Step::Key(key.into());
    assert_eq!(node.line_of(&[key("b")]), 3);
    assert_eq!(node.line_of(&[key("b"), Step::Index(1), key("z")]), 6);
    assert_eq!(node.line_of(&[key("b"), Step::Index(1), key("q")]), 5);
    assert_eq!(node.line_of(&[key("q")]), 2);
}

#[test]
fn limits_hold() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(read(&nested(MAX_DEPTH)).len(), 1);
    assert!(refusal(&nested(MAX_DEPTH + 1)).contains("nested deeper"));
    assert!(refusal(&nested(1_000_000)).contains("nested deeper"));
    assert!(refusal(&"- ".repeat(1_000_000)).contains("nested deeper"));

    let chain = |uses: usize, links: usize| -> String {
        let link = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(uses));
        format!("- &a0 x\n{}", (0..links).map(link).collect::<String>())
    };
    assert!(refusal(&chain(1, 200)).contains("nested deeper"));
    assert!(refusal(&chain(9, 20)).contains("aliases expand"));
    let long = format!("- &a {}\n{}", "x".repeat(1 << 16), "- *a\n".repeat(2000));
    assert!(refusal(&long).contains("aliases expand"));
    assert!(decode(&vec![0; MAX_BYTES + 1]).is_err());
}

#[test]
fn output_is_block_style() {
    let value =
        json!({"a": [{"b": "x\ny\n", "c": [[1, 1e300], []]}, "10.0.0.1"], "d": {}, "e": null});
    let expected = "a:\n  - b: |\n      x\n      y\n    c:\n      - - 1\n        - 1.0e+300\n      \
                    - []\n  - 10.0.0.1\nd: {}\ne: null\n";
    assert_eq!(to_string(&value), expected);
}

#[test]
fn text_that_some_reader_would_misread_is_quoted() {
    let texts = "on|y|Null|~||1.10|0644|0o644|1_000|1e3|.inf|12:30|52:54:00:12:34:56|2024-01-02|\
                 2024-01-02T00:00:00Z|<<|=|a: b|a #b|- a|---|*a| a";
    for text in texts.split('|') {
        assert_eq!(to_string(&json!(text)), format!("\"{text}\"\n"));
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = prop_oneof![
        "[ab01 \t\r\n:#'\"\\\\.,?<>|&*\\[\\]{}\u{85}\u{a0}\u{2028}\u{feff}-]{0,6}",
        "[a# \t\n-]{0,8}",
        "\\PC{0,4}",
        Just("k".repeat(1100)),
    ]
    .boxed();
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|whole| json!(f64::from(whole) + 0.5)),
        text.clone().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 20, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn what_is_written_reads_back(value in any_json()) {
        let value = json!([value]);
        prop_assert_eq!(read(&to_string(&value)), [value]);
    }

    #[test]
    fn no_text_causes_a_panic(text in "[a1 \t\n:#'\"!?<>|&*,\\[\\]{}-]{0,24}") {
        for document in parse(&text).unwrap_or_default() {
            if let Ok(value) = document.to_json() {
                prop_assert_eq!(read(&document.to_yaml()), [value]);
            }
        }
    }
}
