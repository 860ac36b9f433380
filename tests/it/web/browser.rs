//! The pages in headless Chromium, driven by WebDriver.

use std::process::Command;

use serde_json::{Value, json};

use super::{Listening, MARKUP, Site, client, patch, send, shop, wait_for};
use crate::support::has_program;

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1280,1000",
];

/// The key that WebDriver sends for Home.
const HOME: &str = "\u{e011}";

struct Browser {
    driver: Listening,
    session: String,
}

impl Browser {
    fn start() -> Self {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0");
        let driver = Listening::start(command, "successfully on port ");
        let session = "/session".to_owned();
        let mut browser = Self { driver, session };
        let mut flags = FLAGS.to_vec();
        // Chromium does not start as root with its sandbox on.
        #[cfg(unix)]
        flags.extend(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        );
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let started = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", started.unwrap()["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, String> {
        let url = self.driver.url(&format!("{}{path}", self.session));
        match send(client().post(url).body(body.to_string())) {
            (200, text) => Ok(serde_json::from_str::<Value>(&text).unwrap()["value"].take()),
            (_, text) => Err(text),
        }
    }

    /// Waits for an element, and acts on it. It tries again if the page changes in between.
    fn on(&self, xpath: &str, action: &str, body: Value) {
        wait_for(xpath, || {
            let found = self
                .call("/element", json!({"using": "xpath", "value": xpath}))
                .ok()?;
            let id = found.as_object()?.values().next()?.as_str()?;
            self.call(&format!("/element/{id}/{action}"), body.clone())
                .ok()
        });
    }

    fn click(&self, tag: &str, text: &str) {
        self.on(
            &format!("//{tag}[contains(., '{text}')]"),
            "click",
            json!({}),
        );
    }

    fn type_in(&self, field: &str, text: &str) {
        self.on(
            &format!("//*[@name='{field}']"),
            "value",
            json!({ "text": text }),
        );
    }

    /// Waits until an element holds the text, and checks that no text has become markup.
    fn see(&self, selector: &str, text: &str) {
        let script = "return [...document.querySelectorAll(arguments[0])].some(
            (found) => (found.value ?? found.textContent).includes(arguments[1]))
            ? document.querySelectorAll('#injected').length : null";
        let call = json!({"script": script, "args": [selector, text]});
        let injected = wait_for(&format!("`{text}` in {selector}"), || {
            self.call("/execute/sync", call.clone()).ok()?.as_u64()
        });
        assert_eq!(injected, 0);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        client().delete(self.driver.url(&self.session)).send().ok();
    }
}

#[test]
fn a_visitor_trains_reads_a_test_and_a_revision_and_tries_a_diff() {
    if !has_program("chromedriver") {
        return;
    }
    let repo = shop(84);
    let site = Site::start(&repo, &[]);
    let browser = Browser::start();
    browser
        .call("/url", json!({"url": site.0.url("/")}))
        .unwrap();
    browser.click("a", "Not trained yet");
    browser.see(".empty", "No backtest yet");
    browser.click("button", "Train");
    browser.see("#done", "Trained on");
    browser.see(".chart svg", "Changed tests caught");

    browser.click("nav/a", "Tests");
    browser.click("td/a", "injected");
    browser.see("h1", MARKUP);
    browser.see(".empty", "Too little history");
    browser.click("nav/a", "Tests");
    browser.type_in("q", "tax\n");
    browser.see(".lead", "1 test,");
    browser.click("td/a", "test_tax");
    browser.see("td", "naive Bayes");
    browser.see("td", "src/tax.py");

    browser.click("nav/a", "Revisions");
    browser.click("td/a", "Edit tax");
    browser.see("h1", MARKUP);
    browser.see("pre ins", "return 84");
    browser.see(".stats div", "Changed tests caught1 of 1");

    browser.click("nav/a", "Try a diff");
    browser.type_in("diff", &patch(&repo));
    browser.click("button", "Predict");
    browser.see("#result tbody tr:first-child", "test_mail");
    browser.see(".stats div", "Expected catch95%");

    browser.click("nav/a", "Try a diff");
    browser.see(".empty", "No diff yet");
    repo.write("try.patch", patch(&repo));
    browser.type_in("file", repo.path().join("try.patch").to_str().unwrap());
    browser.see("#result tbody tr:first-child", "test_mail");
    browser.type_in("confidence", HOME);
    browser.see(".stats div", "Expected catch50%");
    browser.see("#command", "tests/test_mail.py::test_mail");

    // A script's error, or a breach of the content security policy, would be here.
    assert_eq!(
        browser.call("/se/log", json!({"type": "browser"})),
        Ok(json!([]))
    );
}
