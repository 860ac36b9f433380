//! A selection frozen in a file, so that shards agree on it while the store moves.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::SystemTime,
};

use miette::{IntoDiagnostic, Result, WrapErr, ensure, miette};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{Order, Project, Request};
use crate::{
    change::Revision,
    history::Env,
    id::{CommitId, TestId},
    progress::Progress,
    select::{Prediction, Shard},
    store::{artifact, write_whole},
};

const VERSION: u32 = 1;

/// Room for a million tests with long names.
const LARGEST: u64 = 512 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    testcast_plan: u32,
    /// The hash of the file, so that an edited plan is another plan.
    #[serde(skip)]
    pub(super) id: String,
    suite: String,
    commit: CommitId,
    base: Option<CommitId>,
    /// Keeps the runs of an earlier pipeline from proving this one.
    made: SystemTime,
    /// False for a fork's.
    pub(super) trusted: bool,
    env: Env,
    audited: Vec<TestId>,
    /// With no tests at all, the first shard runs whatever there is.
    pub prediction: Prediction,
}

/// The part of a plan that a job runs.
pub struct Part {
    pub(super) plan: String,
    pub(super) shard: Shard,
    pub(super) trusted: bool,
    pub(super) attempt: Option<(String, u64)>,
}

impl Plan {
    /// Writes the file whole or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || -> std::io::Result<()> {
            let path = std::path::absolute(path)?;
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            write_whole(&path, |file| file.write_all(&serde_json::to_vec(self)?))
        };
        write()
            .into_diagnostic()
            .wrap_err_with(|| format!("can't write {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let help = "pass the file that `testcast predict --save-plan` of this version wrote";
        let file = path.metadata().into_diagnostic()?;
        ensure!(
            file.is_file() && file.len() <= LARGEST,
            help = help,
            "it is not a file of at most {} MiB",
            LARGEST >> 20
        );
        let bytes = fs::read(path).into_diagnostic()?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let plan: Self = serde_json::from_str(&text).map_err(|error| {
            miette!(
                help = help,
                "it is not a plan, from line {} on",
                error.line()
            )
        })?;
        let version = plan.testcast_plan;
        ensure!(version == VERSION, help = help, "it has format {version}");
        let id = format!("{:032x}", xxh3_128(text.trim().as_bytes()));
        Ok(Self { id, ..plan })
    }
}

impl Project {
    /// Freezes what `run` would run for a commit.
    pub fn plan(&self, mut request: Request, progress: &dyn Progress) -> Result<Plan> {
        self.refuse_edits()?;
        let no_change = self.why_no_change(&request);
        // Files that git does not track, such as an earlier plan, are not in the shards' checkouts.
        if request.revision == Revision::WorkingTree {
            request.revision = Revision::Commit("HEAD".into());
        }
        let target = self.target(&request)?;
        let commit =
            (target.commit).ok_or_else(|| miette!("a plan is for a commit, not a patch"))?;
        let mut order = self.order(&request, progress);
        if let Some((prediction, why)) = order.prediction.as_mut().zip(no_change) {
            prediction.select_everything(why);
        }
        order.add_audit();
        Ok(Plan {
            testcast_plan: VERSION,
            id: String::new(),
            suite: self.suite.name.clone(),
            commit,
            base: target.base,
            made: SystemTime::now(),
            trusted: !self.repo.job().is_fork,
            env: order.env,
            audited: order.audited,
            prediction: order.prediction.unwrap_or_else(|| Prediction {
                everything: Some("nothing is known of them, so the first shard runs all".into()),
                ..Prediction::default()
            }),
        })
    }

    /// Reads a plan, which must be this suite's and for the commit that is checked out.
    pub fn read_plan(&self, path: &Path) -> Result<Plan> {
        let checked = Plan::read(path).and_then(|plan| {
            ensure!(
                plan.suite == self.suite.name,
                help = "pass --suite with the name that it was made with",
                "it is for the suite {:?}, not {:?}",
                plan.suite,
                self.suite.name
            );
            let head = self.repo.resolve("HEAD")?;
            ensure!(
                plan.commit == head,
                help = "check out that commit, or make a new plan",
                "it is for the commit {}, and HEAD is {}",
                plan.commit.short().escape_debug(),
                head.short()
            );
            Ok(plan)
        });
        checked.wrap_err_with(|| format!("can't use the plan {}", path.display()))
    }

    /// The order to run one part of the plan in `path`, and to write its run to `export` too.
    pub fn order_part(&self, path: &Path, shard: Shard, export: Option<PathBuf>) -> Result<Order> {
        let mut plan = self.read_plan(path)?;
        self.refuse_edits()?;
        if let Some(export) = export.as_ref().filter(|file| file.exists()) {
            // An earlier attempt's file must not stand for one that is cut short.
            artifact::read(export, &self.suite.name)
                .and_then(|_| fs::remove_file(export).into_diagnostic())
                .wrap_err_with(|| format!("can't replace {}", export.display()))?;
        }
        if let Some(folder) = export.as_deref().and_then(Path::parent) {
            (fs::create_dir_all(folder).into_diagnostic())
                .wrap_err_with(|| format!("can't create {}", folder.display()))?;
        }
        let base = plan.base.as_ref().map(CommitId::as_str);
        plan.prediction.keep_part(shard);
        Ok(Order {
            tested: Some(self.tested_tree(&[path.to_owned()], base)?),
            prediction: Some(plan.prediction),
            audited: plan.audited,
            env: plan.env,
            part: Some(Part {
                plan: plan.id,
                shard,
                trusted: plan.trusted && !self.repo.job().is_fork,
                attempt: self.repo.job().attempt.clone(),
            }),
            export,
            observe: false,
        })
    }

    fn refuse_edits(&self) -> Result<()> {
        ensure!(
            !self.has_edits(),
            help = "commit or undo what `git diff HEAD` shows",
            "a plan is for a commit, and this checkout has edits"
        );
        Ok(())
    }
}
