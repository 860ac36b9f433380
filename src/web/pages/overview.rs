//! A project: its jobs, how well its models do, and the tests that stand out.

use axum::response::Redirect;
use maud::{Markup, html};

use super::{
    OVERVIEW, Shown,
    parts::{bar, card, counted, empty, number, percent, problem, prose, stat, table},
    project_page,
};
use crate::{
    model::Backtest,
    progress::Silent,
    project::{
        FlakyTest, Project,
        browse::{Search, TestRow},
    },
    web::{
        charts,
        failure::Failure,
        job::{Job, Task},
        projects::Served,
    },
};

const TOP_TESTS: usize = 8;

pub async fn page(served: Served) -> Shown {
    // Read first: a job that ends while the page is made then reloads it.
    let job = served.worker.job();
    let body = match served.awaits_clone() {
        true => html! { div.card {
            (empty("Not cloned yet", "Sync clones the repository and reads its results from ResultCloud."))
        } },
        // The buttons stay where the project can't be read, since a sync may mend it.
        false => (served.clone().work(figures).await).unwrap_or_else(|failure| problem(&failure)),
    };
    let body = html! {
        div.heading {
            h1 { (served.name) }
            form.inline method="post" {
                button #sync formaction=(served.url("/sync")) disabled[job.running] { "Sync" }
                button #train .primary formaction=(served.url("/train")) disabled[job.running] { "Train" }
            }
        }
        (job_notice(&served, &job))
        (body)
    };
    Ok(project_page(&served, OVERVIEW, "Overview", body))
}

pub async fn start(served: Served, task: Task) -> Result<Redirect, Failure> {
    served.start(task)?;
    Ok(Redirect::to(&served.url("")))
}

fn job_notice(served: &Served, job: &Job) -> Markup {
    html! {
        @if job.running {
            div #job .notice data-source={ "/api" (served.url("/job")) } {
                noscript { meta http-equiv="refresh" content="3"; }
                label {
                    strong role="status" { (job.stage) }
                    progress max=(job.steps.max(1)) value=[(job.steps > 0).then_some(job.done)] {}
                }
            }
        } @else if let Some(failure) = &job.failure {
            (problem(failure))
        } @else if let Some(result) = &job.result {
            div #done .notice.good role="status" {
                strong { (result) }
                @for note in &job.notes { p { (prose(note)) } }
            }
        }
    }
}

fn figures(project: &Project, served: &Served) -> Result<Markup, Failure> {
    let status = project.status(&Silent)?;
    let tests = project.browse_tests(&Search::default())?;
    let backtest = project.saved_backtest();
    Ok(html! {
        p.lead { (prose(&status.next)) }
        dl.stats {
            (stat(&number(status.tests), "Tests"))
            (stat(&number(status.runs), "Runs"))
            (stat(&number(status.changes), "Runs with a changed test"))
            (stat(&number(status.tests_with_own_models), "Tests with their own models"))
        }
        @match &backtest {
            Some(backtest) if backtest.has_rates() => (replay(served, backtest)),
            Some(backtest) => div.card { (empty("No catch rate yet", &backtest.headline())) },
            None => div.card {
                (empty("No backtest yet", "Train replays the project's history, and shows what each model would have caught on changes that it had not seen."))
            },
        }
        div.columns {
            (card("Most changeable tests", "", changeable(served, &tests.items)))
            (card("Flakiest tests", "", flaky(served, &status.flaky)))
        }
    })
}

fn replay(served: &Served, backtest: &Backtest) -> Markup {
    let share = |value: f32| format!("{value:.1}%");
    let lead = format!(
        "On the latest {}, each predicted from those before it. The default confidence ran {} of the tests and caught {}.",
        counted(backtest.tested_on, "change"),
        share(backtest.run),
        share(backtest.caught),
    );
    let models = html! {
        @for figures in &backtest.models {
            tr {
                td { (figures.model) }
                td.number { (share(100.0 - figures.missed)) }
                td.number { (share(figures.run_for_95)) }
                td.number { (format!("{:.1}", figures.apfd)) }
            }
        }
    };
    let misses = html! {
        @for miss in backtest.worst_misses.iter().take(backtest.models.len()) {
            tr {
                td { (served.test_link(&miss.test)) }
                td { @if let Some(commit) = &miss.commit { (served.revision_link(commit)) } }
                td.number { (share(miss.place)) }
            }
        }
    };
    let misses = match backtest.worst_misses.is_empty() {
        true => empty(
            "No bad miss",
            "Every change had a changed test in the top tenth.",
        ),
        false => table(&["Test", "Revision", "#Place"], misses),
    };
    html! {
        div.columns {
            (card("Caught against run", &lead, charts::catch_curves(&backtest.models)))
            (card(
                "Calibration",
                "Tests are grouped by their predicted chance. On the dashed line, they changed as often as predicted.",
                charts::calibration(&backtest.calibration),
            ))
            (card("Models", "What a tenth of the tests caught, and the share that it took to catch 95%.", table(&["Model", "#Caught by 10%", "#Run for 95%", "#APFD"], models)))
            (card("Worst misses", "Changes with no changed test in the top tenth, and how far down the first one was.", misses))
        }
    }
}

fn changeable(served: &Served, tests: &[TestRow]) -> Markup {
    let Some(most) = tests
        .first()
        .map(|test| test.changes)
        .filter(|&most| most > 0)
    else {
        return empty(
            "No test has changed",
            "`testcast run -- COMMAND` records runs, and `testcast backfill` makes past ones.",
        );
    };
    let rows = html! {
        @for test in tests.iter().filter(|test| test.changes > 0).take(TOP_TESTS) {
            tr {
                td { (served.test_link(&test.id)) }
                td.number { (bar(test.changes as f64 / most as f64, &number(test.changes))) }
            }
        }
    };
    table(&["Test", "#Changes"], rows)
}

fn flaky(served: &Served, tests: &[FlakyTest]) -> Markup {
    if tests.is_empty() {
        return empty(
            "No flaky test",
            "A test appears here once it has both passed and failed on one commit.",
        );
    }
    let rows = html! {
        @for test in tests.iter().take(TOP_TESTS) {
            tr {
                td { (served.test_link(&test.id)) }
                td.number { (number(test.flaky_runs)) " of " (number(test.runs)) }
                td.number { (bar(test.score, &percent(test.score))) }
            }
        }
    };
    table(&["Test", "#Flaky runs", "#Share"], rows)
}
