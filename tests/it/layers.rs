//! Imports run one way, in the order that the architecture's table gives.

use std::{fs, path::Path};

use regex::Regex;
use walkdir::WalkDir;

use crate::support;

#[test]
fn a_folder_imports_only_those_before_it() {
    let manual = fs::read_to_string(support::own("docs/architecture.md")).unwrap();
    let first_cells = manual
        .lines()
        .filter(|line| line.starts_with("| `"))
        .filter_map(|line| line.split('|').nth(1));
    let order: Vec<&str> = first_cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect();

    // rustfmt puts each folder of a long `use crate::{…}` at the start of a line.
    let import = Regex::new(r"(?ms)crate::(\w+)|^use crate::\{(.*?)\};").unwrap();
    let folder = Regex::new(r"(?m)(?:\A|^    |, )(\w+)::").unwrap();
    let source = support::own("src");
    let files = WalkDir::new(&source)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")) {
        let own = Path::new(file.strip_prefix(&source).unwrap().iter().next().unwrap());
        let own = own.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&own) {
            continue;
        }
        let later = &order[order.iter().position(|name| *name == own).expect(own) + 1..];
        for found in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
            let listed = found
                .get(2)
                .into_iter()
                .flat_map(|list| folder.captures_iter(list.as_str()));
            for name in found
                .get(1)
                .into_iter()
                .chain(listed.filter_map(|name| name.get(1)))
            {
                assert!(
                    !later.contains(&name.as_str()),
                    "{} imports {}",
                    file.display(),
                    name.as_str()
                );
            }
        }
    }
}
