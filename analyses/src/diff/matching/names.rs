//! Removes from names what differs between builds and runs of the same code.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Patterns, and what takes their place. They are applied in order.
const FUNCTION_RULES: [(&str, &str); 11] = [
    // The marks of the FlameGraph scripts for kernel, JIT, inlined and waker frames.
    (r"_\[[kjiw]\]$", ""),
    // The copies and pieces that compilers make of a function, as symbol tables and demanglers spell them.
    (
        r"(?-u)(\.(isra|constprop|part|cold|lto_priv|llvm|localalias|__uniq|__part|specialized|clone|abi0)(\.\d+)*)+$",
        "",
    ),
    (r"(?-u)( \[clone \.[\w.]+\]| \(\.[\w.]+\))+$", ""),
    // Rust's hashes, in the legacy and the v0 form.
    (r"::h[0-9a-f]{16}$|\[[0-9a-f]{12,16}\](::)", "$1"),
    (r"(?-u)@@?[A-Z][\w.]*$", ""),
    // The tiers of WebAssembly in V8.
    (r"(-[0-9]+)?-(liftoff|turbofan)$", ""),
    // The folders of Python's scripts, which differ between checkouts.
    (r"^(py::[^:]*:).*/", "$1"),
    // .NET's tiers.
    (r"(?-u)\[(\w*Tier[01]\w*|\w*Jitted|Optimized|Instrumented\w*|PreJIT|ReadyToRun)\]$", ""),
    // Generated code with no name, which folded stacks call after its process.
    (r"^\[JIT\] tid [0-9]+$|^\[jitted-.*\]$", "[JIT]"),
    // The JVM's lambda classes.
    (r"\$\$Lambda(\$[0-9]+)?[./](0x)?[0-9a-f]+", "$$$$Lambda"),
    (r"^bpf_prog_[0-9a-f]{16}_", "bpf_prog_"),
];

/// The name that all builds and tiers of a function share.
fn function(name: &str) -> Cow<'_, str> {
    static RULES: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| FUNCTION_RULES.map(|(pattern, with)| (compile(pattern), with)).into());
    // Most names have none of these, and the patterns take a while to compile.
    if !name.contains(['.', '[', ':', '@', '$', '-']) && !name.starts_with("bpf_prog_") {
        return Cow::Borrowed(name);
    }
    let shortened = RULES.iter().fold(Cow::Borrowed(name), |name, (pattern, with)| {
        // A test is much quicker than a replacement that finds nothing.
        match pattern.is_match(&name).then(|| pattern.replace_all(&name, *with)) {
            Some(Cow::Owned(shorter)) if !shorter.is_empty() => Cow::Owned(shorter),
            _ => name,
        }
    });
    javascript(&shortened).map_or(shortened, Cow::Owned)
}

/// One of V8's names, such as `JS:*parse /srv/app.js:10:15`, without its tier and its script's folder. A function that
/// has a name also loses its position, which any edit above it moves. Patterns take long over so many names.
fn javascript(name: &str) -> Option<String> {
    let (kind, rest) = name.split_once(':').filter(|(_, rest)| !rest.starts_with(':'))?;
    ["JS", "LazyCompile", "Function", "InterpretedFunction", "Script", "Eval"].contains(&kind).then_some(())?;
    let rest = rest.strip_prefix(['*', '~', '^', '+']).unwrap_or(rest);
    let mut rest = rest.strip_prefix('\'').unwrap_or(rest);
    if rest.find(' ').is_some_and(|space| space > 0) {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        for _line_and_column in 0..2 {
            rest = rest.rsplit_once(':').filter(|&(_, last)| is_number(last)).map_or(rest, |(start, _)| start);
        }
    }
    let without_folder = |(start, file): (&str, &str)| Some(format!("JS:{} {file}", start.rsplit_once(' ')?.0));
    rest.rsplit_once('/').and_then(without_folder).or_else(|| Some(format!("JS:{rest}")))
}

/// The same, from the name as folded stacks spell it if any run is `folded`.
pub fn matched(name: &str, folded: bool) -> String {
    if folded { function(&crate::folded::word(name)).into_owned() } else { function(name).into_owned() }
}

/// A binary's name without its version or hash: `libssl.so` for `libssl.so.3`, `app` for `app-1.2.0`.
pub fn binary(name: &str) -> Cow<'_, str> {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| compile(r"-[0-9a-f]{8,}|[-_.]?v?[0-9]+(\.[0-9]+)*| \(deleted\)$"));
    VERSION.replace_all(name, "")
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are constant")
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_tiers_and_hashes_share_a_name() {
        for (name, shared) in [
            ("parse.isra.0", "parse"),
            ("parse.constprop.1.isra.0.cold", "parse"),
            ("parse.llvm.1234567890", "parse"),
            ("ns::parse [clone .part.0] [clone .cold]", "ns::parse"),
            ("app::parse::h0123456789abcdef", "app::parse"),
            ("<app[1a2b3c4d5e6f7a8b]::Parser>::run", "<app::Parser>::run"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("schedule_[k]", "schedule"),
            ("JS:*parse /srv/app.js:10:15", "JS:parse app.js"),
            ("LazyCompile:~parse /srv/app.js:12", "JS:parse app.js"),
            ("JS:^ /srv/app.js:10:15", "JS: app.js:10:15"),
            ("py::parse:/srv/app.py", "py::parse:app.py"),
            ("void [App] Program::Run()[OptimizedTier1]", "void [App] Program::Run()"),
            ("void [App] Program::Run()[QuickJitted]", "void [App] Program::Run()"),
            ("App$$Lambda$14/0x0000000800c03000.run", "App$$Lambda.run"),
            ("bpf_prog_0123456789abcdef_filter", "bpf_prog_filter"),
        ] {
            assert_eq!(super::function(name), shared);
        }
    }

    #[test]
    fn different_functions_keep_their_names() {
        for name in
            ["memcpy@plt", "main.func1", "runtime.partition", "cold", ".cold", "operator[]", "sha256", "Script::run"]
        {
            assert_eq!(super::function(name), name);
        }
    }

    #[test]
    fn versions_of_a_binary_share_a_name() {
        for [old, new] in [
            ["libssl.so.1.1", "libssl.so.3"],
            ["python3.11", "python3.12"],
            ["app-v1", "app-v2"],
            ["bench-0123456789abcdef", "bench-fedcba9876543210"],
        ] {
            assert_eq!(super::binary(old), super::binary(new));
        }
    }
}
