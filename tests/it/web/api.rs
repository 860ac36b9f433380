//! The JSON API, and pages as far as they can be judged without a browser.

use std::thread;

use serde_json::json;

use super::{MARKUP, Site, patch, send, shop, wait_for};
use crate::support::Repo;

const TAX: &str = "tests/test_tax.py::test_tax";

#[test]
fn twenty_clients_at_once_get_what_the_command_line_prints() {
    let repo = shop(8);
    let patch = patch(&repo);
    let site = Site::start(&repo, &[]);
    let path = format!("/api{}/predict", site.project());
    let printed = |options: &[&str]| {
        let args = [&["predict", "--diff", "-", "--format", "json"], options].concat();
        let assert = repo
            .testcast(&args)
            .write_stdin(patch.clone())
            .assert()
            .success();
        (
            200,
            String::from_utf8(assert.get_output().stdout.clone()).unwrap(),
        )
    };
    let expected = printed(&[]);
    let types = [
        "application/x-www-form-urlencoded",
        "application/json",
        "text/x-diff",
    ];
    thread::scope(|scope| {
        for kind in types.into_iter().cycle().take(20) {
            let request = site
                .post(&path)
                .header("Content-Type", kind)
                .body(patch.clone());
            scope.spawn(|| assert_eq!(send(request), expected));
        }
    });
    let budgeted = site
        .post(&format!("{path}?budget=40%25"))
        .body(patch.clone());
    assert_eq!(send(budgeted), printed(&["--budget", "40%"]));
    assert_eq!(site.json(&path), repo.json(&["predict", "--rev", "HEAD"]));
}

#[test]
fn tests_and_revisions_are_searched_and_show_what_happened() {
    let repo = shop(8);
    let site = Site::start(&repo, &[]);
    let api = format!("/api{}", site.project());
    let found = site.json(&format!("{api}/tests?q=TAX+test"));
    assert_eq!(
        (&found["total"], &found["items"][0]["changes"]),
        (&json!(1), &json!(2))
    );
    let beyond = site.json(&format!("{api}/tests?page={}", usize::MAX));
    assert_eq!(
        (&beyond["total"], &beyond["items"]),
        (&json!(5), &json!([]))
    );

    let test = site.json(&format!("{api}/test?id={TAX}"));
    assert_eq!(
        test["moved_by"],
        json!([{"file": "src/tax.py", "edits": 2, "changes": 2}])
    );
    assert_eq!(test["outcomes"][7]["outcome"], "failing");
    assert_eq!(test["outcomes"][8]["outcome"], "changed");
    assert!(test["models"].is_null() && test["covers"].is_null());

    let log = site.json(&format!("{api}/revisions?q=edit+cart"));
    assert_eq!(
        (&log["total"], &log["items"][0]["changed"]),
        (&json!(2), &json!(1))
    );
    let revision = site.json(&format!("{api}/revision?rev=main"));
    assert_eq!(revision["actual"][TAX], "changed");
    assert_eq!(revision["actual"][MARKUP], "same");
    let file = &revision["files"][0];
    assert_eq!(
        file["counters"][0],
        json!({"name": "line", "added": 1, "removed": 1})
    );
    assert_eq!(
        file["lines"][3],
        json!({"kind": "added", "text": "    return 8"})
    );
}

#[test]
fn a_snapshot_test_has_no_outcomes_from_before_it_was_written() {
    let repo = Repo::new();
    let config = "[tests]\npattern = '^t/(.+)\\.in$'\nsnapshot_pattern = '^t/(.+)\\.out$'";
    repo.commit(&[("testcast.toml", config), ("a.c", "0")]);
    repo.commit(&[("a.c", "1")]);
    repo.commit(&[("t/x.in", "in"), ("t/x.out", "1")]);
    repo.commit(&[("a.c", "2")]);
    repo.commit(&[("a.c", "3"), ("t/x.out", "3")]);
    let site = Site::start(&repo, &[]);
    let test = site.json(&format!("/api{}/test?id=x", site.project()));
    let outcomes = test["outcomes"].as_array().unwrap().iter();
    let outcomes = Vec::from_iter(outcomes.map(|past| &past["outcome"]));
    assert_eq!(outcomes, ["edited", "same", "changed"]);
}

#[test]
fn the_overview_shows_no_rate_for_a_handful_of_changes() {
    let repo = crate::shop::regular(8);
    repo.ok(&["train"]);
    let site = Site::start(&repo, &[]);
    let (_, page) = send(site.get(&site.project()));
    assert!(page.contains("Too few changes"), "{page}");
    assert!(!page.contains("Caught against run"), "{page}");
}

#[test]
fn the_page_of_a_test_shows_what_it_covers() {
    let repo = shop(1);
    repo.write(
        "tax.info",
        format!("TN:{TAX}\nSF:src/tax.py\nDA:2,1\nend_of_record\n"),
    );
    repo.ok(&["impact", "import", "tax.info"]);
    let site = Site::start(&repo, &[]);
    let (_, page) = send(site.get(&format!("{}/test?id={TAX}", site.project())));
    assert!(page.contains("src/tax.py:tax<"), "{page}");
}

#[test]
fn a_wrong_request_gets_its_status_and_a_message() {
    let repo = shop(1);
    let site = Site::start(&repo, &[]);
    let project = site.project();
    let wrong = [
        ("/projects/nothing".to_owned(), 404, "no project"),
        (format!("{project}/test?id=nothing"), 404, "no test"),
        (format!("{project}/tests?page=0"), 400, "page"),
        (format!("{project}/revision?confidence=7"), 400, "at most 1"),
        (
            format!("{project}/revision?confidnce=1"),
            400,
            "unknown field",
        ),
        (format!("{project}/revision?rev=nothing"), 422, "nothing"),
    ];
    for (path, expected, words) in wrong {
        for (root, start) in [("", "<!DOCTYPE"), ("/api", "{\"error\"")] {
            let (status, text) = send(site.get(&format!("{root}{path}")));
            assert_eq!(status, expected, "{path}: {text}");
            assert!(text.starts_with(start) && text.contains(words), "{text}");
        }
    }
    let (status, text) = send(
        site.post(&format!("/api{project}/predict"))
            .body("no diff\n"),
    );
    assert_eq!(status, 422, "{text}");
}

#[test]
fn a_repository_without_commits_says_so_and_its_job_shows_the_error() {
    let (repo, other) = (Repo::new(), shop(1));
    let site = Site::start(&repo, &[other.path().to_str().unwrap(), "."]);
    assert_eq!(site.json("/api/projects").as_array().unwrap().len(), 2);
    let project = site.project();
    assert_eq!(send(site.post(&format!("/api{project}/sync"))).0, 202);
    let job = wait_for("the job", || {
        Some(site.json(&format!("/api{project}/job"))).filter(|job| job["running"] == false)
    });
    assert!(
        job["failure"]["error"].as_str().unwrap().contains("commit"),
        "{job}"
    );
    let (status, page) = send(site.get(&project));
    assert!(status == 200 && page.contains("role=\"alert\""), "{page}");
}
