//! Integer expressions with C's types, whose constant parts are worked out once.

use crate::tracepoint::Field;
use crate::tracepoint::c_type::Integer;
use crate::tracepoint::field::read;

/// An expression, and the type that its value is converted to.
#[derive(Clone, Debug)]
pub(super) struct Number {
    operation: Operation,
    pub integer: Integer,
}

#[derive(Clone, Debug)]
enum Operation {
    Constant(u64),
    Field(Field),
    Length(Field),
    Element(Field, Box<Number>),
    Convert(Box<Number>),
    SwapBytes(Box<Number>),
    /// With the type that both sides are converted to.
    Binary(Operator, Integer, Box<[Number; 2]>),
    Choice(Box<[Number; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    Unequal,
    Less,
    Greater,
    AtMost,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// The operator spelled `mark`, and how tightly it binds.
    pub fn named(mark: &str) -> Option<(Self, u8)> {
        Some(match mark {
            "||" => (Self::Or, 1),
            "&&" => (Self::And, 2),
            "|" => (Self::BitOr, 3),
            "^" => (Self::BitXor, 4),
            "&" => (Self::BitAnd, 5),
            "==" => (Self::Equal, 6),
            "!=" => (Self::Unequal, 6),
            "<" => (Self::Less, 7),
            ">" => (Self::Greater, 7),
            "<=" => (Self::AtMost, 7),
            ">=" => (Self::AtLeast, 7),
            "<<" => (Self::ShiftLeft, 8),
            ">>" => (Self::ShiftRight, 8),
            "+" => (Self::Add, 9),
            "-" => (Self::Subtract, 9),
            "*" => (Self::Multiply, 10),
            "/" => (Self::Divide, 10),
            "%" => (Self::Remainder, 10),
            _ => return None,
        })
    }

    fn apply(self, operands: Integer, left: u64, right: u64) -> Option<u64> {
        // Wide enough for every value of either sign.
        let widen = |value| match operands.convert(value) {
            value if operands.signed => i128::from(value as i64),
            value => i128::from(value),
        };
        let (wide_left, wide_right) = (widen(left), widen(right));
        Some(match self {
            Self::Or => (left != 0 || right != 0).into(),
            Self::And => (left != 0 && right != 0).into(),
            Self::BitOr => left | right,
            Self::BitXor => left ^ right,
            Self::BitAnd => left & right,
            Self::Equal => (wide_left == wide_right).into(),
            Self::Unequal => (wide_left != wide_right).into(),
            Self::Less => (wide_left < wide_right).into(),
            Self::Greater => (wide_left > wide_right).into(),
            Self::AtMost => (wide_left <= wide_right).into(),
            Self::AtLeast => (wide_left >= wide_right).into(),
            Self::ShiftLeft => left.unbounded_shl(right.min(64) as u32),
            Self::ShiftRight => (wide_left >> right.min(64)) as u64,
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => wide_left.checked_div(wide_right)? as u64,
            Self::Remainder => wide_left.checked_rem(wide_right)? as u64,
        })
    }
}

impl Number {
    pub fn constant(value: u64, integer: Integer) -> Self {
        Self { operation: Operation::Constant(integer.convert(value)), integer }
    }

    /// A field that holds one number.
    pub fn field(field: Field) -> Self {
        Self { operation: Operation::Field(field), integer: field.element }
    }

    /// How many bytes a field has.
    pub fn length(field: Field) -> Self {
        Self { operation: Operation::Length(field), integer: Integer { size: 4, signed: false } }
    }

    pub fn element(array: Field, index: Self) -> Self {
        Self { operation: Operation::Element(array, index.into()), integer: array.element }
    }

    pub fn cast(self, integer: Integer) -> Self {
        if self.integer == integer { self } else { Self::folded(Operation::Convert(self.into()), integer) }
    }

    pub fn swap_bytes(self, size: u8) -> Self {
        Self::folded(Operation::SwapBytes(self.into()), Integer { size, signed: false })
    }

    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        use Operator as O;
        let is_shift = matches!(operator, O::ShiftLeft | O::ShiftRight);
        let operands = left.integer.common(if is_shift { left.integer } else { right.integer });
        let is_test = matches!(operator, O::Or | O::And | O::Equal | O::Unequal)
            || matches!(operator, O::Less | O::Greater | O::AtMost | O::AtLeast);
        let operation = Operation::Binary(operator, operands, [left, right].into());
        Self::folded(operation, if is_test { Integer::INT } else { operands })
    }

    pub fn choice(test: Self, yes: Self, no: Self) -> Self {
        let integer = yes.integer.common(no.integer);
        Self::folded(Operation::Choice([test, yes, no].into()), integer)
    }

    /// What has a value with no payload to read is a constant.
    fn folded(operation: Operation, integer: Integer) -> Self {
        let number = Self { operation, integer };
        number.evaluate(None).map_or(number, |value| Self::constant(value, integer))
    }

    pub fn as_constant(&self) -> Option<u64> {
        if let Operation::Constant(value) = self.operation { Some(value) } else { None }
    }

    /// The field that it is, if it is no more than that.
    pub fn as_field(&self) -> Option<Field> {
        if let Operation::Field(field) = self.operation { Some(field) } else { None }
    }

    /// Widened with its sign. `None` if the payload is too short, or for a division by zero.
    #[inline]
    pub fn value(&self, payload: &[u8]) -> Option<u64> {
        match &self.operation {
            Operation::Field(field) => field.integer(payload).map(|value| value as u64),
            _ => self.evaluate(Some(payload)),
        }
    }

    /// `value` without the bits that widening added.
    pub fn own_bits(&self, value: u64) -> u64 {
        Integer { signed: false, ..self.integer }.convert(value)
    }

    fn evaluate(&self, payload: Option<&[u8]>) -> Option<u64> {
        Some(self.integer.convert(match &self.operation {
            Operation::Constant(value) => *value,
            Operation::Field(field) => field.integer(payload?)? as u64,
            Operation::Length(field) => field.bytes(payload?)?.len() as u64,
            Operation::Element(array, index) => {
                let offset = index.evaluate(payload)?.checked_mul(array.element.size.into())?;
                read(array.bytes(payload?)?, offset.try_into().ok()?, array.element, array.endian)?
            }
            Operation::Convert(number) => number.evaluate(payload)?,
            Operation::SwapBytes(number) => number.evaluate(payload)?.swap_bytes() >> (64 - 8 * self.integer.size),
            Operation::Binary(operator, operands, sides) => match (operator, sides[0].evaluate(payload)?) {
                (Operator::And, 0) => 0,
                (Operator::Or, 1..) => 1,
                (_, left) => operator.apply(*operands, left, sides[1].evaluate(payload)?)?,
            },
            Operation::Choice(parts) => {
                parts[if parts[0].evaluate(payload)? != 0 { 1 } else { 2 }].evaluate(payload)?
            }
        }))
    }
}
