//! An S3 bucket, behind blocking calls.

use std::{
    error::Error,
    iter,
    sync::{LazyLock, mpsc},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use miette::{IntoDiagnostic, Report, Result, WrapErr, bail, ensure, miette};
use object_store::{
    BackoffConfig, ClientConfigKey, GetOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key},
    client::{HttpError, HttpErrorKind},
    path::Path,
};
use regex::Regex;
use reqwest::Url;
use tokio::runtime::{self, Runtime};

/// A bucket that is silent for so long at first is given up, so that a job goes on without it.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

/// Defaults that the `AWS_` variables of the same names override. The wait for a reply includes
/// the upload.
const TIMEOUTS: [(ClientConfigKey, &str); 3] = [
    (ClientConfigKey::ConnectTimeout, "3s"),
    (ClientConfigKey::ReadTimeout, "60s"),
    (ClientConfigKey::Timeout, "10m"),
];

/// Requests run here and not on the caller's thread, which may belong to another runtime.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
});

#[derive(Clone)]
pub struct Bucket {
    client: AmazonS3,
    url: String,
    endpoint: String,
    prefix: Path,
}

pub enum Download {
    Missing,
    Unchanged,
    Content { bytes: Bytes, tag: Option<String> },
}

impl Download {
    fn into_content(self) -> Option<Bytes> {
        match self {
            Self::Content { bytes, .. } => Some(bytes),
            Self::Missing | Self::Unchanged => None,
        }
    }
}

impl Bucket {
    /// Makes no request. No message repeats a URL or a variable that could hold a secret.
    pub fn new(url: &str, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let Some((name, prefix)) = parse(url) else {
            bail!(
                help = "keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL",
                "the store is neither a folder nor s3://BUCKET/PREFIX"
            );
        };
        let retry = RetryConfig {
            backoff: BackoffConfig::default(),
            max_retries: 4,
            retry_timeout: Duration::from_secs(20),
        };
        let mut builder = AmazonS3Builder::new().with_retry(retry);
        for (key, value) in TIMEOUTS {
            builder = builder.with_config(Key::Client(key), value);
        }
        // CI services set a secret that a job may not see to the empty string.
        for (name, value) in variables {
            let (value, key) = (value.trim(), name.to_ascii_lowercase().parse());
            if let (true, Ok(key)) = (name.starts_with("AWS_") && !value.is_empty(), key) {
                check(&name, key, value)?;
                builder = builder.with_config(key, value);
            }
        }
        let endpoint = [Key::S3Endpoint, Key::Endpoint]
            .iter()
            .find_map(|key| builder.get_config_value(key));
        let endpoint = endpoint.unwrap_or_default();
        let builder = builder
            .with_bucket_name(name)
            .with_allow_http(endpoint.starts_with("http://"));
        let client = builder.build().map_err(|_| {
            miette!(
                help = "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and check the other AWS_ variables",
                "the settings for the store {url} are incomplete or invalid"
            )
        })?;
        let url = format!("s3://{name}/{prefix}");
        Ok(Self {
            client,
            url,
            endpoint,
            prefix,
        })
    }

    /// Differs between stores, even of one name on two servers.
    pub fn identity(&self) -> String {
        format!("{} {}", self.endpoint, self.url)
    }

    /// Like [`Self::get`], with little patience.
    pub fn first_contact(&self, key: &str) -> Result<Option<Bytes>> {
        let request = self.request(key, None);
        let reply = self.wait("read", async {
            Ok(tokio::time::timeout(FIRST_CONTACT, request).await)
        })?;
        let reply = reply.map_err(|_| self.failure("read", Cause::Silent))?;
        Ok(reply
            .map_err(|error| self.failure("read", Cause::of(&error)))?
            .into_content())
    }

    pub fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.download(key, None)?.into_content())
    }

    /// Downloads an object, unless it still has the given entity tag.
    pub fn download(&self, key: &str, tag: Option<String>) -> Result<Download> {
        self.wait("read", self.request(key, tag))
    }

    /// Like [`Self::get`], for all the keys at once.
    pub fn get_all(&self, keys: impl Iterator<Item = String>) -> Result<Vec<Option<Bytes>>> {
        let requests = future::try_join_all(keys.map(|key| self.request(&key, None)));
        let replies = self.wait("read", requests)?;
        Ok(replies.into_iter().map(Download::into_content).collect())
    }

    /// The names of the objects under a prefix.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let objects = self.client.list(Some(&self.path(folder)));
        let names =
            objects.map_ok(|object| object.location.filename().unwrap_or_default().to_owned());
        self.wait("list", names.try_collect())
    }

    pub fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let (client, path) = (self.client.clone(), self.path(key));
        self.wait("write to", async move {
            client.put(&path, bytes.into()).await.map(drop)
        })
    }

    pub fn delete(&self, keys: impl Iterator<Item = String>) -> Result<()> {
        let paths = Vec::from_iter(keys.map(|key| Ok(self.path(&key))));
        let results = self.client.delete_stream(stream::iter(paths).boxed());
        let results = results.map(|result| match result {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error),
        });
        self.wait("delete from", results.try_collect())
    }

    fn request(
        &self,
        key: &str,
        tag: Option<String>,
    ) -> impl Future<Output = object_store::Result<Download>> + use<> {
        let (client, path) = (self.client.clone(), self.path(key));
        async move {
            match client
                .get_opts(&path, GetOptions::new().with_if_none_match(tag))
                .await
            {
                Ok(reply) => {
                    let tag = reply.meta.e_tag.clone();
                    let bytes = reply.bytes().await?;
                    Ok(Download::Content { bytes, tag })
                }
                Err(object_store::Error::NotFound { .. }) => Ok(Download::Missing),
                Err(object_store::Error::NotModified { .. }) => Ok(Download::Unchanged),
                Err(error) => Err(error),
            }
        }
    }

    fn path(&self, key: &str) -> Path {
        key.split('/').fold(self.prefix.clone(), Path::join)
    }

    fn wait<T: Send + 'static>(
        &self,
        verb: &str,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::channel();
        runtime()?.spawn(async move { sender.send(request.await).ok() });
        let reply = receiver
            .recv()
            .into_diagnostic()
            .wrap_err("a request to the store broke off")?;
        reply.map_err(|error| self.failure(verb, Cause::of(&error)))
    }

    fn failure(&self, verb: &str, cause: Cause) -> Report {
        let server = "check AWS_ENDPOINT_URL, AWS_REGION and the network";
        let (reason, help) = match cause {
            Cause::Silent => ("it did not answer in time".to_owned(), server),
            Cause::Unreachable => ("the connection failed".to_owned(), server),
            Cause::Garbled => (
                "the reply is not that of a bucket in this region".to_owned(),
                server,
            ),
            Cause::Status(401 | 403) => (
                "access is denied".to_owned(),
                "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; a job that may not write can use `testcast export`",
            ),
            Cause::Status(404) => (
                "there is no such bucket".to_owned(),
                "create it, or check its name",
            ),
            Cause::Status(status) => (format!("the server answered with status {status}"), server),
        };
        miette!(help = help, "can't {verb} the store {}: {reason}", self.url)
    }
}

/// All that is told of a failure. A server's own words may quote keys, tokens and signatures.
enum Cause {
    Silent,
    Unreachable,
    Garbled,
    Status(u16),
}

impl Cause {
    fn of(error: &object_store::Error) -> Self {
        let mut chain = iter::successors(Some(error as &dyn Error), |&error| error.source());
        if let Some(error) = chain.find_map(|error| error.downcast_ref::<HttpError>()) {
            return match error.kind() {
                HttpErrorKind::Timeout => Self::Silent,
                _ => Self::Unreachable,
            };
        }
        // The type that holds the status is private.
        let text = error.to_string();
        let status = text
            .split_once("status code: ")
            .and_then(|(_, rest)| rest.get(..3)?.parse().ok());
        status.map_or(Self::Garbled, Self::Status)
    }
}

fn runtime() -> Result<&'static Runtime> {
    RUNTIME
        .as_ref()
        .map_err(|error| miette!("can't start threads for the store: {error}"))
}

/// The bucket and the prefix, if the URL holds nothing else.
fn parse(url: &str) -> Option<(&str, Path)> {
    let form = Regex::new(r"^(?i-u:s3)://([A-Za-z0-9._-]+)(/[^@?#]*)?$").ok()?;
    let parts = form.captures(url)?;
    let prefix = parts.get(2).map_or("", |prefix| prefix.as_str());
    Some((parts.get(1)?.as_str(), Path::parse(prefix).ok()?))
}

/// Refuses a value that no request could carry.
fn check(name: &str, key: Key, value: &str) -> Result<()> {
    let is_one_word = value.bytes().all(|byte| byte.is_ascii_graphic());
    match key {
        Key::Endpoint | Key::S3Endpoint => {
            let is_web = |url: Url| {
                matches!(url.scheme(), "http" | "https") && !url.authority().contains('@')
            };
            ensure!(
                is_one_word && Url::parse(value).is_ok_and(is_web),
                help = "write it as https://HOST or http://HOST:PORT, with no user or password",
                "{name} is not the address of a server"
            );
        }
        Key::AccessKeyId | Key::Token | Key::Region | Key::DefaultRegion => ensure!(
            is_one_word,
            help = "copy it again",
            "{name} holds a space, a line break or another odd character"
        ),
        _ => {}
    }
    Ok(())
}
