//! All that is known about one test's place in a prediction.

use itertools::Itertools;
use miette::{Result, miette};
use serde::Serialize;

use super::{Project, Request, predict::Forecast};
use crate::{
    history::{Catalogue, Counter, Digest},
    model::per_test::TestModels,
    progress::Progress,
    select::Ranked,
};

#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub test: Ranked,
    /// From 1, among `of` tests.
    pub place: usize,
    pub of: usize,
    /// `None` for a test with too little history.
    pub per_test: Option<OwnModels>,
}

/// A test's own seven models, on one change.
#[derive(Debug, Serialize)]
pub struct OwnModels {
    pub counters: Vec<CounterInUse>,
    pub votes: Vec<Vote>,
}

#[derive(Debug, Serialize)]
pub struct CounterInUse {
    /// `None` for a file that is no longer there.
    pub file: Option<String>,
    pub counter: String,
    pub chi_squared: f32,
    /// In this change.
    pub count: u32,
}

#[derive(Debug, Serialize)]
pub struct Vote {
    pub model: &'static str,
    pub probability: f32,
}

impl Project {
    pub fn explain(
        &self,
        id: &str,
        request: &Request,
        progress: &dyn Progress,
    ) -> Result<Explanation> {
        let Forecast {
            prediction,
            blend,
            digest,
            catalogue,
        } = self.forecast(&self.target(request)?, request, Some(id), progress)?;
        let tests = &prediction.tests;
        let (place, test) = tests
            .iter()
            .find_position(|test| test.id.as_str() == id)
            .ok_or_else(|| {
                let ids = tests.iter().map(|test| test.id.as_str());
                let help = match ids.filter(|known| known.contains(id)).take(5).join(", ") {
                    near if near.is_empty() => {
                        "`testcast predict --format json` lists every test".into()
                    }
                    near => format!("did you mean: {near}"),
                };
                miette!(help = help, "there is no test `{id}`")
            })?;
        Ok(Explanation {
            test: test.clone(),
            place: place + 1,
            of: tests.len(),
            per_test: blend
                .panel
                .models(id)
                .map(|models| OwnModels::new(models, &digest, &catalogue)),
        })
    }
}

impl OwnModels {
    pub fn new(models: &TestModels, digest: &Digest, catalogue: &Catalogue) -> Self {
        let counters = models.counters().iter().map(|&(column, chi_squared)| {
            let counter = Counter(column);
            CounterInUse {
                file: catalogue
                    .paths()
                    .find(|path| counter.is_of(path))
                    .map(str::to_owned),
                counter: counter.name(),
                chi_squared,
                count: digest.count(counter),
            }
        });
        let votes = models.votes_on(digest);
        Self {
            counters: counters.collect(),
            votes: votes
                .named()
                .map(|(model, probability)| Vote { model, probability })
                .collect(),
        }
    }
}
