//! ResultCloud, played by a loopback server that speaks as the real one does.

use std::{
    fs,
    io::Write,
    net::TcpStream,
    sync::{Arc, Mutex},
    time::Duration,
};

use itertools::Itertools;
use serde_json::{Value, json};
use testcast::{
    config::NameOrId,
    progress::Silent,
    project::{Imported, Options, Project, locate},
    results::{
        Outcome,
        resultcloud::{Client, Patience},
    },
};

use crate::support::{Repo, runs, serve, shared};

const BRISK: Patience = Patience {
    timeout: Duration::from_secs(30),
    retries: 2,
    pause: Duration::ZERO,
};

enum Reply {
    Body(String),
    Status(u16),
    /// Half of what is announced, and then the connection is closed.
    Half(String),
    Drop,
    /// Nothing, until the client gives up.
    Stall,
}

struct Server {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` is given a call such as `projects.get?project=1`, and how many came before it.
    fn start(answer: impl Fn(&str, usize) -> Reply + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let address = serve(move |stream, head| {
            let path = head.split(' ').nth(1).unwrap_or_default();
            let Some(call) = path.strip_prefix("/cloud/method/") else {
                return;
            };
            let mut log = log.lock().unwrap();
            let reply = answer(call, log.len());
            log.push(call.to_owned());
            drop(log);
            send(&stream, reply).ok();
        });
        let url = format!("{address}/cloud/");
        Self { url, requests }
    }

    /// How many submissions were asked for since this was last called.
    fn fetches(&self) -> usize {
        let requests = std::mem::take(&mut *self.requests.lock().unwrap());
        requests
            .iter()
            .filter(|call| call.contains("getByHash"))
            .count()
    }
}

fn send(mut stream: &TcpStream, reply: Reply) -> std::io::Result<()> {
    let (status, length, body) = match reply {
        Reply::Body(body) => (200, body.len(), body),
        Reply::Half(body) => (200, body.len(), body[..body.len() / 2].to_owned()),
        Reply::Status(status) => (status, 0, String::new()),
        Reply::Drop => return Ok(()),
        Reply::Stall => return std::io::copy(&mut stream, &mut std::io::sink()).map(drop),
    };
    write!(
        stream,
        "HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

fn valid(result: Value) -> String {
    json!({"Result": result, "IsValid": true}).to_string()
}

fn projects() -> String {
    valid(json!([
        {"Id": 1, "Name": "shop", "GitRepository": "shop.git"},
        {"Id": 2, "Name": "none", "GitRepository": null},
        {"Id": 3, "Name": "blank", "GitRepository": ""},
    ]))
}

/// An id, a commit, and the flags of the tests `a` to `d`.
type Submission = (u64, String, &'static str);

/// Made-up submissions, in sequence.
#[derive(Clone, Default)]
struct Cloud(Arc<Mutex<Vec<Submission>>>);

impl Cloud {
    fn insert(&self, place: usize, commit: &str, flags: &'static str) {
        let mut all = self.0.lock().unwrap();
        let id = all.len() as u64 + 1;
        all.insert(place, (id, commit.to_owned(), flags));
    }

    fn answer(&self, call: &str) -> Reply {
        let all = self.0.lock().unwrap();
        let mut by_id = all.iter().zip(1..).sorted_by_key(|((id, ..), _)| id);
        Reply::Body(match call.split_once('=') {
            Some(("submissions.getList?project", "1")) => valid(Value::from_iter(by_id.map(
                |((id, hash, _), place)| json!({"Id": id, "GitHash": hash, "SequenceNumber": place}),
            ))),
            Some((_, wanted)) => {
                let ((id, _, flags), _) = by_id.find(|((_, hash, _), _)| hash == wanted).unwrap();
                let cases = Value::from_iter(flags.bytes().zip('a'..).map(|(flag, name)| {
                    json!({"Name": format!("/ci/{id}/testsuite/{name}.exp"), "ChangeFlag": flag - b'0'})
                }));
                valid(json!({"Id": id, "Categories": [{"Name": "", "TestCases": cases}]}))
            }
            None => projects(),
        })
    }

    fn serve(&self) -> Server {
        let cloud = self.clone();
        Server::start(move |call, _| cloud.answer(call))
    }
}

fn history<const N: usize>() -> (Repo, [String; N]) {
    let repo = Repo::new();
    let commits = std::array::from_fn(|n| repo.commit(&[("a.c", &format!("int a{n};\n"))]));
    (repo, commits)
}

fn sync(repo: &Repo, server: &Server) -> miette::Result<Imported> {
    repo.write(
        "testcast.toml",
        format!("[resultcloud]\nurl = '{}'\nproject = 'shop'", server.url),
    );
    Project::open(repo.path(), &Options::default())?.sync_resultcloud(&Silent)
}

/// The runs in the order of `commits`: the place of the base, then a sign for each outcome.
fn stored(repo: &Repo, commits: &[String]) -> Vec<String> {
    let place = |id: &testcast::id::CommitId| {
        commits
            .iter()
            .position(|commit| commit == id.as_str())
            .unwrap()
    };
    let runs = runs(repo)
        .into_iter()
        .sorted_by_key(|run| run.commit.as_ref().map(place));
    let line = |run: testcast::store::Run| {
        let mut signs = run.outcomes.iter().map(|outcome| match outcome {
            Outcome::Same => '=',
            Outcome::Changed => '!',
            _ => '?',
        });
        format!(
            "{} {}",
            run.base.as_ref().map(place).iter().join(""),
            signs.join("")
        )
    };
    runs.map(line).collect()
}

#[test]
fn only_what_is_new_is_fetched_and_a_flag_that_stays_on_stops_counting() {
    let (repo, commits) = history::<4>();
    let cloud = Cloud::default();
    let server = cloud.serve();
    cloud.insert(0, &commits[0], "0000");
    cloud.insert(1, &commits[1], "1100");
    assert_eq!(sync(&repo, &server).unwrap().runs, 2);
    assert_eq!(stored(&repo, &commits), [" ====", "0 !!=="]);
    assert_eq!(server.fetches(), 2);

    cloud.insert(2, &commits[2], "1000");
    cloud.insert(3, &commits[3], "1010");
    assert_eq!(sync(&repo, &server).unwrap().runs, 2);
    assert_eq!(
        stored(&repo, &commits),
        [" ====", "0 ?!==", "1 ?===", "2 ?=!="]
    );
    assert_eq!(sync(&repo, &server).unwrap(), Imported::default());
    assert_eq!(server.fetches(), 2);
    let explanation = repo.ok(&["explain", "a.exp", "--diff", "-", "--budget", "1%"]);
    assert!(explanation.contains("flags it every time"), "{explanation}");
}

#[test]
fn an_older_commit_uploaded_later_gives_its_successor_a_new_base() {
    let (repo, commits) = history::<3>();
    let cloud = Cloud::default();
    let server = cloud.serve();
    cloud.insert(0, &commits[0], "0000");
    cloud.insert(1, &commits[2], "0100");
    sync(&repo, &server).unwrap();
    cloud.insert(1, &commits[1], "0100");
    cloud.0.lock().unwrap()[2].2 = "0000";
    sync(&repo, &server).unwrap();
    assert_eq!(stored(&repo, &commits), [" ====", "0 =!==", "1 ===="]);
}

#[test]
fn submissions_that_cannot_be_placed_are_counted_and_tried_again() {
    let (repo, [first]) = history();
    let upstream = Repo::new();
    let elsewhere = upstream.commit(&[("b.c", "int b;\n")]);
    let commits = [first, elsewhere, repo.commit(&[]), repo.commit(&[])];
    let cloud = Cloud::default();
    let server = cloud.serve();
    let submissions = [
        ("", "0000"),
        (&commits[0], "0000"),
        (&commits[1], "0010"),
        (&commits[2], "0100"),
        (&commits[2], "1111"),
        (&commits[3], "1111"),
    ];
    for (place, (commit, flags)) in submissions.into_iter().enumerate() {
        cloud.insert(place, commit, flags);
    }
    assert_eq!(
        sync(&repo, &server).unwrap(),
        Imported {
            runs: 3,
            unknown_commits: 1,
            unavailable: 2
        }
    );
    assert_eq!(stored(&repo, &commits), [" ====", " =?==", "2 ????"]);

    repo.git(&["fetch", "-q", upstream.path().to_str().unwrap(), "main"]);
    assert_eq!(sync(&repo, &server).unwrap().unknown_commits, 0);
    assert_eq!(
        stored(&repo, &commits),
        [" ====", "0 ==!=", "1 =!==", "2 ????"]
    );
}

#[test]
fn an_interrupted_sync_goes_on_where_it_stopped() {
    let (repo, commits) = history::<6>();
    let cloud = Cloud::default();
    (commits.iter().enumerate()).for_each(|(place, commit)| cloud.insert(place, commit, "0000"));
    let (failing, last) = (cloud.clone(), commits[5].clone());
    let failing = Server::start(move |call, _| match call.ends_with(&last) {
        true => Reply::Status(403),
        false => failing.answer(call),
    });
    assert!(sync(&repo, &failing).is_err());
    let server = cloud.serve();
    sync(&repo, &server).unwrap();
    assert_eq!((server.fetches(), runs(&repo).len()), (1, 6));
}

#[test]
fn passing_faults_are_retried_and_warnings_passed_over() {
    let server = Server::start(|_, count| match count {
        0 => Reply::Drop,
        1 => Reply::Status(503),
        2 => Reply::Half(projects()),
        _ => Reply::Body(format!(
            "<b>Warning</b>: {{main}}<br />\n{}<br />",
            projects()
        )),
    });
    let client = Client::new(
        &server.url,
        Patience {
            retries: 3,
            ..BRISK
        },
    )
    .unwrap();
    let listed = client.git_projects().unwrap();
    assert_eq!(
        listed.iter().map(|project| &project.name).collect_vec(),
        ["shop"]
    );
    assert_eq!(client.project(&NameOrId::Id(2)).unwrap().name, "none");
    let unknown = client.project(&NameOrId::Id(9)).unwrap_err();
    assert!(unknown.to_string().contains("no project `9`"));
}

#[test]
fn a_bad_server_gets_one_clear_message_without_the_password() {
    let refusal = |reply: fn() -> Reply, patience| {
        let server = Server::start(move |_, _| reply());
        let url = server.url.replace("//", "//ann:secret@");
        let error = Client::new(&url, patience)
            .unwrap()
            .git_projects()
            .unwrap_err();
        assert!(!format!("{error:?}").contains("secret"));
        error.to_string()
    };
    assert!(refusal(|| Reply::Body("<html>Sign in</html>".into()), BRISK).contains("web page"));
    assert!(refusal(|| Reply::Status(404), BRISK).contains("404"));
    assert!(refusal(|| Reply::Drop, BRISK).contains("failed on projects.getGitList"));
    let invalid = || Reply::Body(r#"{"Errors":["Not found."],"IsValid":false}"#.into());
    assert!(refusal(invalid, BRISK).contains("Not found."));
    let impatient = Patience {
        timeout: Duration::from_millis(50),
        ..BRISK
    };
    assert!(refusal(|| Reply::Stall, impatient).contains("failed on"));
}

#[test]
fn the_recordings_of_a_real_server_are_understood() {
    let Some(folder) = shared("resultcloud") else {
        return;
    };
    let read = move |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let (repo, commits) = history::<5>();
    let listed: Value = serde_json::from_str(&read("submissions.getList.json")).unwrap();
    let mut list = listed.to_string();
    for (index, commit) in commits.iter().enumerate() {
        list = list.replace(listed["Result"][index]["GitHash"].as_str().unwrap(), commit);
    }
    let known = commits.clone();
    let server = Server::start(move |call, _| {
        let days = ["02-25", "02-26", "02-27", "03-02", "03-05"];
        Reply::Body(
            match known.iter().position(|commit| call.ends_with(commit)) {
                Some(index) => read(&format!("submissions.getByHash.2015-{}.json", days[index])),
                None if call.starts_with("submissions") => list.clone(),
                None => {
                    read("projects.getList.warnings-on.html").replace("\"binutils\"", "\"shop\"")
                }
            },
        )
    });
    assert_eq!(sync(&repo, &server).unwrap().runs, 5);
    let runs = runs(&repo);
    let changed = runs
        .iter()
        .flat_map(|run| run.results())
        .filter(|result| result.outcome == Outcome::Changed);
    assert_eq!(
        changed.map(|result| result.test).join(" "),
        "binutils-all/update-section.exp"
    );
}

#[test]
fn a_folder_outside_any_repository_gets_a_clone() {
    let (upstream, [commit]) = history();
    let listed = valid(json!([{"Id": 1, "Name": "shop", "GitRepository": upstream.path()}]));
    let server = Server::start(move |_, _| Reply::Body(listed.clone()));
    let folder = tempfile::tempdir().unwrap();
    assert!(locate(folder.path()).is_err());
    let config = format!("[resultcloud]\nurl = '{}'\nproject = 1", server.url);
    fs::write(folder.path().join("testcast.toml"), config).unwrap();
    for _ in 0..2 {
        let (repo, home) = locate(folder.path()).unwrap();
        assert_eq!(repo.resolve("HEAD").unwrap().as_str(), commit);
        assert_eq!(home, folder.path());
    }
    assert_eq!(server.requests.lock().unwrap().len(), 1);
}

#[test]
fn after_a_sync_the_test_that_keeps_changing_is_ranked_first() {
    let (repo, commits) = history::<5>();
    let cloud = Cloud::default();
    for (place, flags) in ["0000", "0010", "0000", "0010", "0010"]
        .into_iter()
        .enumerate()
    {
        cloud.insert(place, &commits[place], flags);
    }
    let config = format!("[resultcloud]\nurl = '{}'\nproject = 1", cloud.serve().url);
    repo.commit(&[("testcast.toml", &config)]);
    repo.ok(&["sync"]);
    repo.write("a.c", "int b;\n");
    assert_eq!(repo.json(&["predict"])["tests"][0]["id"], "c.exp");
}

#[test]
fn the_web_application_lists_its_projects_and_clones_one_on_demand() {
    let (origin, commits) = history::<3>();
    let (cloud, code) = (Cloud::default(), origin.path().to_owned());
    for (place, flags) in ["0000", "0100", "0000"].into_iter().enumerate() {
        cloud.insert(place, &commits[place], flags);
    }
    let server = Server::start(move |call, _| match call.starts_with("projects.") {
        true => Reply::Body(valid(
            json!([{"Id": 1, "Name": "my shop", "GitRepository": code}]),
        )),
        false => cloud.answer(call),
    });
    let clones = tempfile::tempdir().unwrap();
    let folder = clones.path().to_str().unwrap();
    let here = Repo::new();
    let site = crate::web::Site::start(&here, &["--resultcloud", &server.url, "--clones", folder]);
    assert_eq!(site.json("/api/projects")[1]["name"], "my-shop");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);

    let (status, text) = crate::web::send(site.post("/api/projects/my-shop/predict"));
    assert!(status == 200 && text.contains("b.exp"), "{text}");
    assert_eq!(site.json("/api/projects/my-shop")["recorded_runs"], 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_clone_trusts_the_certificates_that_the_system_does_and_no_others() {
    use std::{
        io::{BufRead, BufReader},
        process::{Command, Stdio},
    };

    if !crate::support::has_program("openssl") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let openssl = |words: &str| {
        let mut command = Command::new("openssl");
        command.args(words.split(' ')).current_dir(&folder);
        command
    };
    let sign =
        "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=127.0.0.1";
    assert!(openssl(sign).output().unwrap().status.success());
    let mut server = openssl("s_server -www -accept 127.0.0.1:0 -cert cert.pem -key key.pem");
    let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let address = lines.find_map(|line| Some(line.ok()?.strip_prefix("ACCEPT ")?.to_owned()));
    let code = format!("https://{}/shop.git", address.unwrap());
    let project = json!([{"Id": 1, "Name": "shop", "GitRepository": code}]);
    let cloud = Server::start(move |_, _| Reply::Body(valid(project.clone())));
    let config = format!("[resultcloud]\nurl = '{}'\nproject = 'shop'\n", cloud.url);
    fs::write(folder.path().join("testcast.toml"), config).unwrap();

    // It is no git server, so either attempt fails, but only one for its certificate.
    let [trusted, unknown] = ["cert.pem", "absent.pem"].map(|file| {
        let mut sync = crate::support::testcast();
        let sync = sync
            .arg("sync")
            .current_dir(&folder)
            .env("SSL_CERT_FILE", file);
        String::from_utf8(sync.output().unwrap().stderr).unwrap()
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(unknown.contains("certificate"), "{unknown}");
    assert!(
        trusted.contains("can't fetch") && !trusted.contains("certificate"),
        "{trusted}"
    );
}
