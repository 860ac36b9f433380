//! `completions` and `man`, which are made from the definition of the command line.

use std::{fs, path::PathBuf};

use clap::{Args, Command};
use clap_complete::Shell;
use miette::{IntoDiagnostic, Result, WrapErr};

use super::print;

#[derive(Args)]
#[command(after_help = "Examples:
  testcast completions bash > ~/.local/share/bash-completion/completions/testcast
  testcast completions zsh > ~/.zfunc/_testcast        with ~/.zfunc in fpath
  testcast completions fish > ~/.config/fish/completions/testcast.fish
  testcast completions powershell | Out-String | Invoke-Expression")]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

#[derive(Args)]
#[command(after_help = "Examples:
  testcast man | man -l -
  testcast man --out ~/.local/share/man/man1        then `man testcast-run`")]
pub struct Man {
    /// Write a page for each command to this folder instead
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Completions {
    pub(super) fn execute(self, mut definition: Command) -> Result<()> {
        // The generator panics on a closed pipe, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, "testcast", &mut script);
        print(|out| out.write_all(&script))
    }
}

impl Man {
    pub(super) fn execute(self, definition: Command) -> Result<()> {
        let Some(folder) = self.out else {
            let page = clap_mangen::Man::new(definition.disable_help_subcommand(true));
            return print(|out| page.render(out));
        };
        fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(definition, &folder))
            .into_diagnostic()
            .wrap_err_with(|| format!("can't write to {}", folder.display()))
    }
}
