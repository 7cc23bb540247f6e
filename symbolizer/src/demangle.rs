//! C++ and Rust names as people write them.

use symbolic_common::{Language, Name, NameMangling};
use symbolic_demangle::{Demangle, DemangleOptions};

const MAX_ATTEMPTS: usize = 64;

/// What the demangler writes, and what perf does. The first is left before an empty pack of template arguments.
const SPELLINGS: [(&str, &str); 5] = [
    (", >", ">"),
    ("std::basic_istream<char, std::char_traits<char> >", "std::istream"),
    ("std::basic_iostream<char, std::char_traits<char> >", "std::iostream"),
    ("std::istream >", "std::istream>"),
    ("std::iostream >", "std::iostream>"),
];

/// The demangler casts a number to these types, where perf gives it a suffix.
const SUFFIXES: [(&str, &str); 5] =
    [("unsigned int", "u"), ("long", "l"), ("unsigned long", "ul"), ("long long", "ll"), ("unsigned long long", "ull")];

/// The readable form of `name`, without parameters. `None` if it has no mangling prefix or does not decode.
///
/// What follows the mangled part is kept: a symbol version, `@plt`, or the mark on a function's `.cold` part.
///
/// ```
/// assert_eq!(perfdig_symbolizer::demangle("_ZN3geo4areaEi@plt").as_deref(), Some("geo::area@plt"));
/// ```
pub fn demangle(name: &str) -> Option<String> {
    // Android's dynamic linker puts a prefix on all its symbols.
    if let Some(name) = name.strip_prefix("__dl_").filter(|name| name.starts_with("_Z")) {
        return Some(format!("[linker]{}", demangle(name)?));
    }
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return None;
    }
    let (name, version) = name.split_at(name.find('@').unwrap_or(name.len()));
    Some(decode(name, Language::Rust).or_else(|| cpp(name))? + version)
}

fn decode(name: &str, language: Language) -> Option<String> {
    Name::new(name, NameMangling::Mangled, language).demangle(DemangleOptions::name_only())
}

/// Spells a name as perf does, where the demangler would not.
fn cpp(name: &str) -> Option<String> {
    let (name, copy_marks) = name.split_at(name.find('.').unwrap_or(name.len()));
    // A thunk's name is one or two offsets, each ended by `_`, and then its target's.
    let (kind, target) = match name.split_at_checked(4) {
        Some(("_ZTh", rest)) => ("non-virtual thunk to ", rest.split_once('_')?.1),
        Some(("_ZTv", rest)) => ("virtual thunk to ", rest.splitn(3, '_').nth(2)?),
        _ => ("", name.strip_prefix("_Z")?),
    };
    let whole = format!("_Z{target}");
    // The types that follow a name can be too much for it. A nested or template name ends at some `E` before them.
    let shortened = whole.match_indices('E').take(MAX_ATTEMPTS).map(|(at, _)| &whole[..=at]);
    let plain = [&*whole].into_iter().chain(shortened).find_map(|name| decode(name, Language::Cpp))?;
    let mut plain = with_suffixed_numbers(without_qualifiers(&plain));
    for (own, perfs) in SPELLINGS {
        if plain.contains(own) {
            plain = plain.replace(own, perfs);
        }
    }
    let plain = standard_constructor(&plain).unwrap_or(plain);
    let part = if copy_marks.contains(".cold") { " [clone .cold]" } else { "" };
    Some(format!("{kind}{plain}{part}"))
}

/// The demangler leaves out a method's parameters, but not always the qualifiers after them.
fn without_qualifiers(name: &str) -> &str {
    [" &&", " &", " const"].into_iter().fold(name, |name, qualifier| name.strip_suffix(qualifier).unwrap_or(name))
}

/// Turns `array<int, (unsigned long)4>` into `array<int, 4ul>`.
fn with_suffixed_numbers(name: &str) -> String {
    let mut parts = name.split('(');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let number = part.split_once(')').and_then(|(cast, rest)| {
            let (_, suffix) = SUFFIXES.into_iter().find(|&(known, _)| known == cast)?;
            let length = rest.find(|c: char| !c.is_ascii_digit() && c != '-').filter(|&length| length > 0)?;
            Some([&rest[..length], suffix, &rest[length..]])
        });
        out.extend(number.unwrap_or(["(", part, ""]));
    }
    out
}

/// Four standard classes go by their short names, except in their own constructors and destructors.
fn standard_constructor(name: &str) -> Option<String> {
    let (class, method) = name.strip_prefix("std::")?.split_once("::")?;
    let last_argument = match class {
        "string" => ", std::allocator<char>",
        "istream" | "ostream" | "iostream" => "",
        _ => return None,
    };
    let (tilde, method) = method.split_at(method.starts_with('~').into());
    let rest = method.trim_start_matches("basic_").strip_prefix(class)?;
    Some(format!("std::basic_{class}<char, std::char_traits<char>{last_argument} >::{tilde}basic_{class}{rest}"))
}
