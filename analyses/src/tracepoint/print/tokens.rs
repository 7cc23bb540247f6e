//! Splits a `print fmt` into the tokens of C.

use crate::tracepoint::c_type::Integer;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'text> {
    Word(&'text str),
    Number(u64, Integer),
    /// With its escapes resolved, and joined with the literals next to it.
    Literal(String),
    Mark(&'text str),
}

const PAIRS: [&str; 9] = ["->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];

/// `None` if a literal is malformed.
pub(super) fn split(text: &str, long_size: u8) -> Option<Vec<Token<'_>>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let word = rest.len() - rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').len();
        let (token, length) = match first {
            '"' => quoted(rest, '"').map(|(text, length)| (Token::Literal(text), length))?,
            '\'' => {
                let (text, length) = quoted(rest, '\'')?;
                (Token::Number(text.chars().next()?.into(), Integer::INT), length)
            }
            '0'..='9' => (number(&rest[..word], long_size)?, word),
            _ if word > 0 => (Token::Word(&rest[..word]), word),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Token::Mark(&rest[..2]), 2),
            _ => (Token::Mark(&rest[..first.len_utf8()]), first.len_utf8()),
        };
        match (tokens.last_mut(), token) {
            (Some(Token::Literal(before)), Token::Literal(more)) => before.push_str(&more),
            (_, token) => tokens.push(token),
        }
        rest = rest[length..].trim_start();
    }
    Some(tokens)
}

/// The text between the quotes that `source` starts with, and the length of the whole.
fn quoted(source: &str, quote: char) -> Option<(String, usize)> {
    let (mut text, mut characters) = (String::new(), source.char_indices().skip(1));
    loop {
        text.push(match characters.next()? {
            (position, c) if c == quote => return Some((text, position + 1)),
            (_, '\\') => match characters.next()?.1 {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                '0' => '\0',
                other => other,
            },
            (_, c) => c,
        });
    }
}

fn number(word: &str, long_size: u8) -> Option<Token<'static>> {
    let word = word.to_ascii_lowercase();
    let digits = word.trim_end_matches(['u', 'l']);
    let (suffix, value) = (&word[digits.len()..], crate::tracepoint::c_type::parse_number(digits)?);
    let is_signed = !suffix.contains('u');
    let smallest = [4, long_size, 8][suffix.matches('l').count().min(2)];
    // A constant takes the first type that holds it. Only those in hex or octal may turn unsigned on the way.
    let types = [(4, true), (4, false), (8, true)].map(|(size, signed)| Integer { size, signed });
    let is_allowed = |candidate: &Integer| match candidate.signed {
        true => is_signed && value as i64 >= 0,
        false => !is_signed || digits.starts_with('0'),
    };
    let fits = |candidate: &Integer| candidate.size >= smallest && candidate.convert(value) == value;
    Some(Token::Number(value, types.into_iter().filter(is_allowed).find(fits).unwrap_or(Integer::U64)))
}
