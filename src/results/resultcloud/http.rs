//! One call to a ResultCloud server, which says that all is well in HTTP whatever happens.

use std::{io::Read, thread, time::Duration};

use itertools::Itertools;
use miette::{IntoDiagnostic, Result, miette};
use reqwest::{StatusCode, Url, blocking};
use serde::{Deserialize, de::DeserializeOwned};

/// A submission with 500,000 tests takes about a third of this.
const REPLY_LIMIT: u64 = 256 << 20;

/// How long to wait for a server.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// For one whole request.
    pub timeout: Duration,
    pub retries: u32,
    /// Before the first retry. It doubles for each later one.
    pub pause: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            retries: 2,
            pause: Duration::from_millis(250),
        }
    }
}

pub struct Server {
    url: Url,
    http: blocking::Client,
    patience: Patience,
}

enum Failure {
    /// Asking again may help.
    Passing(String),
    Lasting(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Envelope<T> {
    is_valid: bool,
    #[serde(default)]
    errors: Vec<String>,
    result: Option<T>,
}

impl Server {
    pub fn new(url: &str, patience: Patience) -> Result<Self> {
        // The address is not repeated, since it may hold a password.
        let url = Url::parse(url.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            miette!(
                help = "write it as url = \"https://results.example.org\"",
                "the address of ResultCloud is not an http or https URL"
            )
        })?;
        let http = blocking::Client::builder()
            .user_agent(concat!("testcast/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(patience.timeout / 3)
            .build()
            .into_diagnostic()?;
        Ok(Self {
            url,
            http,
            patience,
        })
    }

    /// The server's address, less any credentials.
    pub fn name(&self) -> String {
        let origin = self.url.origin().ascii_serialization();
        origin + self.url.path().trim_end_matches('/')
    }

    pub fn call<T: DeserializeOwned>(&self, method: &str, query: &[(&str, &str)]) -> Result<T> {
        let mut retries = 0;
        loop {
            match self.fetch(method, query).and_then(|body| parse(&body)) {
                Ok(result) => return Ok(result),
                Err(Failure::Passing(_)) if retries < self.patience.retries => {
                    thread::sleep(self.patience.pause * 2u32.pow(retries));
                    retries += 1;
                }
                Err(Failure::Passing(problem) | Failure::Lasting(problem)) => {
                    return Err(miette!(
                        help = "check `url` under [resultcloud] in testcast.toml, and that the server is up",
                        "ResultCloud at {} failed on {method}: {problem}",
                        self.name()
                    ));
                }
            }
        }
    }

    fn fetch(&self, method: &str, query: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
        let mut url = self.url.clone();
        url.set_path(&format!(
            "{}/method/{method}",
            self.url.path().trim_end_matches('/')
        ));
        let request = self
            .http
            .get(url)
            .query(query)
            .timeout(self.patience.timeout);
        let reply = request
            .send()
            .map_err(|error| broken(&error.without_url()))?;
        let status = reply.status();
        if !status.is_success() {
            let problem = format!("it answered {status}");
            let is_busy = matches!(
                status,
                StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT
            );
            return Err(match is_busy || status.is_server_error() {
                true => Failure::Passing(problem),
                false => Failure::Lasting(problem),
            });
        }
        let mut body = Vec::new();
        let length = reply.take(REPLY_LIMIT + 1).read_to_end(&mut body);
        if length.map_err(|error| broken(&error))? as u64 > REPLY_LIMIT {
            let problem = format!("its reply is over the limit of {} MiB", REPLY_LIMIT >> 20);
            return Err(Failure::Lasting(problem));
        }
        Ok(body)
    }
}

/// Only the root cause is told: it is the clearest, and those around it may quote the address.
fn broken(error: &dyn std::error::Error) -> Failure {
    match error.source() {
        Some(cause) => broken(cause),
        None => Failure::Passing(error.to_string()),
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    let text = encoding_rs::UTF_8.decode(body).0;
    if text.trim().is_empty() {
        return Err(Failure::Passing("its reply is empty".to_owned()));
    }
    // PHP's warnings, in HTML, may come before and after the JSON.
    let start = text.match_indices('{').map(|(at, _)| at).find(|&at| {
        let key = text[at + 1..].trim_start();
        ["\"Result\"", "\"Errors\"", "\"IsValid\""]
            .iter()
            .any(|name| key.starts_with(name))
    });
    let Some(start) = start else {
        let problem = "it answered with a web page or other text, not with data";
        return Err(Failure::Lasting(problem.to_owned()));
    };
    match Envelope::deserialize(&mut serde_json::Deserializer::from_str(&text[start..])) {
        Ok(Envelope {
            is_valid: true,
            result: Some(result),
            ..
        }) => Ok(result),
        Ok(Envelope { errors, .. }) => {
            let errors = errors.iter().take(3).join(" ");
            Err(Failure::Lasting(format!("it refused. {errors:.300}")))
        }
        Err(error) if error.is_eof() => Err(Failure::Passing("its reply is cut off".to_owned())),
        Err(error) => Err(Failure::Lasting(format!(
            "its reply is not understood: {error}"
        ))),
    }
}
