//! C++ and Rust names as people write them.

use symbolic_common::{Language, Name, NameMangling};
use symbolic_demangle::{Demangle, DemangleOptions};

/// The readable form of `name`, without parameters. `None` if it has no mangling prefix or does not decode.
///
/// What follows the mangled part is kept: a symbol version, `@plt`, or a compiler's mark on a copy such as `.cold`.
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
    let decode =
        |name: &str, language| Name::new(name, NameMangling::Mangled, language).demangle(DemangleOptions::name_only());
    let cpp = || {
        let (name, copy) = name.split_at(name.find('.').unwrap_or(name.len()));
        let plain = decode(name, Language::Cpp)?;
        Some(if copy.is_empty() { plain } else { format!("{plain} [clone {copy}]") })
    };
    Some(decode(name, Language::Rust).or_else(cpp)? + version)
}
