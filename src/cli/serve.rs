//! `serve`.

use std::{
    env,
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    path::PathBuf,
};

use clap::Args;
use miette::{IntoDiagnostic, Result, WrapErr, miette};

use super::{Global, print};
use crate::{
    project::locate,
    web::{self, Access, Projects},
};

#[derive(Args)]
#[command(after_help = "Examples:
  testcast serve                           this repository
  testcast serve ../api ../shop            and two more
  TESTCAST_TOKEN=... testcast serve --listen 0.0.0.0:7878")]
pub struct Serve {
    /// More repositories; --store and --suite apply only to the first that is served
    #[arg(value_name = "REPOSITORY")]
    repositories: Vec<PathBuf>,
    /// Any address but a loopback one needs a token; port 0 takes a free port
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:7878", value_parser = address)]
    listen: SocketAddr,
    /// A secret that every request must bring; prefer the variable, which `ps` does not show
    #[arg(long, env = "TESTCAST_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Also serve every project of this ResultCloud that has a git repository
    #[arg(long, value_name = "URL")]
    resultcloud: Option<String>,
    /// Where those projects are cloned [default: testcast in your cache folder]
    #[arg(long, value_name = "DIR", requires = "resultcloud")]
    clones: Option<PathBuf>,
}

impl Serve {
    pub(super) fn execute(self, global: &Global) -> Result<()> {
        let access = Access::new(self.listen.ip(), self.token.as_deref())?;
        let mut projects = Projects::new(global.options());
        let here = PathBuf::from(".");
        let is_alone = self.repositories.is_empty() && self.resultcloud.is_none();
        if is_alone || locate(&here).is_ok() {
            projects.add_repository(&here)?;
        }
        for folder in &self.repositories {
            projects.add_repository(folder)?;
        }
        if let Some(url) = &self.resultcloud {
            projects.add_resultcloud(url, &self.clones.map_or_else(cache_folder, Ok)?)?;
        }

        let listener = TcpListener::bind(self.listen).map_err(|error| {
            miette!(
                help = "choose another with --listen; port 0 takes a free one",
                "can't listen on {}: {error}",
                self.listen
            )
        })?;
        let address = listener.local_addr().into_diagnostic()?;
        print(|out| writeln!(out, "Serving on http://{address}"))?;
        web::serve(listener, projects, access).wrap_err("the server stopped")
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    found.ok_or("write it as ADDRESS:PORT, such as 127.0.0.1:7878")
}

fn cache_folder() -> Result<PathBuf> {
    let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter();
    let cache = named
        .filter_map(env::var_os)
        .map(PathBuf::from)
        .find(|folder| folder.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache.ok_or_else(|| miette!(help = "pass --clones", "there is no home folder"))?;
    Ok(cache.join("testcast"))
}
