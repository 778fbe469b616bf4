//! `popsim completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::console;

/// Prints a script that completes popsim's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  popsim completions bash > ~/.local/share/bash-completion/completions/popsim")]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::grammar(), "popsim", &mut script);
    console::print(|out| out.write_all(&script))
}
