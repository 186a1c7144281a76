//! Checks the syntax and the types of the CEL expressions by which Talos selects disks and links.
//!
//! The CEL crates evaluate, and check no types. The usual fault is one of type: Talos refuses
//! `disk.size > 100 * GB`, because `100` is signed and `GB` is not.

mod tokens;
mod types;

use crate::Version;
use tokens::Token;
use types::Type;
pub use types::Vocabulary;

const MAX_DEPTH: usize = 64;

/// From the weakest to the strongest.
const OPERATORS: [&[&str]; 5] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">=", "in"],
    &["+", "-"],
    &["*", "/", "%"],
];

type Checked<T = Type> = Result<T, String>;

/// The error quotes names, and no text.
pub fn check(text: &str, vocabulary: Vocabulary, version: Version) -> Checked<()> {
    let mut checker = Checker {
        tokens: &tokens::split(text)?,
        vocabulary,
        version,
        bound: Vec::new(),
        depth: 0,
    };
    let result = checker.expression()?;
    match (vocabulary, &result) {
        _ if !checker.tokens.is_empty() => Err(checker.unexpected()),
        (Vocabulary::Cgroup, Type::Double | Type::Any) => Ok(()),
        (Vocabulary::Cgroup, _) => Err(format!("it gives {result}, and not a fraction")),
        (_, Type::Bool) | (Vocabulary::Pressure, Type::Any) => Ok(()),
        _ => Err(format!("it gives {result}, and not true or false")),
    }
}

struct Checker<'a> {
    tokens: &'a [Token<'a>],
    vocabulary: Vocabulary,
    version: Version,
    /// The variables of the enclosing `exists` and its like.
    bound: Vec<(&'a str, Type)>,
    depth: usize,
}

impl<'a> Checker<'a> {
    fn next(&mut self) -> Option<&'a Token<'a>> {
        self.tokens.split_off_first()
    }

    fn take(&mut self, sign: &str) -> bool {
        matches!(self.tokens.first(), Some(Token::Sign(it)) if *it == sign) && self.next().is_some()
    }

    fn expect(&mut self, sign: &str) -> Checked<()> {
        (self.take(sign).then_some(())).ok_or_else(|| format!("a `{sign}` is missing"))
    }

    fn name(&mut self) -> Checked<&'a str> {
        match self.tokens.first() {
            Some(Token::Name(name)) => Ok(self.next().map_or("", |_| name)),
            _ => Err(self.unexpected()),
        }
    }

    fn unexpected(&self) -> String {
        match self.tokens.first() {
            Some(Token::Sign(word) | Token::Name(word)) => format!("`{word}` is out of place"),
            Some(Token::Literal(kind)) => format!("{kind} is out of place"),
            None => "it ends too early".to_owned(),
        }
    }

    fn expression(&mut self) -> Checked {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("it is nested too deeply".to_owned());
        }
        let mut result = self.operation(0)?;
        if self.take("?") {
            types::operate("&&", &result, &Type::Bool)?;
            let first = self.operation(0)?;
            self.expect(":")?;
            result = types::operate(":", &first, &self.expression()?)?;
        }
        self.depth -= 1;
        Ok(result)
    }

    fn operation(&mut self, level: usize) -> Checked {
        let Some(signs) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.operation(level + 1)?;
        while let Some(sign) = signs.iter().find(|sign| self.take(sign)) {
            left = types::operate(sign, &left, &self.operation(level + 1)?)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Checked {
        let prefix = ["!", "-"].into_iter().find(|sign| self.take(sign));
        while prefix.is_some_and(|sign| self.take(sign)) {}
        let mut result = self.primary()?;
        loop {
            result = if self.take(".") {
                self.take("?");
                let name = self.name()?;
                match self.take("(") {
                    true => self.method(result, name)?,
                    false => result.field(name, self.version)?,
                }
            } else if self.take("[") {
                self.take("?");
                let index = self.expression()?;
                self.expect("]")?;
                types::operate("[]", &result, &index)?
            } else {
                break;
            };
        }
        match (prefix, &result) {
            (None, _) | (_, Type::Any) | (Some("!"), Type::Bool) => Ok(result),
            (Some("-"), Type::Int | Type::Double) => Ok(result),
            (Some(sign), _) => Err(format!("`{sign}` does not apply to {result}")),
        }
    }

    fn primary(&mut self) -> Checked {
        if let Some(Token::Literal(kind)) = self.tokens.first() {
            self.next();
            return Ok(kind.clone());
        }
        if self.take("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        if self.take("[") {
            let items = self.list("]")?;
            let shared = items
                .first()
                .filter(|it| items.iter().all(|item| item == *it));
            return Ok(Type::List(Box::new(shared.cloned().unwrap_or(Type::Any))));
        }
        if self.take("{") {
            return self.list("}").map(|_| Type::Any);
        }
        let name = self.name()?;
        if self.take("(") {
            let arguments = self.list(")")?;
            return self.vocabulary.function(name, &arguments);
        }
        match self.bound.iter().rfind(|(bound, _)| *bound == name) {
            Some((_, kind)) => Ok(kind.clone()),
            None => self.vocabulary.variable(name),
        }
    }

    fn list(&mut self, end: &str) -> Checked<Vec<Type>> {
        let mut items = Vec::new();
        while !self.take(end) {
            items.push(self.expression()?);
            if !(self.take(",") || (end == "}" && self.take(":"))) {
                self.expect(end)?;
                break;
            }
        }
        Ok(items)
    }

    fn method(&mut self, target: Type, name: &str) -> Checked {
        if !matches!(name, "all" | "exists" | "exists_one" | "filter" | "map") {
            let arguments = self.list(")")?;
            return types::method(&target, name, &arguments);
        }
        let variable = self.name()?;
        self.bound
            .push((variable, types::operate("[]", &target, &Type::Int)?));
        self.expect(",")?;
        let body = self.list(")")?;
        self.bound.pop();
        match (name, body.as_slice()) {
            ("map", [.., last]) => Ok(Type::List(Box::new(last.clone()))),
            ("filter", [Type::Bool | Type::Any]) => Ok(target),
            (_, [Type::Bool | Type::Any]) => Ok(Type::Bool),
            _ => Err(format!("`{name}` needs a variable and a condition")),
        }
    }
}
