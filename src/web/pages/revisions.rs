//! The log, and one revision with its diff and its prediction.

use axum::extract::Query;
use maud::{Markup, html};

use super::{
    REVISIONS, Shown,
    parts::{counted, date, empty, number, pager, problem, search_form, some_of, table},
    prediction, project_page,
};
use crate::{
    change::Kind,
    progress::Silent,
    project::browse::{FileView, LineKind, Search},
    web::{api::find_revision, projects::Served, query::Asking},
};

const SYMBOLS: usize = 8;

pub async fn log(served: Served, Query(search): Query<Search>) -> Shown {
    let shown = served.work(move |project, served| {
        let page = project.browse_log(&search)?;
        let rows = html! {
            @for entry in &page.items {
                @let commit = &entry.commit;
                tr {
                    td.wide {
                        a.subject href=(served.revision_url(&commit.id)) { (commit.subject) }
                        @if !entry.on_mainline { " " span.badge { "branch" } }
                    }
                    td.tight { (served.revision_link(&commit.id)) }
                    td.author.muted { (commit.author) }
                    td.tight.muted { (date(commit.time)) }
                    td.number { @match entry.changed {
                        None => span.muted { "no run" },
                        Some(0) => span.muted { "no change" },
                        Some(count) => span.badge.changed { (number(count)) " changed" },
                    } }
                }
            }
        };
        let body = html! {
            div.heading {
                h1 { "Revisions" }
                (search_form(&search, "Subject, author or hash"))
                form.inline action=(served.url("/revision")) {
                    input name="rev" required placeholder="Branch, tag or A..B" aria-label="Branch, tag or range";
                    button { "Open" }
                }
            }
            p.lead { (counted(page.total, "revision")) ", the newest first." }
            div.card {
                @if page.items.is_empty() {
                    (empty("No revision matches", "Try fewer words, or open a revision by its name."))
                } @else {
                    (table(&["Subject", "Revision", "Author", "Date", "#Tests"], rows))
                }
            }
            (pager(&page, &search))
        };
        Ok(project_page(served, REVISIONS, "Revisions", body))
    });
    shown.await
}

pub async fn page(served: Served, Query(asking): Query<Asking>) -> Shown {
    let request = asking.about_commit()?;
    let shown = served.work(move |project, served| {
        let target = project.target(&request)?;
        let revision = find_revision(project, &target)?;
        let result = project.predict_target(&target, &request, &Silent).and_then(|predicted| {
            prediction::result(project, served, &predicted, revision.actual.as_ref())
        });
        let commit = &revision.commit;
        let body = html! {
            h1 { (commit.subject) }
            p.lead {
                span.hash { (commit.id.short()) } " by " (commit.author) " on " (date(commit.time))
                @if let Some(base) = &revision.base { ", compared with " (served.revision_link(base)) }
                " · " a href="#diff" { (counted(revision.files.len() + revision.more_files, "file")) }
            }
            @if let Some(base) = revision.actual_base.as_ref().filter(|_| revision.actual_base != revision.base) {
                p.notice {
                    "The actual results answer for all that changed since " (base.short()) ". "
                    a href={ (served.revision_url(&commit.id)) "&base=" (base) } { "Compare with that instead" }
                }
            }
            form.card data-live {
                input type="hidden" name="rev" value=(asking.rev);
                input type="hidden" name="base" value=(asking.base);
                (prediction::controls(project, &asking))
            }
            div #result { (result.unwrap_or_else(|report| problem(&report.into()))) }
            h2 #diff { "Diff" }
            @if revision.files.is_empty() { p.muted { "No file differs." } }
            @for file in &revision.files { (file_diff(file)) }
            @if revision.more_files > 0 { p.muted { "And " (counted(revision.more_files, "more file")) "." } }
        };
        Ok(project_page(served, REVISIONS, &commit.subject, body))
    });
    shown.await
}

fn file_diff(file: &FileView) -> Markup {
    html! {
        details.file open[!file.is_ignored] {
            summary {
                span.id { @if let Some(old) = &file.old_path { (old) " → " } (file.path) }
                @match file.kind {
                    Kind::Added => span.badge { "added" },
                    Kind::Deleted => span.badge { "deleted" },
                    Kind::Modified => {},
                }
                @if file.is_ignored { span.badge { "not part of the change" } }
            }
            @if !file.counters.is_empty() {
                div.counters {
                    @for counter in &file.counters {
                        span.badge {
                            (counter.name.replace('_', " "))
                            @if counter.added > 0 { " " ins { "+" (counter.added) } }
                            @if counter.removed > 0 { " " del { "−" (counter.removed) } }
                        }
                    }
                    @if !file.symbols.is_empty() { span.muted { "in " (some_of(&file.symbols, SYMBOLS)) } }
                }
            }
            @match &file.lines {
                None => p.muted { "A binary or very large file." },
                Some(lines) => pre tabindex="0" { code {
                    @for line in lines { @match line.kind {
                        LineKind::Hunk => span.hunk { (line.text) "\n" },
                        LineKind::Context => span { " " (line.text) "\n" },
                        LineKind::Added => ins { "+" (line.text) "\n" },
                        LineKind::Removed => del { "-" (line.text) "\n" },
                    } }
                } },
            }
            @if file.more_lines > 0 { p.muted { "And " (counted(file.more_lines, "more line")) "." } }
        }
    }
}
