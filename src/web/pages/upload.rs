//! A diff that is pasted or uploaded, and its prediction.

use axum::extract::Multipart;
use maud::{Markup, html};

use super::{
    Document, Shown, UPLOAD,
    parts::{empty, problem},
    prediction, project_page,
};
use crate::{
    progress::Silent,
    project::Project,
    web::{
        failure::Failure,
        projects::Served,
        query::{Asking, MAX_UPLOAD_MIB},
    },
};

/// A diff up to this size is put back in the form, to be tried again.
const MAX_ECHO_BYTES: usize = 1 << 20;

pub async fn page(served: Served) -> Shown {
    let shown =
        served.work(|project, served| Ok(form(project, served, &Asking::default(), "", no_diff())));
    shown.await
}

pub async fn predict(served: Served, mut fields: Multipart) -> Shown {
    let (mut asking, mut patch) = (Asking::default(), Vec::new());
    while let Some(field) = fields.next_field().await? {
        match field.name() {
            Some("confidence") => asking.confidence = field.text().await?,
            Some("budget") => asking.budget = field.text().await?,
            Some("model") => asking.model = field.text().await?,
            // The file comes later in the form, so it wins over what is pasted.
            Some("diff" | "file") => match field.bytes().await? {
                bytes if bytes.is_empty() => {}
                bytes => patch = bytes.into(),
            },
            _ => {}
        }
    }
    let shown = served.work(move |project, served| {
        let echo = match patch.len() {
            ..=MAX_ECHO_BYTES => encoding_rs::UTF_8.decode(&patch).0.into_owned(),
            _ => String::new(),
        };
        let result = match patch.is_empty() {
            true => no_diff(),
            false => ranking(project, served, &asking, patch).unwrap_or_else(|why| problem(&why)),
        };
        Ok(form(project, served, &asking, &echo, result))
    });
    shown.await
}

fn ranking(
    project: &Project,
    served: &Served,
    asking: &Asking,
    patch: Vec<u8>,
) -> Result<Markup, Failure> {
    let predicted = project.predict(&asking.about_patch(patch)?, &Silent)?;
    Ok(prediction::result(project, served, &predicted, None)?)
}

fn no_diff() -> Markup {
    let what_to_do = "Paste what `git diff` prints, or choose a patch file. The tests that it is likeliest to change appear here.";
    html! { div.card { (empty("No diff yet", what_to_do)) } }
}

fn form(
    project: &Project,
    served: &Served,
    asking: &Asking,
    diff: &str,
    result: Markup,
) -> Document {
    let body = html! {
        h1 { "Try a diff" }
        p.lead { "It is compared with HEAD, and is neither applied nor stored." }
        form.card data-live method="post" enctype="multipart/form-data" {
            label {
                "Paste a diff"
                textarea name="diff" rows="8" wrap="off" spellcheck="false" placeholder="diff --git a/… b/…" { (diff) }
            }
            label { "Or choose a file of up to " (MAX_UPLOAD_MIB) " MiB" input type="file" name="file"; }
            (prediction::controls(project, asking))
        }
        div #result { (result) }
    };
    project_page(served, UPLOAD, UPLOAD.1, body)
}
