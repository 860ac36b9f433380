//! One test and its models.

use axum::extract::Query;
use itertools::Itertools;
use maud::{Markup, html};

use super::{
    Shown, TESTS,
    parts::{badge, bar, card, counted, date, empty, number, percent, some_of, stat, table},
    project_page,
};
use crate::{
    project::browse::{Seen, TestView},
    web::{api::find_test, charts, projects::Served, query::WhichTest},
};

const LATEST_EVENTS: usize = 6;
const FILES: usize = 3;
const COVERED_FUNCTIONS: usize = 1000;

pub async fn page(served: Served, Query(which): Query<WhichTest>) -> Shown {
    let shown = served.work(move |project, served| {
        let test = find_test(project, &which.id)?;
        let count = |kind| number(test.outcomes.iter().filter(|past| past.outcome == kind).count());
        let time = test.seconds.map_or("–".into(), |seconds| format!("{seconds:.2} s"));
        let body = html! {
            h1.id { (test.id) }
            p.lead { (some_of(&test.files, FILES)) }
            dl.stats {
                (stat(&number(test.outcomes.len()), "Runs"))
                (stat(&count(Seen::Changed), "Changed"))
                (stat(&count(Seen::Flaky), "Flaky"))
                (stat(&time, "Usual time"))
            }
            (card("Outcomes over time", "", outcomes(served, &test)))
            div.columns {
                (card("Best counters", "The kinds of line that chi-squared picks for its own models.", counters(&test)))
                (card("Its seven models", "Fitted on the older two thirds of its runs, and judged on the rest.", models(&test)))
                (card("Files that move it", "How often it changed when each was edited.", movers(&test)))
                (card("What it covers", "The functions that it executed.", covers(&test)))
            }
        };
        Ok(project_page(served, TESTS, test.id.as_str(), body))
    });
    shown.await
}

fn outcomes(served: &Served, test: &TestView) -> Markup {
    if test.outcomes.is_empty() {
        return empty(
            "It has never been seen to run",
            "`testcast run -- COMMAND` and `testcast record REPORT` store outcomes.",
        );
    }
    let events = test
        .outcomes
        .iter()
        .rev()
        .filter(|past| past.outcome != Seen::Same);
    let events = events.take(LATEST_EVENTS).collect_vec();
    let rows = html! {
        @for past in &events {
            tr {
                td.tight { (date(past.time)) }
                td.tight { (badge(past.outcome)) }
                @match (&past.commit, &past.subject) {
                    (Some(commit), Some(subject)) => {
                        td.tight { (served.revision_link(commit)) } td.wide { (subject) }
                    },
                    (Some(commit), None) => {
                        td.tight.hash { (commit.short()) } td.muted { "not in this clone" }
                    },
                    (None, _) => { td {} td.muted { "uncommitted edits" } },
                }
            }
        }
    };
    html! {
        div.scroll.strip tabindex="0" { (charts::outcomes(&test.outcomes)) }
        @if !events.is_empty() { (table(&["Latest", "Outcome", "Revision", "Subject"], rows)) }
    }
}

fn counters(test: &TestView) -> Markup {
    let scores = test.counters.iter().map(|counter| counter.chi_squared);
    let Some(best) = scores.reduce(f32::max) else {
        return empty(
            "No models of its own",
            "Training fits them once it has changed twice. Until then the pooled model scores it.",
        );
    };
    let best_first =
        (test.counters.iter()).sorted_by(|a, b| b.chi_squared.total_cmp(&a.chi_squared));
    let rows = html! {
        @for counter in best_first {
            tr {
                td.tight { code { (counter.counter) } }
                td { @match &counter.file {
                    Some(file) => span.id { (file) },
                    None => span.muted { "a file that is gone" },
                } }
                td.number { (bar((counter.chi_squared / best).into(), &number(counter.chi_squared.round() as usize))) }
            }
        }
    };
    table(&["Counter", "File", "#Chi-squared"], rows)
}

fn models(test: &TestView) -> Markup {
    let Some(models) = &test.models else {
        return empty(
            "Too little history",
            "It has changed too seldom for precision and recall to be more than luck.",
        );
    };
    let share = |share: f32| bar(share.into(), &percent(share.into()));
    let rows = html! {
        @for model in models {
            tr {
                td { (model.model) }
                td.number { @match model.precision {
                    Some(precision) => (share(precision)),
                    None => span.muted { "never voted" },
                } }
                td.number { (share(model.recall)) }
            }
        }
    };
    html! {
        (table(&["Model", "#Precision", "#Recall"], rows))
        p.muted { "It changed " (counted(models[0].changes, "time")) " in those later runs." }
    }
}

fn movers(test: &TestView) -> Markup {
    if test.moved_by.is_empty() {
        return empty(
            "Nothing has moved it",
            "Files appear here once it has changed after an edit to them.",
        );
    }
    let rows = html! {
        @for mover in &test.moved_by {
            tr {
                td.id { (mover.file) }
                td.number { (bar(mover.changes as f64 / mover.edits as f64, &format!("{} of {}", mover.changes, mover.edits))) }
            }
        }
    };
    table(&["File", "#Edits that changed it"], rows)
}

fn covers(test: &TestView) -> Markup {
    match test.covers.as_deref() {
        None => empty(
            "Not in a coverage map",
            "`testcast impact build` or `testcast impact import` makes one.",
        ),
        Some([]) => empty(
            "Nothing measured",
            "It executed no function of the files in the coverage map.",
        ),
        Some(functions) => html! {
            ul.functions tabindex="0" {
                @for function in functions.iter().take(COVERED_FUNCTIONS) { li.id { (function) } }
            }
            p.muted {
                (counted(functions.len(), "function"))
                @if functions.len() > COVERED_FUNCTIONS { ", of which the JSON API lists all" }
                "."
            }
        },
    }
}
