//! Do the diff's rare identifiers appear in the test's name, source or expected output?

use itertools::Itertools;

use super::{
    Case, Sheet,
    postings::{Postings, Query, query},
};
use crate::history::terms::{Bag, Term};

/// A word of a changed file is its own if at most this many source files have it.
const OWN_WORD_HOLDERS: u32 = 6;
const MAX_OWN_WORDS: usize = 400;

/// Rare in tests and common in comments, so they would be given as reasons that convince nobody.
const FILLER_WORDS: [&str; 12] = [
    "the", "and", "for", "that", "this", "with", "not", "are", "its", "from", "which", "has",
];

const FILES_READ: usize = 10;

pub(super) fn gather<'a>(case: &'a Case, sheet: &mut Sheet<'a>) {
    let digest = case.digest;
    let queries = [
        ("diff", query(&digest.words)),
        ("path", query(&digest.path_words)),
        ("symbol", query(&digest.symbol_words)),
        ("context", query(&digest.context)),
        // The last two add nothing to the others on names, and are matched with texts alone.
        ("lost", query(&digest.lost_words)),
        ("file", own_words(case)),
    ];
    let terms = || {
        queries
            .iter()
            .flat_map(|(_, query)| query)
            .map(|&(term, _)| term)
    };
    let literal_words = digest.lost_literals.iter().flat_map(Bag::terms);
    let texts = case.text_postings(terms().chain(literal_words));
    let for_names = &queries[..4];
    let terms = || {
        for_names
            .iter()
            .flat_map(|(_, query)| query)
            .map(|&(term, _)| term)
    };
    let names = Postings::new(terms(), case.names().map(|name| [&name.words]));
    let own_names = Postings::new(terms(), case.names().map(|name| [&name.own_words]));

    for (source, query) in &queries {
        let text = texts.matches(query);
        sheet.add_ranked(format!("text.{source}.relevance"), text.relevance);
        sheet.add_ranked(format!("text.{source}.share"), text.share);
        sheet.add(format!("text.{source}.rarest"), text.rarest);
    }
    for (source, query) in for_names {
        let name = names.matches(query);
        sheet.add_ranked(format!("name.{source}.relevance"), name.relevance);
        sheet.add(format!("name.{source}.share"), name.share);
        sheet.add(
            format!("name.{source}.covered"),
            own_names.matches(query).covered,
        );
    }
    sheet.add_ranked("text.literal", lost_literals(case, &texts));
    sheet.add_ranked("text.size", texts.lengths.clone());
    let (common, distance) = nearness(case);
    sheet.add_ranked("path.common", common);
    sheet.add("path.distance", distance);

    sheet.explain("text.literal", |_| {
        Some("its text has the words of a string that the change removes".into())
    });
    let [(_, diff), (_, path), ..] = queries;
    sheet.explain("text.diff.share", move |row| {
        Some(format!(
            "its text has the change's {}",
            rarest(case, &texts, &diff, row)?
        ))
    });
    sheet.explain("name.path.relevance", move |row| {
        Some(format!(
            "its name shares {} with a changed file's",
            rarest(case, &names, &path, row)?
        ))
    });
}

impl Case<'_> {
    /// The bags of a test's text: its function where one was found, else its files.
    pub(super) fn text(&self, row: usize) -> impl Iterator<Item = &Bag> {
        let (test, pieces) = self.tests[row];
        let file = pieces
            .is_empty()
            .then(|| self.evidence.timeline.register.file(test));
        let whole = file.flatten().and_then(|file| self.catalogue.source(file));
        pieces.iter().map(|piece| &*piece.words).chain(whole)
    }

    /// Where the tests' texts hold the terms. Those that most hold cost much and tell nothing.
    pub(super) fn text_postings(&self, terms: impl Iterator<Item = Term>) -> Postings {
        let census = &self.catalogue.test_words;
        let telling = terms.filter(|&term| census.holders(term) <= (census.bags() / 3).max(20));
        Postings::new(telling, (0..self.tests.len()).map(|row| self.text(row)))
    }
}

/// The words that set the changed files apart from other source files, wherever in them they are.
fn own_words(case: &Case) -> Query {
    let (sources, tests) = (&case.catalogue.source_words, &case.catalogue.test_words);
    let files = case
        .digest
        .paths
        .iter()
        .filter_map(|path| case.catalogue.source(path));
    let words = files.take(FILES_READ).flat_map(|words| {
        let own = words.terms().map(|term| (term, sources.holders(term)));
        let own = own.filter(|&(term, holders)| {
            holders <= OWN_WORD_HOLDERS && (tests.bags() == 0 || tests.holders(term) > 0)
        });
        own.map(|(term, holders)| (term, (holders as f32).recip()))
    });
    let rarest = words.k_largest_by(MAX_OWN_WORDS, |a, b| {
        a.1.total_cmp(&b.1).then(a.0.cmp(&b.0))
    });
    rarest.collect()
}

/// Each removed string is worth 1, divided among the tests that hold all its telling words.
fn lost_literals(case: &Case, texts: &Postings) -> Vec<f32> {
    let census = &case.catalogue.test_words;
    let mut shares = vec![0.0; case.tests.len()];
    for literal in &case.digest.lost_literals {
        let is_telling =
            |&term: &Term| census.holders(term) == 0 || !texts.holders(term).is_empty();
        let words = literal.terms().filter(is_telling).collect_vec();
        let Some(candidates) = words
            .iter()
            .map(|&word| texts.holders(word))
            .min_by_key(|holders| holders.len())
        else {
            continue;
        };
        let holders = (candidates.iter().map(|&(row, _)| row as usize))
            .filter(|&row| words.iter().all(|&word| texts.holds(row, word)))
            .collect_vec();
        for &row in &holders {
            shares[row] += (holders.len() as f32).recip();
        }
    }
    shares
}

/// The most parts that a test's path shares with a changed one, and the fewest that they differ in.
fn nearness(case: &Case) -> (Vec<f32>, Vec<f32>) {
    const FAR: f32 = 30.0;
    let paths = case
        .digest
        .paths
        .iter()
        .map(|path| Bag::of_keys(path.split('/')))
        .collect_vec();
    let parts = Postings::new(
        paths.iter().flat_map(Bag::terms),
        case.names().map(|name| [&name.parts]),
    );
    let rows = case.tests.len();
    let (mut common, mut distance) = (vec![0.0f32; rows], vec![FAR; rows]);
    for path in &paths {
        let mut shared = vec![0.0; rows];
        for &(row, _) in path.terms().flat_map(|part| parts.holders(part)) {
            shared[row as usize] += 1.0;
        }
        for row in 0..rows {
            common[row] = common[row].max(shared[row]);
            distance[row] =
                distance[row].min(parts.lengths[row] + path.len() as f32 - 2.0 * shared[row]);
        }
    }
    (common, distance)
}

/// The rarest words of the query that a test holds, quoted.
fn rarest(case: &Case, postings: &Postings, query: &Query, row: usize) -> Option<String> {
    let held = query
        .iter()
        .map(|&(term, _)| term)
        .filter(|&term| postings.holds(row, term));
    let words = held
        .filter(|&term| postings.holders(term).len() <= (case.tests.len() / 4).max(2))
        .filter_map(|term| Some((postings.holders(term).len(), case.spelling.get(term)?)))
        .filter(|(_, word)| !FILLER_WORDS.contains(word))
        .k_smallest(3)
        .map(|(_, word)| format!("`{word}`"))
        .join(", ");
    (!words.is_empty()).then_some(words)
}
