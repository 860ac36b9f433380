//! Rewrites PICT's flags as ours, before clap sees them. Clap then judges their values.

use std::ffi::OsString;

/// Translates flags like `/o:3` and `-C`, if the command is `matrix`. Others pass unchanged.
pub fn translate(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let arguments: Vec<_> = arguments.collect();
    let Some(command) = command(&arguments).filter(|&at| arguments[at] == "matrix") else {
        return arguments;
    };
    let mut translated = arguments[..=command].to_vec();
    for (at, argument) in arguments.iter().enumerate().skip(command + 1) {
        // Our own `-C` has a folder after it, and PICT's has another flag or nothing.
        let has_folder =
            |next: &OsString| flag(next).is_none() && !next.as_encoded_bytes().starts_with(b"-");
        let is_ours = argument == "-C" && arguments.get(at + 1).is_some_and(has_folder);
        let ours = match flag(argument).filter(|_| !is_ours) {
            Some(('o', Some(order))) => format!("--strength={}", whole_part(order)),
            Some(('d', Some(character))) => format!("--value-separator={character}"),
            Some(('a', Some(character))) => format!("--alias-separator={character}"),
            Some(('n', Some(character))) => format!("--negative-prefix={character}"),
            Some(('e', Some(file))) => format!("--seed-rows={file}"),
            Some(('f', Some(format))) if format.eq_ignore_ascii_case("json") => {
                "--format=pict-json".into()
            }
            Some(('f', Some(format))) if format.eq_ignore_ascii_case("text") => {
                "--format=tsv".into()
            }
            Some(('r', None)) => "--random".into(),
            // PICT takes any text for a seed, and what is not a number for 0.
            Some(('r', Some(seed))) if !seed.is_empty() => {
                format!("--random={}", seed.parse().unwrap_or(0_u64))
            }
            Some(('c', None)) => "--case-sensitive".into(),
            Some(('s', None)) => "--stats".into(),
            // Preview and approximate trade coverage for speed; here they get both.
            Some(('p' | 'x', _)) => "--effort=quick".into(),
            Some(('v', None)) => continue,
            _ => {
                translated.push(argument.clone());
                continue;
            }
        };
        translated.push(ours.into());
    }
    translated
}

/// Where the command is. Each of the options that can come before it takes a value.
fn command(arguments: &[OsString]) -> Option<usize> {
    let mut at = 1;
    loop {
        let argument = arguments.get(at)?.to_string_lossy();
        if !argument.starts_with('-') {
            return Some(at);
        }
        let value_follows =
            argument == "-C" || argument.starts_with("--") && !argument.contains('=');
        at += 1 + usize::from(value_follows);
    }
}

/// The letter and the value of `/x`, `/x:value`, `-x` or `-x:value`.
fn flag(argument: &OsString) -> Option<(char, Option<&str>)> {
    let flag = argument.to_str()?.strip_prefix(['/', '-'])?;
    let (letter, value) = flag
        .split_once(':')
        .map_or((flag, None), |(letter, value)| (letter, Some(value)));
    Some((letter.parse::<char>().ok()?.to_ascii_lowercase(), value))
}

fn whole_part(number: &str) -> &str {
    number.split_once('.').map_or(number, |(whole, _)| whole)
}
