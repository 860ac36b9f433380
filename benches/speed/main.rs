//! Times every command and the web API, as whole processes, and prints CSV.
//!
//! ```text
//! cargo bench --bench speed                  made-up projects, usual and ten times as large
//! cargo bench --bench speed -- PROJECT...    real ones, which are copied and left as they are
//! ```
//!
//! G is the time that git takes to print the first subject's history with its diffs.

mod clock;
mod history;
mod subject;
mod web;
mod workshop;

use std::{env, path::PathBuf};

use clock::{Report, seconds};
use subject::Subject;

/// As (commits, tests). The last has the history of the second and the suite of the first.
const HISTORIES: [(usize, usize); 3] = [(5_000, 50_000), (50_000, 500_000), (50_000, 50_000)];
const WORKSHOP_FILES: [usize; 2] = [200, 2_000];

fn main() {
    let words = env::args().skip(1).filter(|word| !word.starts_with("--"));
    let folders: Vec<PathBuf> = words.map(Into::into).collect();
    let mut yardstick = None;
    let mut time = |subject: Subject, measure: fn(&Subject, Report)| {
        let log = ["log", "--first-parent", "-m", "-p", "-U0"];
        let g = *yardstick.get_or_insert_with(|| seconds(|| subject.git_quietly(&log)));
        measure(&subject, &mut |what, seconds| {
            println!("{},{what},{seconds:.3},{:.4}", subject.name, seconds / g);
        });
    };
    println!("subject,what,seconds,in_g");
    for folder in &folders {
        time(Subject::copy_of(folder), history::measure);
    }
    if folders.is_empty() {
        for (commits, tests) in HISTORIES {
            time(history::generated(commits, tests), history::measure);
        }
        for files in WORKSHOP_FILES {
            time(workshop::generated(files), workshop::measure);
        }
    }
}
