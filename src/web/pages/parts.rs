//! Links, figures and pieces of markup that several pages share.

use std::{fmt::Display, time::SystemTime};

use itertools::Itertools;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    id::{CommitId, TestId},
    project::browse::{Page, Search, Seen},
    web::{failure::Failure, projects::Served},
    wording::plural_ending,
};

impl Served {
    pub(super) fn url(&self, path: &str) -> String {
        project_url(&self.name) + path
    }

    pub(super) fn test_link(&self, id: &TestId) -> Markup {
        html! { a.id href={ (self.url("/test?id=")) (encoded(id.as_str())) } { (id) } }
    }

    pub(super) fn revision_url(&self, id: &CommitId) -> String {
        self.url(&format!("/revision?rev={}", encoded(id.as_str())))
    }

    pub(super) fn revision_link(&self, id: &CommitId) -> Markup {
        html! { a.hash href=(self.revision_url(id)) { (id.short()) } }
    }
}

pub fn project_url(name: &str) -> String {
    format!("/projects/{}", encoded(name))
}

fn encoded(text: &str) -> impl Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}

/// A share from 0 to 1, with no more digits than tell it from nothing.
pub fn percent(share: f64) -> String {
    let (value, digits) = match 100.0 * share {
        value if value >= 9.95 => (value, 0),
        value if value >= 0.095 => (value, 1),
        value if value >= 0.005 => (value, 2),
        value if value > 0.0 => return "<0.01%".into(),
        _ => (0.0, 0),
    };
    format!("{}%", format!("{value:.digits$}").trim_end_matches(".0"))
}

/// With commas between the thousands.
pub fn number(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), plural_ending(count))
}

pub fn date(time: SystemTime) -> String {
    let text = humantime::format_rfc3339_seconds(time).to_string();
    text.chars().take_while(|&c| c != 'T').collect()
}

/// One of the library's messages, with a capital to start it.
pub fn sentence(text: &str) -> String {
    let mut rest = text.chars();
    let first = rest.next().into_iter().flat_map(char::to_uppercase);
    first.chain(rest).collect()
}

/// Sets what a message has in backticks as code.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (part, is_code) in text.split('`').zip([false, true].into_iter().cycle()) {
            @if is_code { code { (part) } } @else { (part) }
        }
    }
}

pub fn seen_name(seen: Seen) -> &'static str {
    match seen {
        Seen::Changed => "changed",
        Seen::Flaky => "flaky",
        Seen::Edited => "edited",
        Seen::Failing => "still failing",
        Seen::Same => "same",
    }
}

pub fn badge(seen: Seen) -> Markup {
    let name = seen_name(seen);
    html! { span class={ "badge " (name) } { (name) } }
}

/// A bar as long as a share from 0 to 1, and its label. An inline style would break the policy.
pub fn bar(share: f64, label: &str) -> Markup {
    html! {
        span.bar {
            span { (label) }
            svg aria-hidden="true" { rect width=(format!("{:.1}%", 100.0 * share)) height="100%" {} }
        }
    }
}

pub fn stat(value: &str, label: &str) -> Markup {
    html! { div { dt { (label) } dd { (value) } } }
}

pub fn card(title: &str, lead: &str, body: Markup) -> Markup {
    html! {
        section.card {
            h2 { (title) }
            @if !lead.is_empty() { p.lead { (prose(lead)) } }
            (body)
        }
    }
}

pub fn empty(what: &str, what_to_do: &str) -> Markup {
    html! { div.empty { strong { (what) } p { (prose(what_to_do)) } } }
}

pub fn problem(failure: &Failure) -> Markup {
    html! {
        div.notice.bad role="alert" {
            strong { (prose(&failure.error)) }
            @if let Some(help) = &failure.help { p { (prose(&sentence(help))) } }
        }
    }
}

/// A heading that starts with `#` is that of a column of numbers.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll { table {
            thead { tr {
                @for heading in headings {
                    th.number[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                }
            } }
            tbody { (rows) }
        } }
    }
}

pub fn search_form(search: &Search, label: &str) -> Markup {
    html! {
        form.inline role="search" {
            input type="search" name="q" value=(search.q) placeholder=(label) aria-label=(label);
            button { "Search" }
        }
    }
}

pub fn pager<T>(page: &Page<T>, search: &Search) -> Markup {
    let url = |page: usize| format!("?q={}&page={page}", encoded(&search.q));
    html! {
        @if page.pages > 1 || page.page > 1 {
            nav.pager aria-label="Pages" {
                span.muted { "Page " (number(page.page)) " of " (number(page.pages)) }
                @if page.page > 1 {
                    a.button rel="prev" href=(url(page.pages.min(page.page - 1))) { "Previous" }
                }
                @if page.page < page.pages { a.button rel="next" href=(url(page.page + 1)) { "Next" } }
            }
        }
    }
}

/// The first few of a list of names, and how many more there are.
pub fn some_of(names: &[String], most: usize) -> Markup {
    html! {
        span.id { (names.iter().take(most).join(", ")) }
        @if names.len() > most { " and " (number(names.len() - most)) " more" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_chance_is_never_shown_as_none() {
        let shown = [1.0, 0.412, 0.1, 0.01, 0.0123, 0.0001, 1e-9, 0.0].map(percent);
        assert_eq!(
            shown,
            ["100%", "41%", "10%", "1%", "1.2%", "0.01%", "<0.01%", "0%"]
        );
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 54_007].map(number), ["0", "999", "54,007"]);
    }
}
