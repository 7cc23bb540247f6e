//! C++ and Rust names as people write them.

use symbolic_common::{Language, Name, NameMangling};
use symbolic_demangle::{Demangle, DemangleOptions};

/// The readable form of `name`, without parameters. `None` if it has no mangling prefix or does not decode.
pub fn demangle(name: &str) -> Option<String> {
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return None;
    }
    Name::new(name, NameMangling::Mangled, Language::Unknown).demangle(DemangleOptions::name_only())
}
