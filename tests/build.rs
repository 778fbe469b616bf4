//! Joins the Rust blocks of the manual's step-by-step pages into programs, for
//! `tests/it/manual.rs`. The blocks of such a page build on one another, so none is a doctest.

use std::path::Path;
use std::{env, fs, io};

const PAGES: [&str; 2] = ["tutorial", "adding-an-operation"];

fn main() -> io::Result<()> {
    let out_dir = env::var("OUT_DIR").map_err(io::Error::other)?;
    for page in PAGES {
        let path = format!("../docs/{page}.md");
        println!("cargo::rerun-if-changed={path}");

        // The other lines are left blank, so that an error has the page's own line number.
        let mut program = String::new();
        let mut is_rust = false;
        for line in fs::read_to_string(path)?.lines() {
            if line.starts_with("```") {
                is_rust = line == "```rust";
            } else if is_rust {
                program.push_str(line);
            }
            program.push('\n');
        }
        fs::write(Path::new(&out_dir).join(format!("{page}.rs")), program)?;
    }
    Ok(())
}
