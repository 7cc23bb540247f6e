//! Makes integers signed and 64 bits wide. Polars's own are often neither, and their arithmetic wraps silently.

use std::sync::LazyLock;

use polars::prelude::{Column, DataFrame, DataType, PolarsResult};
use regex::{Match, Regex};

/// The functions that give an unsigned number of 32 bits.
const COUNTING: [&str; 10] = [
    "count",
    "row_number",
    "rank",
    "dense_rank",
    "array_length",
    "length",
    "char_length",
    "character_length",
    "octet_length",
    "strpos",
];

/// What tracepoints call their pointers, and what is added to addresses: a signed term would make the sum a float.
const POINTERS: [&str; 8] = ["call_site", "caller", "function", "ptr", "addr", "_ip", "length", "file_offset"];

/// A comment, quoted text, a word, or any other character.
pub(super) static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"--.*|(?s:/\*.*?\*/)|'[^']*'|"[^"]*"|`[^`]*`|\w+|\S"#).expect("the pattern is constant")
});

pub(super) fn is_address(column: &str) -> bool {
    column == "ip" || column.ends_with("address")
}

/// `table` with its integers as `i64`, but for addresses and any column that has a value too large for that.
pub(super) fn widen_columns(table: &DataFrame) -> PolarsResult<DataFrame> {
    let widen = |column: &Column| {
        let is_pointer = is_address(column.name()) || POINTERS.iter().any(|name| column.name().ends_with(name));
        let is_number = column.dtype().is_integer() && !is_pointer;
        is_number.then(|| column.strict_cast(&DataType::Int64).ok()).flatten().unwrap_or_else(|| column.clone())
    };
    DataFrame::new(table.height(), table.columns().iter().map(widen).collect())
}

/// `sql` with hexadecimal numbers in decimal. Polars takes them for bytes, and reads no number of 2⁶³ or more.
pub(super) fn spell_out_literals(sql: &str) -> String {
    let tokens = tokens(sql);
    let number = |at: usize| {
        let (token, word) = (&tokens[at], tokens[at].as_str().to_ascii_lowercase());
        let is_whole = !sql[..token.start()].ends_with('.') && !sql[token.end()..].starts_with('.');
        let number = word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
        number.ok().filter(|_| is_whole)
    };
    let is_large = |at: usize| number(at).is_some_and(|number| number > i64::MAX as u64);
    let mut is_unsigned: Vec<bool> = (0..tokens.len()).map(is_large).collect();
    // The numbers of one list must all be written alike.
    for at in (0..tokens.len()).filter(|&at| is_word(&tokens, at, "in") && !is_word(&tokens, at + 2, "select")) {
        let list = &mut is_unsigned[at..closing(&tokens, at + 1).unwrap_or(at)];
        let has_large = list.contains(&true);
        list.fill(has_large);
    }
    let mut spelled = sql.to_owned();
    for (at, number) in (0..tokens.len()).rev().filter_map(|at| Some((at, number(at)?))) {
        if is_unsigned[at] {
            spelled.replace_range(tokens[at].range(), &format!("CAST('{number}' AS UBIGINT)"));
        } else if tokens[at].as_str().contains(['x', 'X']) {
            spelled.replace_range(tokens[at].range(), &number.to_string());
        }
    }
    spelled
}

/// All but the comments.
fn tokens(sql: &str) -> Vec<Match<'_>> {
    let is_code = |token: &Match<'_>| !token.as_str().starts_with("--") && !token.as_str().starts_with("/*");
    TOKEN.find_iter(sql).filter(is_code).collect()
}

/// `sql` with a cast to BIGINT after each call that counts.
pub(super) fn widen_counts(sql: &str) -> String {
    let tokens = tokens(sql);
    let counting = (0..tokens.len()).filter(|&at| COUNTING.iter().any(|name| is_word(&tokens, at, name)));
    let mut ends: Vec<usize> = counting.filter_map(|at| end_of_call(&tokens, at)).collect();
    ends.sort_unstable();
    let mut widened = sql.to_owned();
    ends.iter().rev().for_each(|&end| widened.insert_str(end, "::BIGINT "));
    widened
}

fn is_word(tokens: &[Match<'_>], at: usize, word: &str) -> bool {
    tokens.get(at).is_some_and(|token| token.as_str().eq_ignore_ascii_case(word))
}

/// The offset in the text after the call whose name is token `at`, with its FILTER and OVER.
fn end_of_call(tokens: &[Match<'_>], at: usize) -> Option<usize> {
    let mut last = closing(tokens, at + 1)?;
    if is_word(tokens, last + 1, "filter") {
        last = closing(tokens, last + 2).unwrap_or(last);
    }
    if is_word(tokens, last + 1, "over") {
        last = closing(tokens, last + 2).unwrap_or(last + 2);
    }
    // In `WITH rank(a, b) AS (...)` the name is a table's.
    let is_table = is_word(tokens, last + 1, "as") && is_word(tokens, last + 2, "(");
    tokens.get(last).filter(|_| !is_table).map(Match::end)
}

/// The bracket that closes the one at `at`, if there is one there.
fn closing(tokens: &[Match<'_>], at: usize) -> Option<usize> {
    let mut depth = 0;
    (at..tokens.len()).take_while(|_| is_word(tokens, at, "(")).find(|&index| {
        depth += i32::from(is_word(tokens, index, "(")) - i32::from(is_word(tokens, index, ")"));
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use polars::prelude::{Column, DataFrame, DataType};

    #[test]
    fn sizes_become_signed_and_pointers_keep_their_values() {
        let columns = [("bytes_req", 64), ("ptr", 64), ("work", u64::MAX)];
        let table = DataFrame::new(1, columns.map(|(name, value)| Column::new(name.into(), [value])).into()).unwrap();
        assert_eq!(
            super::widen_columns(&table).unwrap().dtypes(),
            [DataType::Int64, DataType::UInt64, DataType::UInt64]
        );
    }
}
