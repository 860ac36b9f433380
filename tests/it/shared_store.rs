//! A store in a bucket, and servers that only claim to be one.

use std::{
    fs,
    io::Write,
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use tempfile::TempDir;
use testcast::store::{Place, Store};

use crate::{
    bucket::{self, Bucket, KEY, READER_KEY, SECRET},
    store::{assert_holds, crowd, files, flip_a_bit, forgetting, rich_run, run, write_all},
    support::serve,
};

/// The message for a store that can't be opened or listed, which must hold no secret.
fn refusal(url: &str, variables: Vec<(String, String)>) -> String {
    let top = TempDir::new().unwrap();
    let listed = Store::open_with(Some(url), top.path(), "default", variables)
        .and_then(|store| store.list());
    let message = listed
        .unwrap_err()
        .chain()
        .map(ToString::to_string)
        .collect::<String>();
    assert!(
        !message.contains(SECRET) && !message.contains(KEY),
        "{message}"
    );
    assert!(files(top.path(), "").is_empty());
    message
}

/// A server that quotes each request, keys and all, in a page with this status.
fn echo(status: u16) -> String {
    serve(move |mut stream, head| {
        let page = format!("<html>{head}</html>");
        let length = page.len();
        write!(
            stream,
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{page}"
        )
        .ok();
    })
}

#[test]
fn sixteen_writers_lose_nothing_in_a_bucket() {
    let Some(bucket) = Bucket::start() else {
        return;
    };
    let top = TempDir::new().unwrap();
    crowd(|job| bucket.open(&top.path().join(job.to_string())));
}

#[test]
fn runs_are_packed_and_forgotten_in_a_bucket() {
    let Some(bucket) = Bucket::start() else {
        return;
    };
    let top = TempDir::new().unwrap();
    forgetting(|| bucket.open(top.path()));
}

#[test]
fn machines_share_runs_and_models_through_their_caches() {
    let Some(bucket) = Bucket::start() else {
        return;
    };
    let (here, there) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (writer, runs) = (bucket.open(here.path()), [rich_run(), run(1, 0..99)]);
    let ids = write_all(&writer, &runs);
    writer.save("index", Place::Local, &1_u8).unwrap();
    let open_reader = || {
        Store::open_with(
            Some(&bucket.url()),
            there.path(),
            "default",
            bucket.variables(READER_KEY),
        )
        .unwrap()
    };
    let reader = open_reader();
    assert_holds(&reader, &runs);
    assert_eq!(reader.load::<u8>("index", Place::Local), None);
    for model in [1_u8, 1, 2] {
        writer.save("model", Place::Shared, &model).unwrap();
        assert_eq!(reader.load("model", Place::Shared), Some(model));
    }

    for cached in files(there.path(), "buckets") {
        assert!(!String::from_utf8_lossy(&fs::read(&cached).unwrap()).contains("made-up"));
        flip_a_bit(&cached);
    }
    assert_holds(&open_reader(), &runs);
    assert_eq!(reader.load("model", Place::Shared), Some(2_u8));

    let denied = reader.write(&run(2, 0..3)).unwrap_err();
    assert!(denied.to_string().contains("access is denied"), "{denied}");
    reader.save("index", Place::Local, &3_u8).unwrap();

    writer.remove(&ids[..1]).unwrap();
    assert_holds(&reader, &runs[1..]);
    assert!(refusal(&bucket.url(), bucket.variables("unknown")).contains("access is denied"));
    assert!(refusal("s3://absent", bucket.variables(KEY)).contains("no such bucket"));
}

#[test]
fn a_failing_server_is_reported_in_our_words_and_not_its_own() {
    let cases = [
        (echo(403), "access is denied"),
        (echo(400), "status 400"),
        (echo(200), "store"),
        (serve(|stream, _| drop(stream)), "the connection failed"),
    ];
    for (endpoint, expected) in cases {
        let mut variables = bucket::variables(&endpoint, KEY);
        variables.push(("AWS_SESSION_TOKEN".into(), SECRET.into()));
        let message = refusal("s3://team", variables);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_server_that_goes_bad_after_its_first_reply_neither_takes_a_run_nor_looks_empty() {
    fn reply(mut stream: TcpStream, length: usize, body: &str) {
        let head = "HTTP/1.1 200 OK\r\nconnection: close\r\netag: \"1\"";
        write!(stream, "{head}\r\ncontent-length: {length}\r\n\r\n{body}").ok();
    }
    let faults: [fn(TcpStream); 4] = [
        |stream| reply(stream, 20, "<html>Sign in</html>"),
        |stream| reply(stream, 999, "<ListBucketResult>"),
        drop,
        std::mem::forget,
    ];
    let try_out = |fault: fn(TcpStream)| {
        let is_first = AtomicBool::new(true);
        let endpoint = serve(move |stream, _| match is_first.swap(false, Relaxed) {
            true => reply(stream, 2, "1\n"),
            false => fault(stream),
        });
        let mut variables = bucket::variables(&endpoint, KEY);
        variables.push(("AWS_READ_TIMEOUT".into(), "1s".into()));
        let top = TempDir::new().unwrap();
        let store = Store::open_with(Some("s3://team"), top.path(), "default", variables).unwrap();
        store.list().unwrap_err();
        store.write(&run(1, 0..3)).unwrap_err();
    };
    thread::scope(|scope| {
        for fault in faults {
            scope.spawn(move || try_out(fault));
        }
    });
}

#[test]
fn a_silent_server_is_given_up() {
    let endpoint = serve(|stream, _| std::mem::forget(stream));
    assert!(refusal("s3://team", bucket::variables(&endpoint, KEY)).contains("did not answer"));
}

#[test]
fn a_secret_in_the_wrong_place_is_refused_and_not_repeated() {
    let endpoint = echo(403);
    for url in [
        format!("s3://{KEY}:{SECRET}@team"),
        format!("s3://team/x?key={SECRET}"),
        "gs://team".into(),
        "s3:/team".into(),
    ] {
        assert!(refusal(&url, bucket::variables(&endpoint, KEY)).contains("s3://BUCKET/PREFIX"));
    }
    let with_password = endpoint.replace("//", &format!("//{KEY}:{SECRET}@"));
    assert!(
        refusal("s3://team", bucket::variables(&with_password, KEY)).contains("AWS_ENDPOINT_URL")
    );
    let broken_key = format!("{KEY}\n{SECRET}");
    assert!(
        refusal("s3://team", bucket::variables(&endpoint, &broken_key))
            .contains("AWS_ACCESS_KEY_ID")
    );
}
