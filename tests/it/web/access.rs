//! Who is answered, and how much may be sent.

use std::io::Read;

use reqwest::blocking::Body;

use super::{Site, send, shop};

#[test]
fn another_site_can_neither_read_nor_start_work() {
    let repo = shop(1);
    let site = Site::start(&repo, &[]);
    let api = format!("/api{}", site.project());
    let foreign = [
        ("Host", "rebound.example"),
        ("Origin", "https://other.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ];
    for (name, value) in foreign {
        for request in [site.get(&api), site.post(&format!("{api}/train"))] {
            assert_eq!(send(request.header(name, value)).0, 403, "{name}: {value}");
        }
    }
    assert_eq!(site.json(&format!("{api}/job"))["number"], 0);

    let link = site.get("/").header("Sec-Fetch-Site", "cross-site");
    assert_eq!(send(link.header("Sec-Fetch-Dest", "document")).0, 200);
    let own = site
        .get("/")
        .header("Origin", site.0.url(""))
        .send()
        .unwrap();
    let policy = own.headers()["content-security-policy"].to_str().unwrap();
    assert!(own.status() == 200 && policy.starts_with("default-src 'none'"));
}

#[test]
fn a_token_is_asked_for_by_header_or_by_signing_in() {
    let repo = shop(1);
    let site = Site::start(&repo, &["--token", "sesame"]);
    let projects = || site.get("/api/projects");
    assert_eq!(send(projects()).0, 401);
    assert_eq!(send(projects().bearer_auth("sesam")).0, 401);
    assert_eq!(send(projects().bearer_auth("sesame")).0, 200);
    let (status, page) = send(site.get("/"));
    assert!(status == 401 && page.contains("Sign in"), "{page}");

    let sign_in = |token: &str| {
        let form = site.post("/sign-in").body(format!("token={token}"));
        let form = form.header("Content-Type", "application/x-www-form-urlencoded");
        form.send().unwrap().headers().get("set-cookie").cloned()
    };
    assert_eq!(sign_in("wrong"), None);
    let cookie = sign_in("sesame").unwrap();
    let cookie = cookie.to_str().unwrap().split(';').next().unwrap();
    assert!(!cookie.contains("sesame"));
    assert_eq!(send(projects().header("Cookie", cookie)).0, 200);
}

#[test]
fn an_upload_past_the_limit_is_refused_with_or_without_a_length() {
    let repo = shop(1);
    let site = Site::start(&repo, &[]);
    let path = format!("/api{}/predict", site.project());
    let length = (32 << 20) + 1;
    let bytes = || std::io::repeat(b'+').take(length);
    for body in [Body::sized(bytes(), length), Body::new(bytes())] {
        let (status, text) = send(site.post(&path).body(body));
        assert!(status == 413 && text.contains("32 MiB"), "{status} {text}");
    }
}
