// Conveniences only: every page works without this.
"use strict";

// Shows a job's progress, and reloads the page when the job ends.
async function follow(notice) {
  const bar = notice.querySelector("progress");
  const stage = notice.querySelector("strong");
  try {
    const job = await (await fetch(notice.dataset.source)).json();
    if (!job.running) return location.reload();
    if (stage.textContent !== job.stage) stage.textContent = job.stage;
    if (job.steps > 0) Object.assign(bar, { max: job.steps, value: job.done });
    else bar.removeAttribute("value");
  } catch {
    stage.textContent = "The server does not answer";
  }
  setTimeout(follow, 400, notice);
}

// Predicts in place, so that a chosen file and the keyboard's focus stay where they are.
function keepLive(form) {
  const result = document.getElementById("result");
  const { confidence, budget, diff, file } = form.elements;
  let request, timer;

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    clearTimeout(timer);
    request?.abort();
    const { signal } = (request = new AbortController());
    const fields = new FormData(form);
    if (form.method === "get") history.replaceState(null, "", `?${new URLSearchParams(fields)}`);
    result.ariaBusy = "true";
    try {
      const body = form.method === "post" ? fields : null;
      const response = await fetch(location.href, { method: form.method, body, signal });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      result.replaceChildren(...(page.getElementById("result") ?? page.body).childNodes);
    } catch {
      if (signal.aborted) return;
      result.textContent = "The server does not answer.";
    }
    result.ariaBusy = "false";
  });

  form.addEventListener("input", ({ target }) => {
    if (target === confidence) {
      form.querySelector("output").value = `${Math.round(100 * target.value)}%`;
      budget.value = "";
    }
    if (target === diff) file.value = "";
    if (target === file) diff.value = "";
  });

  form.addEventListener("change", ({ target }) => {
    if (target === diff || target === budget) return;
    clearTimeout(timer);
    timer = setTimeout(() => form.requestSubmit(), 150);
  });
}

document.addEventListener("click", async ({ target }) => {
  const source = target.dataset?.copy && document.getElementById(target.dataset.copy);
  if (!source) return;
  source.select();
  // The clipboard is offered only on localhost and over HTTPS.
  const copied = await navigator.clipboard?.writeText(source.value).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Selected";
});

document.querySelectorAll("#job").forEach(follow);
document.querySelectorAll("form[data-live]").forEach(keepLive);
