//! Conditions on the fields of tracepoints, in the syntax of `perf record --filter`.

use std::cmp::Ordering;
use std::str::FromStr;

use regex::bytes::Regex;

use super::c_type::parse_number;
use super::{Field, FieldKind, Tracepoint};
use crate::profile::{Profile, Sample};

const MAX_NESTING: usize = 64;

/// A condition such as `bytes > 65536 && comm ~ "cc*"`, not yet tied to an event.
///
/// Numbers take `==`, `!=`, `<`, `<=`, `>`, `>=` and `&`; text takes `==`, `!=` and `~` with a glob. Comparisons
/// combine with `&&`, `||`, `!` and parentheses. `comm` and `cpu` mean the sample's own, unless they name a field.
#[derive(Clone, Debug)]
pub struct Predicate(Tree<Comparison>);

/// A [`Predicate`] on the payloads of one event.
#[derive(Clone, Debug)]
pub struct BoundPredicate(Tree<(Subject, Test)>);

/// Why a predicate does not apply to an event.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BindError {
    /// The event lacks a field; another event may have it.
    #[error("{event} has no field '{name}'; it has {known}")]
    #[allow(missing_docs)]
    NoField { event: String, name: String, known: String },
    /// The operator or the value does not suit the field.
    #[error("{0}")]
    Mismatch(String),
}

#[derive(Clone, Debug)]
enum Tree<Leaf> {
    Leaf(Leaf),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Debug)]
struct Comparison {
    name: String,
    operator: &'static str,
    value: String,
}

#[derive(Clone, Debug)]
enum Subject {
    Field(Field),
    Comm,
    Cpu,
}

#[derive(Clone, Debug)]
enum Test {
    /// Passes if the subject compares to the number in one of these ways.
    Order(i128, &'static [Ordering]),
    AnyBit(i128),
    /// With whether it must be equal.
    Text(String, bool),
    Glob(Regex),
}

impl<Leaf> Tree<Leaf> {
    fn try_map<New>(&self, map: &impl Fn(&Leaf) -> Result<New, BindError>) -> Result<Tree<New>, BindError> {
        let each = |trees: &[Self]| trees.iter().map(|tree| tree.try_map(map)).collect::<Result<_, _>>();
        Ok(match self {
            Self::Leaf(leaf) => Tree::Leaf(map(leaf)?),
            Self::Not(tree) => Tree::Not(tree.try_map(map)?.into()),
            Self::All(trees) => Tree::All(each(trees)?),
            Self::Any(trees) => Tree::Any(each(trees)?),
        })
    }

    fn holds(&self, test: &impl Fn(&Leaf) -> bool) -> bool {
        match self {
            Self::Leaf(leaf) => test(leaf),
            Self::Not(tree) => !tree.holds(test),
            Self::All(trees) => trees.iter().all(|tree| tree.holds(test)),
            Self::Any(trees) => trees.iter().any(|tree| tree.holds(test)),
        }
    }
}

/// The unread part of a filter.
struct Reader<'text>(&'text str);

type Parsed = Result<Tree<Comparison>, String>;

impl Reader<'_> {
    fn accept(&mut self, mark: &str) -> bool {
        self.0.trim_start().strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.0.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }

    fn take(&mut self, what: &str, is_part: impl Fn(char) -> bool) -> Result<String, String> {
        let text = self.0.trim_start();
        let (taken, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
        (!taken.is_empty()).then(|| self.0 = rest).map(|()| taken.to_owned()).ok_or_else(|| self.expected(what))
    }

    fn list(&mut self, mark: &str, mut item: impl FnMut(&mut Self) -> Parsed) -> Result<Vec<Tree<Comparison>>, String> {
        let mut items = vec![item(self)?];
        while self.accept(mark) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn alternatives(&mut self, depth: usize) -> Parsed {
        self.list("||", |reader| reader.list("&&", |reader| reader.term(depth)).map(Tree::All)).map(Tree::Any)
    }

    fn term(&mut self, depth: usize) -> Parsed {
        if depth > MAX_NESTING {
            return Err(format!("the filter nests more than {MAX_NESTING} deep"));
        }
        if self.accept("!") {
            return Ok(Tree::Not(self.term(depth + 1)?.into()));
        }
        if self.accept("(") {
            let inside = self.alternatives(depth + 1)?;
            return if self.accept(")") { Ok(inside) } else { Err(self.expected("`)`")) };
        }
        let name = self.take("the name of a field", |c| c.is_alphanumeric() || c == '_')?;
        let operators = ["==", "!=", "<=", ">=", "<", ">", "~", "&"];
        let is_bare = self.0.trim_start().starts_with("&&");
        let operator = operators.into_iter().find(|operator| !is_bare && self.accept(operator));
        let operator = operator.ok_or_else(|| self.expected(&format!("one of {}", operators.join(" "))))?;
        Ok(Tree::Leaf(Comparison { name, operator, value: self.value()? }))
    }

    fn value(&mut self) -> Result<String, String> {
        let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.accept(quote)) else {
            return self.take("a value", |c| !c.is_whitespace() && !"()&|<>=".contains(c));
        };
        let value;
        (value, self.0) = self.0.split_once(quote).ok_or_else(|| format!("a {quote} is not closed"))?;
        Ok(value.to_owned())
    }
}

impl FromStr for Predicate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut reader = Reader(text);
        let tree = reader.alternatives(0)?;
        if reader.0.trim().is_empty() { Ok(Self(tree)) } else { Err(reader.expected("`&&` or `||`")) }
    }
}

/// `*`, `?`, `[a-z]`, `[!a-z]`, and `\` before a character that is meant as it stands.
fn glob(pattern: &str) -> Result<Regex, regex::Error> {
    let (mut regex, mut rest) = (String::from("(?s)^"), pattern.chars());
    let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
    while let Some(c) = rest.next() {
        regex += &match (c, rest.as_str().split_once(']')) {
            ('*', _) => "(?-u:.)*".into(),
            ('?', _) => ".".into(),
            ('\\', _) => literal(rest.next().unwrap_or(c)),
            ('[', Some((class, after))) => {
                rest = after.chars();
                let (negation, class) = class.strip_prefix('!').map_or(("", class), |class| ("^", class));
                format!("[{negation}{}]", regex::escape(class).replace("\\-", "-"))
            }
            _ => literal(c),
        };
    }
    Regex::new(&(regex + "$"))
}

impl Comparison {
    fn subject(&self, tracepoint: Tracepoint<'_>) -> Result<Subject, BindError> {
        match (tracepoint.field(&self.name), self.name.as_str()) {
            (Some(field), _) => Ok(Subject::Field(field)),
            (None, "comm" | "COMM") => Ok(Subject::Comm),
            (None, "cpu" | "CPU" | "common_cpu") => Ok(Subject::Cpu),
            (None, name) => Err(BindError::NoField {
                event: format!("{}:{}", tracepoint.format.system, tracepoint.format.name),
                name: name.to_owned(),
                known: tracepoint.fields().map(|(name, _)| name).chain(["common_pid"]).collect::<Vec<_>>().join(", "),
            }),
        }
    }

    fn test(&self, subject: &Subject) -> Result<Test, String> {
        let Self { name, value, .. } = self;
        match subject {
            Subject::Field(field)
                if field.is_number() && field.kind() != FieldKind::Signed && value.starts_with('-') =>
            {
                Err(format!("the field '{name}' has no sign, so it is never {value}"))
            }
            Subject::Field(field) if field.is_number() => self.number_test(),
            Subject::Cpu => self.number_test(),
            Subject::Field(field) if field.kind() == FieldKind::Array => {
                Err(format!("the field '{name}' is an array, which a filter cannot test"))
            }
            _ => match self.operator {
                "==" | "!=" => Ok(Test::Text(value.clone(), self.operator == "==")),
                "~" => glob(value).map(Test::Glob).map_err(|_| format!("'{value}' is not a valid glob")),
                _ => Err(format!("the field '{name}' is text; compare it with ==, != or ~")),
            },
        }
    }

    fn number_test(&self) -> Result<Test, String> {
        use Ordering::{Equal, Greater, Less};
        let Self { name, value, .. } = self;
        let (sign, digits) = value.strip_prefix('-').map_or((1, value.as_str()), |digits| (-1, digits));
        let number =
            parse_number(digits).ok_or_else(|| format!("the field '{name}' is a number, and '{value}' is not"));
        let orders: &[Ordering] = match self.operator {
            "==" => &[Equal],
            "!=" => &[Less, Greater],
            "<" => &[Less],
            "<=" => &[Less, Equal],
            ">" => &[Greater],
            ">=" => &[Greater, Equal],
            "&" => return Ok(Test::AnyBit(sign * i128::from(number?))),
            _ => return Err(format!("the field '{name}' is a number, and ~ is for text")),
        };
        Ok(Test::Order(sign * i128::from(number?), orders))
    }
}

impl Predicate {
    /// Looks up its fields in one tracepoint.
    pub fn bind(&self, tracepoint: Tracepoint<'_>) -> Result<BoundPredicate, BindError> {
        let bind = |comparison: &Comparison| {
            let subject = comparison.subject(tracepoint)?;
            comparison.test(&subject).map(|test| (subject, test)).map_err(BindError::Mismatch)
        };
        self.0.try_map(&bind).map(BoundPredicate)
    }
}

impl BoundPredicate {
    /// Whether a sample of its event passes. A comparison with a field that the payload lacks is false.
    pub fn test(&self, profile: &Profile, sample: &Sample, payload: &[u8]) -> bool {
        let number = |subject: &Subject| match subject {
            Subject::Field(field) if field.kind() == FieldKind::Signed => field.integer(payload).map(i128::from),
            Subject::Field(field) => field.integer(payload).map(|bits| i128::from(bits as u64)),
            _ => sample.cpu.map(i128::from),
        };
        let text = |subject: &Subject| match subject {
            Subject::Field(field) => field.text_bytes(payload),
            _ => Some(profile.names[sample.name].text.as_bytes()),
        };
        self.0.holds(&|(subject, test)| match test {
            Test::Order(other, orders) => number(subject).is_some_and(|number| orders.contains(&number.cmp(other))),
            Test::AnyBit(mask) => number(subject).is_some_and(|number| number & mask != 0),
            Test::Text(other, is_equal) => text(subject).is_some_and(|text| (text == other.as_bytes()) == *is_equal),
            Test::Glob(glob) => text(subject).is_some_and(|text| glob.is_match(text)),
        })
    }
}
