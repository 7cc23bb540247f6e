//! Compiles the C expressions of a `print fmt`. Whatever it does not know gives `None`.

use std::sync::Arc;

use super::number::{Number, Operator};
use super::text::Text;
use super::tokens::Token;
use super::{constant_strings, printable_literal};
use crate::tracepoint::c_type::Integer;
use crate::tracepoint::{Field, Tracepoint};

/// These bound the depth of recursion. Real formats stay under a quarter of each.
const MAX_NESTING: usize = 160;
const MAX_OPERATIONS: usize = 1024;

/// Enumerators that old kernels leave unresolved.
const ENUMERATIONS: [&str; 2] = [
    "HI_SOFTIRQ TIMER_SOFTIRQ NET_TX_SOFTIRQ NET_RX_SOFTIRQ BLOCK_SOFTIRQ BLOCK_IOPOLL_SOFTIRQ TASKLET_SOFTIRQ \
     SCHED_SOFTIRQ HRTIMER_SOFTIRQ RCU_SOFTIRQ",
    "false true",
];

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Number(Number),
    Text(Text),
    /// A pointer to a field's bytes.
    Memory(Field),
}

impl Expression {
    pub fn number(self) -> Option<Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// A number's field counts too, for `&REC->address` and for the formats that leave the `&` out.
    pub fn memory(self) -> Option<Field> {
        match self {
            Self::Memory(field) => Some(field),
            other => other.number()?.as_field(),
        }
    }
}

pub(super) struct Parser<'source> {
    pub tracepoint: Tracepoint<'source>,
    pub rest: &'source [Token<'source>],
    /// Whether the kernel's variables, whose values no recording holds, count as zero.
    pub variables_are_zero: bool,
    nesting: usize,
    operations: usize,
    strings: Option<Arc<foldhash::HashMap<u64, String>>>,
}

impl<'source> Parser<'source> {
    pub fn new(tracepoint: Tracepoint<'source>, rest: &'source [Token<'source>]) -> Self {
        Self { tracepoint, rest, variables_are_zero: false, nesting: 0, operations: 0, strings: None }
    }

    pub fn next(&mut self) -> Option<&'source Token<'source>> {
        self.rest.split_off_first()
    }

    /// Steps over `mark` if it comes next.
    pub fn accept(&mut self, mark: &str) -> bool {
        let is_next = self.rest.first() == Some(&Token::Mark(mark));
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    pub fn expect(&mut self, mark: &str) -> Option<()> {
        self.accept(mark).then_some(())
    }

    /// The expression after the next comma.
    pub fn argument(&mut self) -> Option<Expression> {
        self.expect(",")?;
        self.expression()
    }

    pub fn field(&mut self) -> Option<Field> {
        if let Token::Word(name) = self.next()? { self.tracepoint.field(name) } else { None }
    }

    /// What `%s` makes of an expression.
    pub fn text(&mut self, expression: Expression) -> Text {
        match expression {
            Expression::Text(text) => text,
            Expression::Memory(field) => Text::Characters(field),
            Expression::Number(null) if null.as_constant() == Some(0) => Text::Literal(String::new()),
            Expression::Number(address) => {
                let strings = self.strings.get_or_insert_with(|| constant_strings(self.tracepoint.tracing).into());
                Text::Constant(address, strings.clone())
            }
        }
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Option<Expression>) -> Option<Expression> {
        self.nesting += 1;
        let expression = if self.nesting <= MAX_NESTING { parse(self) } else { None };
        self.nesting -= 1;
        expression
    }

    pub fn expression(&mut self) -> Option<Expression> {
        let test = self.binary(0)?;
        if !self.accept("?") {
            return Some(test);
        }
        let (test, yes) = (test.number()?, self.nested(Self::expression)?);
        self.expect(":")?;
        Some(match (yes, self.nested(Self::expression)?) {
            (Expression::Number(yes), Expression::Number(no)) => Expression::Number(Number::choice(test, yes, no)),
            (yes, no) => Expression::Text(Text::Choice(test, [self.text(yes), self.text(no)].into())),
        })
    }

    /// Takes in the operators that bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Option<Expression> {
        let mut left = self.nested(Self::unary)?;
        while let Some(Token::Mark(mark)) = self.rest.first()
            && let Some((operator, strength)) = Operator::named(mark).filter(|&(_, strength)| strength > floor)
        {
            self.next();
            let right = self.nested(|parser| parser.binary(strength))?;
            let number = Number::binary(operator, left.number()?, right.number()?);
            self.operations += usize::from(number.as_constant().is_none());
            left = Some(Expression::Number(number)).filter(|_| self.operations <= MAX_OPERATIONS)?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Expression> {
        if let Some(c_type) = self.cast() {
            return self.nested(Self::unary).map(|operand| self.convert(operand, &c_type));
        }
        let Some(&Token::Mark(mark @ ("-" | "+" | "~" | "!" | "*" | "&"))) = self.rest.first() else {
            return self.indexed();
        };
        self.next();
        let (operand, int) = (self.nested(Self::unary)?, |value| Number::constant(value, Integer::INT));
        Some(Expression::Number(match mark {
            "-" => Number::binary(Operator::Subtract, int(0), operand.number()?),
            "~" => Number::binary(Operator::BitXor, int(u64::MAX), operand.number()?),
            "!" => Number::binary(Operator::Equal, int(0), operand.number()?),
            "*" if matches!(operand, Expression::Memory(_)) => Number::element(operand.memory()?, int(0)),
            "&" => return operand.memory().map(Expression::Memory),
            "+" => operand.number()?,
            _ => return None,
        }))
    }

    /// The words and stars of a type in parentheses, if they come next, and what follows them.
    pub fn type_ahead(&self) -> Option<(String, &'source [Token<'source>])> {
        let inside = self.rest.strip_prefix(&[Token::Mark("(")])?;
        let part = |token: &'source Token<'source>| match *token {
            Token::Word(part) | Token::Mark(part @ "*") => Some(part),
            _ => None,
        };
        let parts: Vec<&str> = inside.iter().map_while(part).collect();
        let is_product = parts.windows(2).any(|pair| pair[0] == "*" && !matches!(pair[1], "*" | "const"));
        let after = inside[parts.len()..].strip_prefix(&[Token::Mark(")")]).filter(|_| !is_product)?;
        Some((parts.join(" "), after))
    }

    fn cast(&mut self) -> Option<String> {
        let (c_type, after) = self.type_ahead()?;
        // With the kernel's type names unknown, `(name) - 1` is taken for a subtraction.
        let has_operand = !matches!(after.first()?, Token::Mark(mark) if !matches!(*mark, "(" | "~" | "!"));
        let is_type = has_operand || c_type.contains(' ') || self.integer(&c_type).is_some();
        is_type.then(|| self.rest = after).map(|()| c_type)
    }

    pub fn integer(&self, c_type: &str) -> Option<Integer> {
        Integer::named(c_type, self.tracepoint.tracing.long_size)
    }

    fn convert(&self, operand: Expression, c_type: &str) -> Expression {
        match (operand, self.integer(c_type)) {
            (Expression::Number(number), Some(integer)) => Expression::Number(number.cast(integer)),
            (Expression::Memory(mut field), _) => {
                field.element =
                    c_type.strip_suffix('*').and_then(|target| self.integer(target)).unwrap_or(field.element);
                Expression::Memory(field)
            }
            (other, _) => other,
        }
    }

    fn indexed(&mut self) -> Option<Expression> {
        let operand = self.primary()?;
        if !self.accept("[") {
            return Some(operand);
        }
        let (Expression::Memory(array), index) = (operand, self.expression()?.number()?) else { return None };
        self.expect("]")?;
        Some(Expression::Number(Number::element(array, index)))
    }

    fn primary(&mut self) -> Option<Expression> {
        if let Some(rest) = self.rest.strip_prefix(&[Token::Mark("("), Token::Word("REC"), Token::Mark(")")]) {
            self.rest = rest;
            return self.member();
        }
        match self.next()? {
            &Token::Number(value, integer) => Some(Expression::Number(Number::constant(value, integer))),
            Token::Literal(text) => Some(Expression::Text(Text::Literal(printable_literal(text)))),
            Token::Mark("(") => self.expression().filter(|_| self.accept(")")),
            Token::Mark(_) => None,
            Token::Word("REC") => self.member(),
            Token::Word("sizeof") => {
                self.size_of().map(|size| Expression::Number(Number::constant(size, Integer::U64)))
            }
            Token::Word(function) if self.accept("(") => self.call(function).filter(|_| self.accept(")")),
            Token::Word(name) => {
                let known = ENUMERATIONS.iter().find_map(|names| names.split(' ').position(|known| known == *name));
                let value = known.or(self.variables_are_zero.then_some(0))?;
                Some(Expression::Number(Number::constant(value as u64, Integer::INT)))
            }
        }
    }

    fn member(&mut self) -> Option<Expression> {
        self.expect("->")?;
        let field = self.field()?;
        Some(if field.is_number() { Expression::Number(Number::field(field)) } else { Expression::Memory(field) })
    }

    fn size_of(&mut self) -> Option<u64> {
        if let Some((c_type, after)) = self.type_ahead() {
            self.rest = after;
            return Some(self.integer(&c_type)?.size.into());
        }
        match self.nested(Self::unary)? {
            Expression::Number(number) => Some(number.integer.size.into()),
            other => Some(other.memory()?.size as u64),
        }
    }
}
