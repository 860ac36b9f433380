//! A prediction and its controls, for a revision or an uploaded diff.

use itertools::Itertools;
use maud::{Markup, html};
use miette::Result;

use super::parts::{badge, bar, card, counted, number, percent, prose, stat, table};
use crate::{
    project::{
        Project,
        browse::{Actual, Seen},
    },
    select::{Prediction, Ranked},
    web::{
        projects::Served,
        query::{Asking, model_names},
    },
};

/// The rows that are always shown, and those behind "more". The JSON API has them all.
const FIRST_ROWS: usize = 10;
const MOST_ROWS: usize = 300;
const REASONS: usize = 3;

/// Each test with its place in the ranking, from 1.
type Row<'a> = (usize, &'a Ranked);

pub fn controls(project: &Project, asking: &Asking) -> Markup {
    let confidence = asking.confidence.parse().ok().or(project.suite.confidence);
    let share = confidence.unwrap_or_default().share();
    html! {
        div.controls {
            label.slider {
                span { "Confidence " output for="confidence" { (percent(share)) } }
                input #confidence type="range" name="confidence" min=(share.min(0.5)) max="1" step="0.01" value=(share);
            }
            label { "Or a budget" input name="budget" value=(asking.budget) placeholder="10% or 5m" size="9"; }
            label {
                "Model"
                select name="model" {
                    @for name in model_names() { option selected[name == asking.model] { (name) } }
                }
            }
            button #predict .primary { "Predict" }
        }
    }
}

pub fn result(
    project: &Project,
    served: &Served,
    prediction: &Prediction,
    actual: Option<&Actual>,
) -> Result<Markup> {
    let ranking = || (1..).zip(&prediction.tests);
    let has_changed =
        |(_, test): &Row| actual.and_then(|all| all.get(&test.id)) == Some(&Seen::Changed);
    let changed = ranking().filter(has_changed).collect_vec();
    let (selected, all) = (prediction.selected().count(), prediction.tests.len());
    // An edit to expected output selects its test by rule, so there only the ranking is on trial.
    let (verdict, hits) = match project.suite.snapshot_pattern {
        Some(_) => (
            "Changed tests in the top tenth",
            changed
                .iter()
                .filter(|&&(place, _)| place <= all.div_ceil(10))
                .count(),
        ),
        None => (
            "Changed tests caught",
            changed.iter().filter(|(_, test)| test.selected).count(),
        ),
    };
    let listed = ranking().filter(|&(place, test)| test.selected || place <= FIRST_ROWS);
    let listed = listed.collect_vec();
    let rows = |rows: &[Row]| folded(served, rows, actual);
    let command = match selected < all {
        true => Some(command(project, prediction)?),
        false => None,
    };
    Ok(html! {
        dl.stats {
            (stat(&format!("{} of {}", number(selected), number(all)), "Tests selected"))
            (stat(&percent(selected as f64 / all as f64), "Share of the suite"))
            (stat(&prediction.expected_catch.map_or("unknown".into(), percent), "Expected catch"))
            @match (actual, changed.len()) {
                (None, _) => (stat(&number(prediction.files), "Files changed")),
                (Some(_), 0) => (stat("none", "Tests that changed")),
                (Some(_), count) => (stat(&format!("{} of {}", number(hits), number(count)), verdict)),
            }
        }
        @if !changed.is_empty() {
            (card("What really changed", "The ranking is made without this revision's results.", rows(&changed)))
        }
        section.card {
            h2 { "Likeliest tests" }
            p.lead { (prose(&prediction.summary())) }
            (rows(&listed))
        }
        @if let Some(command) = command { (command) }
    })
}

fn command(project: &Project, prediction: &Prediction) -> Result<Markup> {
    let (lead, text) = match (
        project.command_for(prediction)?,
        project.suite.root.as_str(),
    ) {
        (Some(line), "") => ("From the top of the repository.".into(), line),
        (Some(line), root) => (format!("From the folder `{root}`."), line),
        (None, _) => (
            "No runner is known, so these are the tests' ids. `runner` in testcast.toml names one."
                .into(),
            prediction.selected().map(|test| &test.id).join("\n"),
        ),
    };
    let body = html! {
        div.command {
            textarea #command readonly rows="3" aria-label="The command" { (text) }
            button type="button" data-copy="command" { "Copy" }
        }
    };
    Ok(card("Run the selection", &lead, body))
}

fn folded(served: &Served, rows: &[Row], actual: Option<&Actual>) -> Markup {
    let (shown, left_out) = rows.split_at(rows.len().min(MOST_ROWS));
    let (first, more) = shown.split_at(shown.len().min(FIRST_ROWS));
    html! {
        (ranked_table(served, first, actual))
        @if !more.is_empty() {
            details.more {
                summary { (counted(more.len() + left_out.len(), "more test")) }
                (ranked_table(served, more, actual))
                @if !left_out.is_empty() {
                    p.muted { "And " (number(left_out.len())) " more, which the JSON API lists." }
                }
            }
        }
    }
}

fn ranked_table(served: &Served, rows: &[Row], actual: Option<&Actual>) -> Markup {
    let headings = ["#Place", "Test", "#Chance", "Predicted", "Actual"];
    let rows = html! {
        @for &(place, test) in rows {
            tr {
                td.place.number.tight.muted { (number(place)) }
                td.wide {
                    (served.test_link(&test.id))
                    @if !test.reasons.is_empty() {
                        ul.reasons { @for reason in test.reasons.iter().take(REASONS) { li { (prose(reason)) } } }
                    }
                }
                td.number.tight { (bar(test.probability, &percent(test.probability))) }
                td.tight { @if test.selected { span.badge.selected { "selected" } } @else { span.muted { "left out" } } }
                @if let Some(actual) = actual {
                    td.tight { @match actual.get(&test.id) {
                        Some(&seen) => (badge(seen)),
                        None => span.muted { "not run" },
                    } }
                }
            }
        }
    };
    table(
        &headings[..headings.len() - usize::from(actual.is_none())],
        rows,
    )
}
