//! Who may ask: never another site in the user's browser, and beyond loopback only with the token.

use std::net::IpAddr;

use axum::{
    Form,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use miette::{Result, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::failure::Failure;

const COOKIE: &str = "testcast=";

#[derive(Clone, Copy)]
pub struct Access {
    /// The token itself is not kept, so it can't reach a log.
    key: Option<Key>,
}

/// A hash of the token. A browser's cookie holds it.
#[derive(Clone, Copy)]
struct Key([u8; 32]);

impl Key {
    fn of(token: &str) -> Self {
        Self(Sha256::digest(format!("testcast serve {}", token.trim())).into())
    }

    fn text(self) -> String {
        self.0.map(|byte| format!("{byte:02x}")).concat()
    }

    fn is(self, offered: &str) -> bool {
        self.text().as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

impl Access {
    /// Refuses to serve other machines without a token. A blank token is none.
    pub fn new(address: IpAddr, token: Option<&str>) -> Result<Self> {
        let key = token.filter(|token| !token.trim().is_empty()).map(Key::of);
        ensure!(
            key.is_some() || address.to_canonical().is_loopback(),
            help = "set TESTCAST_TOKEN to a long random secret, or listen on 127.0.0.1",
            "other machines can reach {address}, so serving on it needs a token"
        );
        Ok(Self { key })
    }
}

pub(super) async fn refuse_other_sites(
    State(access): State<Access>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let headers = request.headers();
    let host = text(headers, "host").unwrap_or_default();
    // Another site can point its own name at this machine. It never gets the token that way.
    if access.key.is_none() && !is_loopback(host) {
        let failure = Failure::new(StatusCode::FORBIDDEN, "this server has no such host name");
        return Err(failure.help("use localhost, or set TESTCAST_TOKEN to serve under any name"));
    }
    let is_own_origin = text(headers, "origin").is_none_or(|origin| {
        (origin.split_once("://")).is_some_and(|(_, own)| own.eq_ignore_ascii_case(host))
    });
    let is_own_site = matches!(
        text(headers, "sec-fetch-site"),
        None | Some("same-origin" | "none")
    );
    let is_link =
        request.method() == Method::GET && text(headers, "sec-fetch-dest") == Some("document");
    if !(is_own_origin && (is_own_site || is_link)) {
        let failure = Failure::new(StatusCode::FORBIDDEN, "the request came from another site");
        return Err(failure.help("a proxy in front of testcast must pass the Host header on"));
    }
    Ok(next.run(request).await)
}

pub(super) async fn require_token(
    State(access): State<Access>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let bearer = text(headers, "authorization")
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| Key::of(token).text());
    let cookies = text(headers, "cookie").unwrap_or_default().split(';');
    let cookies = cookies.filter_map(|cookie| cookie.trim().strip_prefix(COOKIE));
    let is_allowed = (access.key).is_none_or(|key| {
        bearer
            .as_deref()
            .into_iter()
            .chain(cookies)
            .any(|own| key.is(own))
    });
    match is_allowed {
        true => next.run(request).await,
        false => unauthorized("this server needs its token"),
    }
}

#[derive(Deserialize)]
pub(super) struct SignIn {
    token: String,
}

pub(super) async fn sign_in(
    State(access): State<Access>,
    headers: HeaderMap,
    Form(form): Form<SignIn>,
) -> Response {
    let offered = Key::of(&form.token).text();
    if !access.key.is_some_and(|key| key.is(&offered)) {
        return unauthorized("that is not this server's token");
    }
    let is_https = text(&headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let secure = if is_https { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}{offered}; Path=/; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

fn unauthorized(message: &str) -> Response {
    let failure = Failure::new(StatusCode::UNAUTHORIZED, message);
    let failure = failure.help("send `Authorization: Bearer TOKEN`");
    ([(header::WWW_AUTHENTICATE, "Bearer")], failure).into_response()
}

/// A header that is no text is empty, not absent, so that it passes no check.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let address = name.parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| address.to_canonical().is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_starts_like_loopback_is_not() {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:7878", "[::1]:7878"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example:80", "0.0.0.0"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    #[test]
    fn other_addresses_need_a_token_that_is_not_blank() {
        let everywhere = IpAddr::from([0, 0, 0, 0]);
        assert!(Access::new(everywhere, None).is_err());
        assert!(Access::new(everywhere, Some(" ")).is_err());
        assert!(Access::new(everywhere, Some("sesame")).is_ok());
    }
}
