//! Draws patches: the samples, with a few fields changed, added, removed or misspelt.

use ironwake_yaml as yaml;
use serde_json::{Value, json};

use super::super::notation::RULES;
use super::super::path::Step;
use super::super::rule::{Section, Test};
use crate::shape::{Kind, Shape};

const KEYS: &str = "rack example.com/rack Example.com/a a/b/c -a 1a cpu gpu port talos.dev/owned-labels authorization-mode oidc-issuer-url";

pub struct Generator {
    random: fastrand::Rng,
    pub samples: Vec<Value>,
    values: Value,
    /// A field's name, and a word that some rule has for it.
    words: Vec<(&'static str, &'static str)>,
}

pub fn documents(text: &str) -> Vec<Value> {
    let roots = yaml::parse(text).unwrap();
    roots.iter().map(|root| root.to_json().unwrap()).collect()
}

impl Generator {
    pub fn new() -> Self {
        let samples = documents(include_str!("samples.yaml")).remove(0);
        let mut samples = samples.as_array().unwrap().clone();
        for sample in samples.iter_mut().filter(|it| it.get("kind").is_some()) {
            sample["apiVersion"] = "v1alpha1".into();
        }
        let mut words = Vec::new();
        collect_words(&RULES.sections, &mut words);
        Self {
            random: fastrand::Rng::with_seed(0),
            samples,
            values: documents(include_str!("values.yaml")).remove(0),
            words,
        }
    }

    /// Samples of kinds that `is_known` refuses are mostly passed over, as they all end alike.
    pub fn patch(&mut self, seed: u64, base: &[Value], is_known: impl Fn(&str) -> bool) -> Value {
        self.random.seed(seed);
        let mut patch = match self.random.u8(..10) {
            0 => return self.deletion(base),
            1 | 2 => identity(self.random.choice(base).unwrap()),
            _ => loop {
                let sample = self.random.choice(&self.samples).unwrap();
                if sample["kind"].as_str().is_none_or(&is_known) || self.random.u8(..30) == 0 {
                    break sample.clone();
                }
            },
        };
        let shape = match patch["kind"].as_str() {
            Some(kind) => Shape::of_document("v1alpha1", kind),
            None => Shape::of_main_document(),
        };
        for _ in 0..self.random.choice([0, 1, 1, 1, 2, 2, 3]).unwrap() {
            self.change(&mut patch, shape, "");
        }
        patch
    }

    fn deletion(&mut self, base: &[Value]) -> Value {
        let is_main = self.random.bool();
        let mut old = if is_main {
            &base[0]
        } else {
            self.random.choice(base).unwrap()
        };
        let mut patch = identity(old);
        let mut new = &mut patch;
        while let Some((key, inner)) = old.as_object().and_then(|map| self.random.choice(map)) {
            if new.get(key).is_some() {
                break;
            }
            new[key] = json!({});
            (old, new) = (inner, &mut new[key]);
            if self.random.u8(..4) == 0 {
                break;
            }
        }
        new["$patch"] = "delete".into();
        patch
    }

    /// `name` is that of the nearest field.
    fn change(&mut self, value: &mut Value, shape: &Shape, name: &str) {
        match &shape.kind {
            Kind::Section(_) | Kind::Map(_) => self.change_map(value, shape, name),
            Kind::List(item) => {
                let mut items = value.as_array().cloned().unwrap_or_default();
                if items.is_empty() || self.random.u8(..4) == 0 {
                    items.push(items.last().cloned().unwrap_or_default());
                }
                let index = self.random.usize(..items.len());
                self.change(&mut items[index], item, name);
                *value = items.into();
            }
            Kind::Bool => *value = self.random.bool().into(),
            Kind::Number(_) => {
                let numbers = [-1, 0, 1, 2, 24, 33, 100, 150, 1280, 4095, 65536];
                *value = self.random.choice(numbers).into();
            }
            Kind::Duration => *value = self.random.choice(["0s", "5s", "-5s", "1h"]).into(),
            Kind::Argument if self.random.bool() => *value = json!(["a", "b"]),
            _ => *value = self.scalar(name),
        }
    }

    fn change_map(&mut self, value: &mut Value, shape: &Shape, name: &str) {
        let mut map = value.as_object().cloned().unwrap_or_default();
        let is_field = |key: &&String| shape.child(key).is_known();
        let present = self
            .random
            .choice(Vec::from_iter(map.keys().filter(is_field)))
            .cloned();
        let known = match shape.has_open_keys() {
            true => Vec::from_iter(KEYS.split(' ')),
            false => Vec::from_iter(shape.names()),
        };
        let key = match (self.random.u8(..40), present) {
            (0, Some(key)) => {
                let moved = map.shift_remove(&key).unwrap();
                map.insert(format!("{key}x"), moved);
                None
            }
            (1..5, Some(key)) => map.shift_remove(&key).and(None),
            (5, _) => None,
            (_, Some(key)) if self.random.bool() || map[&key].is_object() && map.len() == 1 => {
                Some(key)
            }
            _ => self.random.choice(known).map(str::to_owned),
        };
        if let Some(key) = key {
            let name = if shape.has_open_keys() { name } else { &key };
            self.change(
                map.entry(&key).or_insert(Value::Null),
                shape.child(&key),
                name,
            );
        }
        *value = map.into();
    }

    fn scalar(&mut self, name: &str) -> Value {
        let words = self.words.iter().filter(|(field, _)| *field == name);
        let word = self.random.choice(Vec::from_iter(words)).map(|it| it.1);
        let pools = self.values.as_object().unwrap().iter();
        let name = name.to_lowercase();
        let fitting = pools.filter(|(words, _)| words.split(' ').any(|it| name.contains(it)));
        let pool = self.random.choice(Vec::from_iter(fitting));
        match (self.random.u8(..12), word, pool) {
            (0, ..) => "".into(),
            (1, Some(word), _) => word.to_uppercase().into(),
            (2..9, Some(word), _) => word.into(),
            (_, _, Some((_, pool))) => self
                .random
                .choice(pool.as_array().unwrap())
                .unwrap()
                .clone(),
            _ => "other".into(),
        }
    }
}

fn identity(document: &Value) -> Value {
    let mut map = document.as_object().unwrap().clone();
    map.retain(|key, _| matches!(key.as_str(), "apiVersion" | "kind" | "name"));
    map.into()
}

fn collect_words(sections: &'static [Section], words: &mut Vec<(&str, &str)>) {
    for section in sections {
        for rule in &section.rules {
            let last_key = rule.demand.paths[0]
                .steps
                .iter()
                .rev()
                .find_map(|step| match step {
                    Step::Key(key) => Some(*key),
                    _ => None,
                });
            if let (Some(key), Test::OneOf(values)) = (last_key, &rule.demand.test) {
                words.extend(values.iter().map(|value| (key, *value)));
            }
        }
        collect_words(&section.sections, words);
    }
}
