//! How few steps lead from a changed definition to the test, by name or import?
//!
//! A source file that names a changed definition or module is a user of the change. A test is
//! reached if it lives in such a file, is named after one, or has moved when one was edited.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    Case, Move, Sheet,
    postings::{Postings, Query},
};
use crate::history::{path_words, terms::Term};

/// A name that more source files hold is taken for a common word.
const MAX_HOLDERS: u32 = 150;
const MAX_USERS: usize = 30;

pub(super) fn gather<'a>(case: &'a Case, sheet: &mut Sheet<'a>) {
    let modules = case.digest.paths.iter().map(|path| module_name(path));
    let changed: Query = (case.digest.symbols.terms().chain(modules).unique())
        .filter(|&name| case.catalogue.source_words.holders(name) <= MAX_HOLDERS)
        .map(|name| (name, 1.0))
        .collect();
    let (paths, words): (Vec<&str>, Vec<_>) = case
        .catalogue
        .sources()
        .map(|(path, words)| (path, [words]))
        .unzip();
    let shares = Postings::new(changed.iter().map(|&(name, _)| name), words)
        .matches(&changed)
        .share;
    let users = paths
        .into_iter()
        .zip(shares)
        .filter(|&(_, share)| share > 0.0)
        .collect_vec();

    let by_file: FxHashMap<Term, f32> = users
        .iter()
        .map(|&(path, share)| (Term::of(path), share))
        .collect();
    let own_file = case
        .tests
        .iter()
        .zip(case.names())
        .map(|((_, pieces), name)| {
            let file = pieces.first().map(|piece| piece.file).or(name.file);
            file.and_then(|file| by_file.get(&file))
                .copied()
                .unwrap_or(0.0)
        });
    sheet.add_ranked("reach.own_file", own_file.collect());
    sheet.explain("reach.own_file", |_| {
        Some("its file names a changed definition or module".into())
    });

    let users = (users.into_iter())
        .filter(|(path, _)| !case.digest.files.contains(Term::of(path)))
        .k_largest_by(MAX_USERS, |a, b| a.1.total_cmp(&b.1).then(a.0.cmp(b.0)))
        .collect_vec();
    let user_words: Query = (users.iter())
        .flat_map(|&(path, share)| {
            path_words(path)
                .terms()
                .map(|word| (word, share))
                .collect_vec()
        })
        .into_grouping_map()
        .max_by(|_, a, b| a.total_cmp(b))
        .into_iter()
        .sorted_by_key(|&(word, _)| word)
        .collect();
    let names = Postings::new(
        user_words.iter().map(|&(word, _)| word),
        case.names().map(|name| [&name.words]),
    );
    sheet.add_ranked("reach.name", names.matches(&user_words).share);
    sheet.add_ranked("reach.history", history(case, &users));
    sheet.explain("reach.name", move |row| {
        let (user, _) = users
            .iter()
            .find(|(path, _)| names.holds(row, module_name(path)))?;
        Some(format!(
            "it is named after {user}, which uses the changed code"
        ))
    });
}

/// What moved when the users were edited.
fn history(case: &Case, users: &[(&str, f32)]) -> Vec<f32> {
    let files = users
        .iter()
        .map(|&(path, share)| (case.first_path(Term::of(path)), share))
        .collect_vec();
    let edits = Postings::new(
        files.iter().map(|&(file, _)| file),
        case.steps.iter().map(|step| [&step.files]),
    );
    let steps = files.iter().flat_map(|&(file, share)| {
        let (steps, sizes) = (edits.holders(file), &edits.lengths);
        let each = share / (steps.len() as f32 + 2.0);
        steps
            .iter()
            .map(move |&(step, _)| (step as usize, each / sizes[step as usize].sqrt()))
    });
    let [changed, edited] = Move::BOTH.map(|how| case.votes(how, steps.clone()));
    changed
        .iter()
        .zip(edited)
        .map(|(changed, edited)| changed + edited)
        .collect()
}

/// The name that code imports a file by: its own, or its folder's if it is that folder's entry.
fn module_name(path: &str) -> Term {
    let mut stems = path
        .rsplit('/')
        .map(|part| part.split('.').next().unwrap_or(part));
    let name =
        stems.find(|stem| !matches!(*stem, "mod" | "lib" | "index" | "__init__" | "main" | "src"));
    Term::of(&name.unwrap_or(path).to_lowercase().replace('-', "_"))
}
