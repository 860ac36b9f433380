//! Times every command and the web API, as whole processes, and prints CSV.
//!
//! ```text
//! cargo bench --bench speed                  generated histories, small and ten times the usual
//! cargo bench --bench speed -- PROJECT...    real ones, which are copied and left as they are
//! ```
//!
//! G is the time that git takes to print the first subject's history with its diffs.

mod subject;

use std::{
    env,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Stdio,
    time::Instant,
};

use subject::Subject;

/// Quick commands are timed this often, and the median is kept.
const REPEATS: usize = 7;

const MATRIX: &str = "os: linux, mac, windows\ndb: pg, mysql, sqlite, none\ntls: on, off\npython: 3.11, 3.12, 3.13\n";

fn main() {
    let folders: Vec<PathBuf> = env::args()
        .skip(1)
        .filter(|word| !word.starts_with("--"))
        .map(Into::into)
        .collect();
    let sizes = [(5_000, 50_000), (50_000, 500_000)]
        .into_iter()
        .filter(|_| folders.is_empty());
    let generated = sizes.map(|(commits, tests)| Subject::generated(commits, tests));
    let mut yardstick = None;
    println!("subject,what,seconds,in_g");
    for subject in generated.chain(folders.iter().map(|folder| Subject::copy_of(folder))) {
        let log = ["log", "--first-parent", "-m", "-p", "-U0"];
        let g = *yardstick.get_or_insert_with(|| seconds(|| subject.git_quietly(&log)));
        measure(&subject, &mut |what, seconds| {
            println!("{},{what},{seconds:.3},{:.4}", subject.name, seconds / g)
        });
    }
}

fn measure(subject: &Subject, report: &mut dyn FnMut(&str, f64)) {
    let once = |words: &str| seconds(|| subject.testcast(words));
    let often = |words: &str| median(|_| once(words));

    report(
        "first predict",
        once("--store .git/empty predict --rev HEAD"),
    );
    subject.git_quietly(&["update-ref", "HEAD", &format!("HEAD~{REPEATS}")]);
    report("first sync", once("sync"));
    let next_commit = |left: usize| {
        subject.git_quietly(&["update-ref", "HEAD", &format!("{}~{left}", subject.head)]);
        once("sync")
    };
    report(
        "sync of one commit",
        median(|repeat| next_commit(REPEATS - 1 - repeat)),
    );
    report("train", once("train"));
    report("predict", often("predict --rev HEAD"));
    report("predict as JSON", often("predict --rev HEAD --format json"));
    report("status", often("status"));
    report("web predict", web_predict(subject));

    let rows = (0..3000).map(|test| format!("extra/test_{test},pass,0.1\n"));
    subject.write(
        ".git/report.csv",
        &format!("test,status,seconds\n{}", rows.collect::<String>()),
    );
    let record = |repeat| {
        once(&format!(
            "record --rev HEAD --env try={repeat} .git/report.csv"
        ))
    };
    report("record of 3000 results", median(record));
    report(
        "explain",
        often("explain extra/test_1 --diff .git/empty.patch"),
    );
    subject.write(".git/model.pict", MATRIX);
    report("matrix", often("matrix .git/model.pict"));
}

fn web_predict(subject: &Subject) -> f64 {
    let mut server = subject.command("serve --listen 127.0.0.1:0");
    let mut server = server
        .stdout(Stdio::piped())
        .spawn()
        .expect("the server starts");
    let greeting = BufReader::new(server.stdout.take().expect("it is piped"))
        .lines()
        .next();
    let greeting = greeting.expect("the server greets").expect("in text");
    let address = greeting
        .split_whitespace()
        .find(|word| word.starts_with("http://"))
        .expect("with its address");
    let url = format!(
        "{}/api/projects/{}/predict",
        address.trim_end_matches('/'),
        subject.name
    );
    let client = reqwest::blocking::Client::new();
    let patch = subject.git(&["diff", "HEAD~", "HEAD"]);
    let post = || {
        client
            .post(&url)
            .body(patch.clone())
            .send()?
            .error_for_status()?
            .bytes()
    };
    let time = median(|_| seconds(|| drop(post().expect("the server answers"))));
    server
        .kill()
        .and_then(|()| server.wait())
        .expect("the server stops");
    time
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(time: impl FnMut(usize) -> f64) -> f64 {
    let mut times: Vec<f64> = (0..REPEATS).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[REPEATS / 2]
}
