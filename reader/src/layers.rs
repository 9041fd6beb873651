//! The order of the modules, and a test that imports keep to it.

use std::fs;

/// From the bottom up. What a query means comes first.
const CORE: &[&str] = &[
    "types",
    "take",
    "selection",
    "interrupt",
    "expr",
    "filter",
    "projection",
    // What to read, and how it decodes.
    "profile",
    "stream_set",
    "cost",
    "io",
    "file",
    "column",
    "query",
    "stripe",
];

/// These read, or start threads.
const ABOVE: &[&str] = &[
    "trace", "source", "fetch", "catalog", "damage", "lazy", "driver", "coverage",
    // The public face.
    "scan", "table", "blocks", "inspect", "dataset", "loader",
];

/// The code of a module, without its comments and its tests.
fn code_of(module: &str) -> String {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    let patterns = [format!("{root}/{module}.rs"), format!("{root}/{module}/**/*.rs")];
    let files =
        patterns.iter().flat_map(|pattern| glob::glob(pattern).unwrap()).map(Result::unwrap);
    let files =
        files.filter(|path| !path.strip_prefix(root).unwrap().to_string_lossy().contains("tests"));
    let texts = Vec::from_iter(files.map(|path| fs::read_to_string(path).unwrap()));
    assert!(!texts.is_empty(), "there is no module {module}");
    let lines =
        texts.iter().flat_map(|text| text.lines().take_while(|line| *line != "mod tests {"));
    lines.filter(|line| !line.trim_start().starts_with("//")).collect()
}

#[test]
fn each_module_imports_only_from_those_below_it() {
    let layers = [CORE, ABOVE].concat();
    let declared = include_str!("lib.rs")
        .lines()
        .filter(|line| line.trim_start_matches("pub ").starts_with("mod "));
    assert_eq!(declared.count(), layers.len() + 1, "a module has no layer");
    for (level, module) in layers.iter().enumerate() {
        for path in code_of(module).split("crate::").skip(1) {
            let target = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(layers[..=level].contains(&target), "{module} imports crate::{target}");
        }
    }
}

#[test]
fn the_core_names_no_thread_and_no_file() {
    for module in CORE {
        let code = code_of(module);
        for name in ["std::thread", "std::fs", "Runtime", "Executor", "Task", "block_on"] {
            assert!(!code.contains(name), "{module} names {name}");
        }
    }
}
