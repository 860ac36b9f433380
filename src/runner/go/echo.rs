//! Keeps the events as a report, and shows what the user would have seen without `-json`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::runner::Command;

pub struct Echo {
    is_raw: bool,
    is_verbose: bool,
    /// The output of tests that have not ended, by package and top-level test.
    held: BTreeMap<(String, String), String>,
    pub events: String,
}

impl Echo {
    pub fn new(command: &Command) -> Self {
        Self {
            is_raw: command.has(&["-json", "--json"]),
            is_verbose: command
                .args
                .iter()
                .any(|arg| arg == "-v" || arg == "-v=true"),
            held: BTreeMap::new(),
            events: String::new(),
        }
    }

    pub fn show(&mut self, line: String) -> Option<String> {
        let event = serde_json::from_str(&line).unwrap_or(Value::Null);
        // What a package prints outside its tests may say why none of them started.
        if event["Action"] != "output" || event["Test"].is_null() {
            self.events.extend([&line, "\n"]);
        }
        if self.is_raw || !event.is_object() {
            return Some(line);
        }
        let [action, package, test, output] =
            ["Action", "Package", "Test", "Output"].map(|key| event[key].as_str().unwrap_or(""));
        let key = (package.to_owned(), test.split('/').next()?.to_owned());
        let text = match (action, test) {
            (_, "") if output == "PASS\n" && !self.is_verbose => return None,
            // A panic or a time-out ends a package, and not its tests.
            ("fail", "") => self
                .held
                .extract_if(.., |(own, _), _| own == package)
                .map(|(_, text)| text)
                .collect(),
            _ if test.is_empty() || self.is_verbose => output.to_owned(),
            ("fail", _) => self.held.remove(&key)?,
            ("pass" | "skip", _) if !test.contains('/') => return self.held.remove(&key).and(None),
            _ if output.starts_with("=== ") => return None,
            _ => {
                self.held.entry(key).or_default().push_str(output);
                return None;
            }
        };
        (!text.is_empty()).then(|| text.trim_end_matches('\n').to_owned())
    }
}
