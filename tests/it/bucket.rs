//! A real S3 server on loopback: SeaweedFS, which `.ci/tools` installs.

use std::{
    env,
    fs::{self, File},
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use tempfile::TempDir;
use testcast::store::{Place, Store};

use crate::support::has_program;

pub const KEY: &str = "made-up-key";
pub const SECRET: &str = "made-up-secret";

/// The key of a job that may read and not write. Its secret is [`SECRET`] too.
pub const READER_KEY: &str = "made-up-reader";

const NAME: &str = "team";

/// The server stops when this is dropped.
pub struct Bucket {
    server: Child,
    endpoint: String,
    folder: TempDir,
    /// The server puts these outside its folder, and a kill leaves them there.
    sockets: Vec<String>,
}

/// An explicit server and keys, with which a client asks no other address for anything.
pub fn variables(endpoint: &str, key: &str) -> Vec<(String, String)> {
    let variables = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", key),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ];
    variables
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}

impl Bucket {
    /// An empty bucket. Where SeaweedFS is absent, the test skips.
    pub fn start() -> Option<Self> {
        if !has_program("weed") {
            return None;
        }
        let folder = TempDir::new().unwrap();
        let identity = |key: &str, actions: &[&str]| json!({"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions});
        let identities = [
            identity(KEY, &["Admin"]),
            identity(READER_KEY, &["Read", "List"]),
        ];
        let config = json!({"identities": identities}).to_string();
        fs::write(folder.path().join("s3.json"), config).unwrap();

        let services = ["master", "volume", "filer", "s3"];
        let options = services
            .iter()
            .flat_map(|name| [format!("-{name}.port"), format!("-{name}.port.grpc")]);
        // All are held at once, so that no two are the same.
        let listeners = [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let spawned = Command::new("weed")
            .args([
                "-logtostderr",
                "server",
                "-dir=.",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
            ])
            .args([
                "-master.telemetry=false",
                "-master.peers=none",
                "-master.volumeSizeLimitMB=64",
            ])
            .args([
                "-volume.max=32",
                "-volume.minFreeSpace=0",
                "-filer",
                "-filer.localSocket=filer.sock",
            ])
            .args([
                "-s3",
                "-s3.config=s3.json",
                "-s3.port.iceberg=0",
                "-s3.localSocket=s3.sock",
            ])
            .args(
                options
                    .zip(ports)
                    .map(|(option, port)| format!("{option}={port}")),
            )
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", folder.path())
            .env("TMPDIR", folder.path())
            .current_dir(folder.path())
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn();
        let endpoint = format!("http://127.0.0.1:{}", ports[6]);
        let grpc_ports = services.iter().zip(ports.iter().skip(1).step_by(2));
        let sockets = grpc_ports
            .map(|(name, port)| format!("/tmp/seaweedfs-{name}-grpc-{port}.sock"))
            .collect();
        let mut bucket = Self {
            server: spawned.unwrap(),
            endpoint,
            folder,
            sockets,
        };
        bucket.wait_until_writable();
        Some(bucket)
    }

    /// The value of `--store`.
    pub fn url(&self) -> String {
        format!("s3://{NAME}/ci/testcast")
    }

    /// The environment of a job with this key.
    pub fn variables(&self, key: &str) -> Vec<(String, String)> {
        variables(&self.endpoint, key)
    }

    /// The default suite's store, with its cache under `top`.
    pub fn open(&self, top: &Path) -> Store {
        Store::open_with(Some(&self.url()), top, "default", self.variables(KEY)).unwrap()
    }

    /// The first write by an administrator creates the bucket.
    fn wait_until_writable(&mut self) {
        let (url, started) = (format!("s3://{NAME}/probe"), Instant::now());
        while let Err(error) = Store::open_with(
            Some(&url),
            self.folder.path(),
            "default",
            self.variables(KEY),
        )
        .and_then(|store| store.save("probe", Place::Shared, &()))
        {
            let is_starting =
                self.server.try_wait().unwrap().is_none() && started.elapsed().as_secs() < 60;
            let log = || fs::read_to_string(self.folder.path().join("log")).unwrap();
            assert!(is_starting, "SeaweedFS did not start: {error}\n{}", log());
            thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
        for socket in &self.sockets {
            fs::remove_file(socket).ok();
        }
    }
}
