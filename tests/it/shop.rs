//! A made-up project with a made-up history, in which each module moves its own test.

use std::{fmt::Write, process::Stdio};

use serde_json::Value;

use crate::support::Repo;

pub const MODULES: usize = 30;

const CONFIG: &str = r"[tests]
pattern = '^cases/(.+)\.in$'
snapshot_pattern = '^cases/(.+)\.out$'
";

/// The test that a module moves. Its name gives nothing away, so only history can tell.
pub fn test_of(module: usize) -> String {
    format!("c{}", module * 7 % MODULES)
}

pub fn source(module: usize, version: usize) -> (String, String) {
    let text = format!("int rate{module}(void)\n{{\n    return {version};\n}}\n");
    (format!("src/m{module}.c"), text)
}

/// A repository of `commits` changes. `moved` picks the test whose expected output each one edits.
pub fn with_history(commits: usize, moved: impl Fn(usize, usize) -> String) -> Repo {
    let mut random = fastrand::Rng::with_seed(1);
    let mut stream = String::new();
    let mut commit = |at: usize, files: Vec<(String, String)>| {
        let time = 1_700_000_000 + at * 60;
        write!(
            stream,
            "commit refs/heads/main\ncommitter test <test@example.org> {time} +0000\ndata 0\n"
        )
        .unwrap();
        for (path, text) in files {
            write!(stream, "M 644 inline {path}\ndata {}\n{text}\n", text.len()).unwrap();
        }
    };
    let case = |test: &str, extension: &str, version: usize| {
        (format!("cases/{test}.{extension}"), format!("{version}\n"))
    };
    let start = (0..MODULES).flat_map(|module| {
        [
            source(module, 0),
            case(&test_of(module), "in", 0),
            case(&test_of(module), "out", 0),
        ]
    });
    commit(
        0,
        start
            .chain([("testcast.toml".into(), CONFIG.into())])
            .collect(),
    );
    for at in 1..=commits {
        let module = random.usize(..MODULES / 3);
        commit(
            at,
            vec![source(module, at), case(&moved(at, module), "out", at)],
        );
    }

    let repo = Repo::new();
    let mut import = std::process::Command::new("git")
        .args(["fast-import", "--quiet"])
        .current_dir(repo.path())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Write::write_all(&mut import.stdin.take().unwrap(), stream.as_bytes()).unwrap();
    assert!(import.wait().unwrap().success());
    repo.git(&["reset", "-q", "--hard"]);
    repo
}

pub fn regular(commits: usize) -> Repo {
    with_history(commits, |_, module| test_of(module))
}

/// The ids of a prediction's selected tests, likeliest first.
pub fn selected(prediction: &Value) -> Vec<&str> {
    let tests = prediction["tests"].as_array().unwrap().iter();
    let selected = tests.filter(|test| test["selected"] == true);
    selected.map(|test| test["id"].as_str().unwrap()).collect()
}
