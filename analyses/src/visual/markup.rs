//! Puts text, data and our scripts into SVG and HTML.

use std::borrow::Cow;

use serde::Serialize;

/// The text of files in the `web` folder.
macro_rules! web_files {
    ($($name:literal),* $(,)?) => { [$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/visual/web/", $name))),*] };
}
pub(super) use web_files;

/// The modules of a flame graph, whatever it is painted on. Each comes after those that it imports.
const FLAME_MODULES: &[&str] =
    &web_files!["dom.js", "format.js", "tree.js", "frames.js", "search.js", "tooltip.js", "layout.js", "flame.js"];

/// The styles of a flame graph.
pub(super) const FLAME_STYLE: &str = include_str!("web/flame.css");

/// One script made of the flame graph's modules and these.
///
/// The files are ES modules so that tools can check them, but a single file has nowhere to import from. Dropping the
/// imports and exports leaves one scope, so top-level names must differ between modules and an import takes one line.
pub(super) fn script(modules: &[&str]) -> String {
    let lines = FLAME_MODULES.iter().chain(modules).flat_map(|module| module.lines());
    let lines = lines.filter(|line| !line.starts_with("import ")).map(|line| line.trim_start_matches("export "));
    format!("(() => {{\n\"use strict\";\n{}\n}})();", lines.collect::<Vec<_>>().join("\n"))
}

/// XML has no way to hold these at all.
fn is_outside_xml(c: char) -> bool {
    matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// Printable text as the content of an element.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(|c| matches!(c, '<' | '>' | '&') || is_outside_xml(c)) {
        return Cow::Borrowed(text);
    }
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(is_outside_xml, "\u{fffd}").into()
}

/// JSON that holds no markup, so that it can stand in a `script` element of either language.
pub(super) fn inert_json(value: &impl Serialize) -> std::io::Result<String> {
    let unsafe_characters = ['<', '>', '&', '\u{fffe}', '\u{ffff}'];
    let json = serde_json::to_string(value)?;
    Ok(unsafe_characters.iter().fold(json, |json, &c| json.replace(c, &format!("\\u{:04x}", u32::from(c)))))
}
