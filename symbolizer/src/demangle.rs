//! C++ and Rust names as people write them.

use symbolic_common::{Language, Name, NameMangling};
use symbolic_demangle::{Demangle, DemangleOptions};

const MAX_ATTEMPTS: usize = 64;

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
    // It leaves the qualifier on a lambda, and a comma before an empty pack of template arguments.
    let plain = plain.strip_suffix(" const").unwrap_or(&plain).replace(", >", ">");
    let part = if copy_marks.contains(".cold") { " [clone .cold]" } else { "" };
    Some(format!("{kind}{plain}{part}"))
}
