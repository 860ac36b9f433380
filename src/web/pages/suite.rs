//! The list of tests.

use axum::extract::Query;
use maud::html;

use super::{
    Shown, TESTS,
    parts::{counted, empty, number, pager, search_form, table},
    project_page,
};
use crate::{project::browse::Search, web::projects::Served};

pub async fn page(served: Served, Query(search): Query<Search>) -> Shown {
    let shown = served.work(move |project, served| {
        let page = project.browse_tests(&search)?;
        let rows = html! {
            @for test in &page.items {
                tr {
                    td { (served.test_link(&test.id)) }
                    td.number { (number(test.changes)) }
                    td.number { (number(test.flaky_runs)) }
                    td.number { @match test.seconds {
                        Some(seconds) => (format!("{seconds:.2} s")),
                        None => span.muted { "–" },
                    } }
                    td.number { @if test.has_models { span.badge.edited { "own" } } @else { span.muted { "pooled" } } }
                }
            }
        };
        let body = html! {
            div.heading { h1 { "Tests" } (search_form(&search, "Part of a test's id")) }
            p.lead { (counted(page.total, "test")) ", the most changeable first." }
            div.card {
                @if !page.items.is_empty() {
                    (table(&["Test", "#Changes", "#Flaky", "#Time", "#Models"], rows))
                } @else if search.q.is_empty() && page.page == 1 {
                    (empty("No tests were found", "Record a report with `testcast record REPORT`, or run `testcast init`."))
                } @else {
                    (empty("No test matches", "Try fewer or shorter words."))
                }
            }
            (pager(&page, &search))
        };
        Ok(project_page(served, TESTS, "Tests", body))
    });
    shown.await
}
