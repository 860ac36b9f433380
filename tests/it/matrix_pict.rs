//! PICT's own test suite, whose lists say which command lines succeed.

use std::fs;

use itertools::Itertools;

use crate::support::{shared, testcast};

/// PICT skips a constraint on an unknown parameter. Here it is an error.
const UNKNOWN_PARAMETER: &[&str] = &[
    "cons037.txt",
    "cons038.txt",
    "cons070.txt -c",
    "cons072.txt /C",
    "cons103.txt -C",
    "cons104.txt /c",
    "cons105.txt /C",
    "cons109.txt -c",
    "cons110.txt /c",
    "modl019.txt -c",
];

#[test]
fn picts_command_lines_succeed_and_fail_as_it_expects() {
    let Some(suite) = shared("matrix/pict-suite") else {
        return;
    };
    let scratch = tempfile::tempdir().unwrap();
    let rows = scratch.path().join("rows.tsv");
    let mut surprises = Vec::new();
    for list in glob::glob(suite.join("*/commands.list").to_str().unwrap()).unwrap() {
        let list = list.unwrap();
        let text = fs::read_to_string(&list).unwrap().replace("%curdir%", "");
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let cases = lines.filter_map(|line| line.split_once("->"));
        for (line, expected) in cases.unique_by(|(line, _)| line.trim()) {
            let run = |arguments: &[&str]| {
                let mut command = testcast();
                command
                    .current_dir(list.parent().unwrap())
                    .arg("matrix")
                    .args(arguments);
                command.output().unwrap()
            };
            let words = shlex::split(line).unwrap();
            let words = words.iter().map(String::as_str).collect_vec();
            let has = |letter| {
                words[1..]
                    .iter()
                    .any(|word| word[1..].to_lowercase().starts_with(letter))
            };
            let effort: &[_] = if has('p') { &[] } else { &["--effort=quick"] };
            let mut output = run(&[&words, effort].concat());

            // Names with tabs can't be read back, and the suite marks such models.
            if output.status.success() && expected.trim() == "SUCCESS" && !has('r') {
                fs::write(&rows, &output.stdout).unwrap();
                output = run(&[&["check", words[0], rows.to_str().unwrap()], &words[1..]].concat());
            }
            let code = match expected.split_whitespace().next().unwrap() {
                "SUCCESS" if UNKNOWN_PARAMETER.contains(&line.trim()) => 1,
                "SUCCESS" => 0,
                "BAD_OPTION" => 2,
                _ => 1,
            };
            if output.status.code() != Some(code) {
                surprises.push(format!(
                    "{line} -> {expected}: {}",
                    String::from_utf8_lossy(&output.stderr)
                ));
            }
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
