//! Copies the manual's pages with hidden set-up around each Rust example, so that the pages
//! themselves need none.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let (here, out) = (env::current_dir()?, env::var("OUT_DIR").map_err(io::Error::other)?);
    // A packaged copy has no manual beside it.
    let Ok(docs) = fs::read_dir("../../docs") else { return Ok(()) };
    let mut pages = docs.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // That page needs its own workspace.
    pages
        .retain(|page| page.extension() == Some("md".as_ref()) && !page.ends_with("datafusion.md"));
    pages.push("../../README.md".into());
    println!("cargo::rerun-if-changed=../../docs\ncargo::rerun-if-changed=../../README.md");

    let mut modules = String::new();
    for page in pages {
        let text = fs::read_to_string(&page)?;
        let blocks = text.split("```").skip(1).step_by(2).filter_map(|one| one.split_once('\n'));
        let examples = blocks.filter(|(language, _)| language.starts_with("rust"));
        let test =
            |(language, example)| format!("```{language}\n{}\n```\n", runnable(example, &here));
        let tests: String = examples.map(test).collect();
        let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        modules += &format!("#[doc = {tests:?}]\nmod {} {{}}\n", name.replace('-', "_"));
    }
    fs::write(Path::new(&out).join("pages.rs"), modules)
}

/// An example runs among the sample files, and is given a `batch` of their rows. One that names a
/// bucket is also given the `endpoint`, `key` and `secret` of a store on loopback.
fn runnable(example: &str, here: &Path) -> String {
    let server = here.join("../datasets/server.rs");
    let store = format!(
        "#[path = {server:?}] mod server;
         let (endpoint, key, secret) = (server::Server::start().url, \"test\", \"testsecret\");"
    );
    let store = if example.contains("s3://") { &store } else { "" };
    let call = if example.contains("fn main()") { "main()?;" } else { "" };
    format!(
        "fn main() -> Result<(), Box<dyn std::error::Error>> {{
         let (_folder, batch) = (dally_manual::enter_samples(), dally_manual::batch());
         {store}\n{example}{call} Ok(()) }}"
    )
}
