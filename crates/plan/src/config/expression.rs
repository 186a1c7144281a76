//! `qualifiers.expressions`: tests on one field of the inventory.

use std::sync::LazyLock;

use ironwake_api::{Expression, Hardware, Operator, Quantity, parse_quantity};
use ironwake_text::list;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::alternative::same_value;
use super::mismatch::Mismatch;
use super::pattern::fits;
use super::problem::suggestion;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// The inventory's own schema says which fields exist, so no list of them can go stale.
static INVENTORY: LazyLock<Value> = LazyLock::new(|| {
    SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<Hardware>()
        .to_value()
});

/// What a field holds, and so how it compares.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Section,
    Text,
    Flag,
    Number,
    Mebibytes,
    /// Sidero's `16 GB`, which means GiB.
    GibibytesAsText,
}

impl Content {
    fn of(field: &str) -> Result<Self, String> {
        let item = |schema: &'static Value| schema.get("items").unwrap_or(schema);
        let mut schema = &*INVENTORY;
        for name in field.split('.') {
            let Some(fields) = schema["properties"].as_object() else {
                return Err(format!("{field:?} goes below a field that has no parts"));
            };
            let known = || fields.keys().map(String::as_str);
            schema = fields.get(name).map(item).ok_or_else(|| {
                let hint = match suggestion(name, known()) {
                    hint if hint.is_empty() => format!("; at that level it has {}", list(known())),
                    hint => hint,
                };
                format!("`hardware` has no field {field:?}{hint}")
            })?;
        }
        // An optional field has two types, of which the second is null.
        let kind = schema["type"].get(0).unwrap_or(&schema["type"]);
        Ok(match (field, kind.as_str()) {
            ("memory.totalSize" | "storage.totalSize", _) => Self::GibibytesAsText,
            ("memory.modules.size", _) => Self::Mebibytes,
            (_, Some("string")) => Self::Text,
            (_, Some("boolean")) => Self::Flag,
            (_, Some("integer" | "number")) => Self::Number,
            _ => Self::Section,
        })
    }

    fn is_amount(self) -> bool {
        matches!(self, Self::Number | Self::Mebibytes | Self::GibibytesAsText)
    }

    /// An inventory's value, with sizes in bytes.
    fn amount(self, value: &Value) -> Option<u64> {
        match self {
            Self::Number => value.as_u64(),
            Self::Mebibytes => value.as_u64()?.checked_mul(MIB),
            Self::GibibytesAsText => whole_gibibytes(value.as_str()?),
            Self::Section | Self::Text | Self::Flag => None,
        }
    }

    /// An expression's value, with sizes in bytes.
    fn bound(self, written: &Quantity) -> Result<u64, String> {
        let text = written.to_string();
        let amount = written
            .amount()
            .ok_or_else(|| format!("{text:?} is not a number or a size such as 64Gi or 2TB"))?;
        let has_unit = text.trim().parse::<f64>().is_err();
        match self {
            Self::Mebibytes if !has_unit => Ok(amount.saturating_mul(MIB)),
            Self::GibibytesAsText if !has_unit && (1..MIB).contains(&amount) => Err(format!(
                "{text} would be {text} bytes; give a unit, as in {text}Gi"
            )),
            _ => Ok(amount),
        }
    }
}

/// What a single field stands for where an inventory leaves it out, if that is a value.
pub fn absent_value(field: &str) -> Result<Option<&'static str>, String> {
    match Content::of(field)? {
        Content::Section => Err(format!("{field} has parts; name one of them")),
        Content::Flag => Ok(Some("false")),
        _ => Ok(None),
    }
}

fn whole_gibibytes(text: &str) -> Option<u64> {
    match text.trim().to_ascii_uppercase().strip_suffix("GB") {
        Some(number) => parse_quantity(number)?.checked_mul(GIB),
        None => parse_quantity(text),
    }
}

#[derive(Debug)]
pub struct Test {
    path: Vec<String>,
    content: Content,
    operator: Operator,
    texts: Vec<String>,
    /// The same values as numbers, where the field holds an amount.
    amounts: Vec<u64>,
}

impl Test {
    pub fn new(expression: &Expression) -> Result<Self, String> {
        let (operator, values) = (expression.operator, &expression.values);
        let field = expression.field.trim();
        let field = field.strip_prefix("hardware.").unwrap_or(field);
        let content = Content::of(field)?;
        let is_bound = matches!(operator, Operator::Gte | Operator::Lte);
        let fault = match (operator, values.len()) {
            (Operator::Exists, 0) => None,
            (Operator::Exists, _) => Some("takes no `values`".to_owned()),
            _ if content == Content::Section => Some(format!(
                "needs a single field, and {field} has parts; name one of them, or use Exists"
            )),
            (_, 0) => Some("needs `values`".to_owned()),
            (_, 2..) if is_bound => Some("takes exactly one value".to_owned()),
            _ if is_bound && !content.is_amount() => Some(format!(
                "compares numbers and sizes, and {field} is neither; use In or Glob"
            )),
            _ => None,
        };
        if let Some(fault) = fault {
            return Err(format!("{operator:?} {fault}"));
        }
        let amounts = if content.is_amount() && operator != Operator::Glob {
            let bounds = values.iter().map(|value| content.bound(value));
            bounds.collect::<Result<_, _>>()?
        } else {
            Vec::new()
        };
        Ok(Self {
            path: field.split('.').map(str::to_owned).collect(),
            content,
            operator,
            texts: values.iter().map(Quantity::to_string).collect(),
            amounts,
        })
    }

    pub fn holds(&self, inventory: &Value) -> bool {
        let any = |test: &dyn Fn(&Value) -> bool| self.any(inventory, &self.path, &mut |v| test(v));
        let compares = |value: &Value, in_order: fn(&u64, &u64) -> bool| {
            let amount = self.content.amount(value);
            self.is_listed(value)
                || amount.is_some_and(|amount| self.amounts.iter().any(|b| in_order(&amount, b)))
        };
        match self.operator {
            Operator::In => any(&|value| self.is_listed(value)),
            Operator::NotIn => !any(&|value| self.is_listed(value)),
            Operator::Glob => any(&|value| {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                self.texts.iter().any(|pattern| fits(pattern, &text))
            }),
            Operator::Gte => any(&|value| compares(value, u64::ge)),
            Operator::Lte => any(&|value| compares(value, u64::le)),
            Operator::Exists => any(&|value| *value != Value::Bool(false)),
        }
    }

    fn is_listed(&self, value: &Value) -> bool {
        match (self.content.amount(value), value) {
            // `64GB` names the machine that reports `64 GB`, although that means GiB.
            (Some(amount), Value::String(_)) => {
                self.amounts.contains(&amount)
                    || (self.texts.iter()).any(|text| whole_gibibytes(text) == Some(amount))
            }
            (Some(amount), _) => self.amounts.contains(&amount),
            (None, Value::String(actual)) => self.texts.iter().any(|text| same_value(text, actual)),
            (None, _) => (self.texts.iter()).any(|text| same_value(text, &value.to_string())),
        }
    }

    /// Whether `test` accepts any value that is reported at `path`, through any list on the way.
    fn any(&self, value: &Value, path: &[String], test: &mut dyn FnMut(&Value) -> bool) -> bool {
        match (value, path) {
            (Value::Array(items), _) => items.iter().any(|item| self.any(item, path, test)),
            (Value::Null, []) if self.content == Content::Flag => test(&Value::Bool(false)),
            (Value::Null, _) => false,
            (_, []) => test(value),
            (_, [name, rest @ ..]) => self.any(&value[name], rest, test),
        }
    }

    pub fn mismatch(&self, inventory: &Value) -> Mismatch {
        let mut found = Vec::new();
        self.any(inventory, &self.path, &mut |value| {
            found.push(match (self.content, self.content.amount(value)) {
                (Content::GibibytesAsText, Some(bytes)) => format!("{} GiB", bytes / GIB),
                (Content::Mebibytes, _) => format!("{value} MiB"),
                _ => value.to_string(),
            });
            false
        });
        let values = Mismatch::one_of(&self.texts);
        Mismatch {
            condition: format!("hardware.{}", self.path.join(".")),
            wanted: match self.operator {
                Operator::In => values,
                Operator::NotIn => format!("anything but {values}"),
                Operator::Glob => format!("text like {values}"),
                Operator::Gte => format!("at least {}", self.texts.concat()),
                Operator::Lte => format!("at most {}", self.texts.concat()),
                Operator::Exists => "any value".to_owned(),
            },
            actual: match found.as_slice() {
                [] => Mismatch::NOT_REPORTED.to_owned(),
                [only] => only.clone(),
                _ => format!("[{}]", list(&found)),
            },
        }
    }
}
