//! The user's command, split where the runner's own arguments begin.

use std::{fs, path::Path};

use super::Runner;

/// Programs that start another one, named among their arguments.
const LAUNCHERS: &[&str] = &[
    "bun",
    "bundle",
    "bunx",
    "conda",
    "coverage",
    "env",
    "hatch",
    "mamba",
    "micromamba",
    "nice",
    "node",
    "npm",
    "npx",
    "pdm",
    "pipenv",
    "pixi",
    "pnpm",
    "poetry",
    "py",
    "pypy",
    "python",
    "ruby",
    "rye",
    "time",
    "timeout",
    "uv",
    "uvx",
    "xvfb-run",
    "yarn",
];

/// Their options whose value may be a runner's name, as in `uv run --with pytest pytest`.
const NAMING_OPTIONS: &[&str] = &[
    "--with",
    "--from",
    "--extra",
    "--group",
    "--package",
    "--name",
    "-e",
    "-n",
    "-w",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// The words that start the runner.
    pub(super) head: Vec<String>,
    /// Arguments that the runner gets from a script in `package.json`.
    implied: Vec<String>,
    pub(super) args: Vec<String>,
}

impl Command {
    /// The words taken apart, if they start this runner.
    pub(super) fn of(runner: &dyn Runner, words: &[String], folder: &Path) -> Option<Self> {
        Self::through_script(runner, words, folder).or_else(|| {
            let length = head_length(runner, words)?;
            Some(Self::split(words, length))
        })
    }

    /// Words of which only the first is understood.
    pub fn opaque(words: &[String]) -> Self {
        Self::split(words, words.len().min(1))
    }

    fn split(words: &[String], length: usize) -> Self {
        Self {
            head: words[..length].to_vec(),
            implied: Vec::new(),
            args: words[length..].to_vec(),
        }
    }

    /// `npm test` and its like, where the script does nothing but start the runner.
    fn through_script(runner: &dyn Runner, words: &[String], folder: &Path) -> Option<Self> {
        let manager = program_name(words.first()?);
        let at = if words.get(1)? == "run" { 2 } else { 1 };
        if !["npm", "pnpm", "yarn"].contains(&manager) {
            return None;
        }
        let manifest = fs::read(folder.join("package.json")).ok()?;
        let manifest = encoding_rs::UTF_8.decode(&manifest).0;
        let manifest: serde_json::Value = serde_json::from_str(&manifest).ok()?;
        let script = manifest["scripts"][words.get(at)?].as_str()?;
        if script.contains(['&', '|', ';', '>', '\n']) {
            return None;
        }
        let mut script = shlex::split(script)?;
        let program = script
            .iter()
            .position(|word| !word.contains('=') && word != "cross-env")?;
        let length = program + head_length(runner, &script[program..])?;

        let mut command = Self::split(words, at + 1);
        command.implied = script.split_off(length);
        if manager == "npm" {
            // npm keeps for itself whatever comes before the dashes.
            let own = command.options().len();
            command.head.extend(command.args.drain(..own));
            command.head.push("--".to_owned());
            command.args.drain(..command.args.len().min(1));
        }
        Some(command)
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &String> {
        self.head.iter().chain(&self.args)
    }

    /// The arguments before `--`.
    pub(super) fn options(&self) -> &[String] {
        let end = self.args.iter().position(|arg| arg == "--");
        &self.args[..end.unwrap_or(self.args.len())]
    }

    pub fn has(&self, options: &[&str]) -> bool {
        let mut args = self.implied.iter().chain(&self.args);
        args.any(|arg| options.contains(&arg.as_str()) || attached(arg, options).is_some())
    }

    /// The first of these options that the command has.
    pub(super) fn first_of(&self, options: &[&'static str]) -> Option<&'static str> {
        options.iter().copied().find(|option| self.has(&[option]))
    }

    /// The last value given to one of these options.
    pub(super) fn value(&self, options: &[&str]) -> Option<&str> {
        let mut args = self.implied.iter().chain(&self.args).map(String::as_str);
        let mut value = None;
        while let Some(arg) = args.next() {
            value = match options.contains(&arg) {
                true => args.next(),
                false => attached(arg, options).or(value),
            };
        }
        value
    }

    /// The command with more options, put before any `--`.
    pub(super) fn with(&self, options: impl IntoIterator<Item: ToString>) -> Self {
        let (mut command, end) = (self.clone(), self.options().len());
        let options = options.into_iter().map(|option| option.to_string());
        command.args.splice(end..end, options);
        command
    }

    /// The command with more arguments after `--`.
    pub(super) fn passing(&self, args: impl IntoIterator<Item: ToString>) -> Self {
        let mut command = self.clone();
        if self.options().len() == self.args.len() {
            command.args.push("--".to_owned());
        }
        command
            .args
            .extend(args.into_iter().map(|arg| arg.to_string()));
        command
    }

    /// The command less these switches, and less these options with their values.
    pub(super) fn without(&self, switches: &[&str], options: &[&str]) -> Self {
        let mut command = self.clone();
        let mut is_value = false;
        command.args.retain(|arg| {
            let was_value = std::mem::replace(&mut is_value, options.contains(&arg.as_str()));
            let is_named = switches.contains(&arg.as_str()) || attached(arg, options).is_some();
            !(was_value || is_value || is_named)
        });
        command
    }
}

/// The value in `--option=value` or `-ovalue`.
fn attached<'a>(arg: &'a str, options: &[&str]) -> Option<&'a str> {
    options.iter().find_map(|option| {
        let rest = arg.strip_prefix(option)?;
        let is_short = option.len() == 2 && !rest.is_empty();
        rest.strip_prefix('=').or(is_short.then_some(rest))
    })
}

fn head_length(runner: &dyn Runner, words: &[String]) -> Option<usize> {
    let started_at = |at: usize| {
        let rest = words[at + 1..].iter().map(String::as_str);
        let words = Vec::from_iter(std::iter::once(program_name(&words[at])).chain(rest));
        Some(at + runner.started_by(&words)?)
    };
    if !LAUNCHERS.contains(&program_name(words.first()?)) {
        return started_at(0);
    }
    // After `python script.py`, the words are the script's.
    let is_script = |word: &String| word.ends_with(".py") || word.ends_with(".sh");
    (1..words.len())
        .take_while(|&at| !is_script(&words[at - 1]))
        .filter(|&at| !NAMING_OPTIONS.contains(&words[at - 1].as_str()))
        .find_map(started_at)
}

/// A program's name less its folder, extension and version: `.venv/bin/python3.12` is `python`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let mut extensions = [".exe", ".cmd", ".bat", ".js", ".mjs"].into_iter();
    let name = extensions
        .find_map(|end| name.strip_suffix(end))
        .unwrap_or(name);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recognised(line: &str, folder: &Path) -> Option<(&'static str, Command)> {
        let (runner, command) = crate::runner::recognise(&shlex::split(line)?, folder)?;
        Some((runner.name(), command))
    }

    #[test]
    fn a_runner_is_found_behind_its_launchers() {
        for (line, runner) in [
            ("pytest -x", "pytest"),
            (".venv/bin/python3.12 -W error -m pytest -x", "pytest"),
            ("uv run --with pytest pytest -x", "pytest"),
            ("env A=1 coverage run -m pytest -x", "pytest"),
            ("cargo +nightly test -x", "cargo-test"),
            ("cargo nextest run -x", "nextest"),
        ] {
            let (name, command) = recognised(line, Path::new("")).expect(line);
            assert_eq!(
                (name, command.args),
                (runner, vec!["-x".to_owned()]),
                "{line}"
            );
        }
    }

    #[test]
    fn a_mere_mention_of_a_runner_is_not_taken_for_it() {
        for line in [
            "echo pytest",
            "python ci.py pytest",
            "cargo build",
            "make test",
            "",
        ] {
            assert!(recognised(line, Path::new("")).is_none(), "{line}");
        }
    }

    #[test]
    fn options_are_read_and_added_on_the_right_side_of_the_dashes() {
        let (_, command) = recognised("cargo test -pa --jobs 2 -- x", Path::new("")).unwrap();
        assert_eq!(command.value(&["-p"]), Some("a"));
        let changed = command
            .without(&[], &["--jobs"])
            .with(["--lib"])
            .passing(["y"]);
        assert_eq!(changed.args, ["-pa", "--lib", "--", "x", "y"]);
    }
}
