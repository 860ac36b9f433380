//! The web API, on a server that is already running.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use reqwest::blocking::{Client, RequestBuilder};

use crate::{
    clock::{Report, median, seconds},
    subject::Subject,
};

pub fn measure(subject: &Subject, report: Report) {
    let mut server = subject.command("serve --listen 127.0.0.1:0");
    let server = server.stdout(Stdio::piped()).spawn();
    let mut server = server.expect("the server starts");
    let mut lines = BufReader::new(server.stdout.take().expect("it is piped")).lines();
    let greeting = lines.next().expect("the server greets").expect("in text");
    let address = greeting
        .split_whitespace()
        .find(|word| word.starts_with("http://"));
    let address = address.expect("with its address").trim_end_matches('/');
    let project = format!("{address}/api/projects/{}", subject.name);

    let client = Client::new();
    let time = |request: RequestBuilder| {
        let send = || {
            request
                .try_clone()
                .expect("its body is in hand")
                .send()?
                .error_for_status()?
                .bytes()
        };
        median(|_| seconds(|| drop(send().expect("the server answers"))))
    };
    let patch = subject.git(&["diff", "HEAD~", "HEAD"]);
    report(
        "web predict",
        time(client.post(format!("{project}/predict")).body(patch)),
    );
    for (what, path) in [
        ("web status", ""),
        ("web tests", "/tests?q=test"),
        ("web test", "/test?id=extra/test_1"),
        ("web revisions", "/revisions"),
        ("web revision", "/revision?rev=HEAD"),
    ] {
        report(what, time(client.get(format!("{project}{path}"))));
    }
    let stopped = server.kill().and_then(|()| server.wait());
    stopped.expect("the server stops");
}
