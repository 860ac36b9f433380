//! Reads PICT's model language: parameters, then groups, then constraints.

mod comparison;
mod constraints;
mod cursor;

use std::sync::LazyLock;

use itertools::Itertools;
use miette::{Result, ensure};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{
    model::{Choice, Constraint, Group, Model, Parameter, Syntax},
    solver::{self, Solver},
    source::Source,
    space::Space,
};

/// Of all parameters together.
const MAX_VALUES: usize = 100_000;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A name may hold nearly anything, so only its brackets give a constraint away.
static CONSTRAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u) ^ (?:
            (?: if | not | [\x20\t(] )* (?: \[ | $ | is (?:nega|posi)tive (?u:[^:]*) \[ )
          | (?: if | not ) (?: not | [\x20\t(] )* is (?:nega|posi)tive
        )",
    )
});
static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)^(cover[ \t]*)?\{"));
static CONDITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)[ \t]when[ \t]+((?:not|[ \t(])*\[)"));

impl Model {
    pub fn parse(source: &Source, syntax: Syntax) -> Result<Self> {
        let mut model = Self {
            source: source.clone(),
            syntax,
            space: Space::default(),
            parameters: Vec::new(),
            columns: FxHashMap::default(),
            choices: Vec::new(),
            submodels: Vec::new(),
            groups: Vec::new(),
            constraints: Vec::new(),
            notes: Vec::new(),
        };
        let lines = source.text.lines().map(str::trim);
        let mut lines = lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .peekable();
        let is_group = |line: &str| GROUP.is_match(line) && !line.contains(':');
        let is_parameter = |line: &str| !CONSTRAINT.is_match(line) && !is_group(line);

        let mut conditions = Vec::new();
        while let Some(line) = lines.next_if(|line| is_parameter(line)) {
            let condition = model.read_parameter(source, line)?;
            conditions.extend(condition.map(|text| (model.parameters.len() - 1, text)));
        }
        ensure!(
            !model.inputs().is_empty(),
            help = "begin it with lines such as `os: linux, macos, windows`",
            "{} has no parameters",
            source.name
        );
        while let Some(line) = lines.next_if(|line| !CONSTRAINT.is_match(line)) {
            model.read_group(source, line)?;
        }
        let mut compared = 0;
        for (column, text) in conditions {
            let condition = constraints::condition(&mut model, source, text, &mut compared)?;
            let absent = model.among(column, Choice::is_absent);
            model.constraints.push(Constraint {
                formula: condition.if_else(!absent.clone(), absent),
                span: source.span(text),
            });
        }
        if let Some(line) = lines.next() {
            let rest = &source.text[source.span(line).start..];
            let constraints = constraints::all(&mut model, source, rest, compared)?;
            model.constraints.extend(constraints);
        }
        model.examine()?;
        Ok(model)
    }

    /// Reads `name [@ N]: value, ... [WHEN condition]`, and gives the condition.
    fn read_parameter<'a>(&mut self, source: &Source, line: &'a str) -> Result<Option<&'a str>> {
        let separator = self.syntax.value_separator;
        let Some((head, list)) = line.split_once(':').or_else(|| line.split_once(separator)) else {
            let help =
                "write `name: value, value`; the first constraint starts with IF, NOT, ( or [";
            return Err(source.error(line, "this parameter has no values", help));
        };
        let (name, strength) = match head.split_once('@').map(|(name, n)| (name, count(n))) {
            Some((name, Some(strength))) => (name.trim(), Some(strength)),
            _ => (head.trim(), None),
        };
        if self.column(name).is_some() {
            let help = "rename one; names that differ only in case need --case-sensitive";
            return Err(source.error(name, format!("`{name}` is defined twice"), help));
        }
        let (list, condition) = match CONDITION
            .captures(list)
            .and_then(|c| c.get(0).zip(c.get(1)))
        {
            Some((when, start)) => (&list[..when.start()], Some(&list[start.start()..])),
            None => (list, None),
        };

        let choices = list
            .split(separator)
            .flat_map(|text| self.read_choices(text.trim()));
        let choices = choices.unique_by(|choice| (choice.names.clone(), choice.negative));
        let mut choices = choices.take(MAX_VALUES + 1).collect_vec();
        if self.choices.len() + choices.len() > MAX_VALUES {
            let limit = format!("a model has at most {MAX_VALUES} values");
            return Err(source.error(name, limit, "split it, or merge values that act alike"));
        }
        if choices.iter().all(|choice| choice.negative) {
            let message = format!("`{name}` has only negative values");
            return Err(source.error(list.trim(), message, "add a value that is valid"));
        }
        if condition.is_some() {
            choices.push(Choice {
                names: Vec::new(),
                negative: false,
                weight: 1,
            });
        }
        self.columns
            .insert(self.syntax.fold(name), self.space.width());
        self.space.add_column(choices.len());
        self.choices.extend(choices);
        self.parameters.push(Parameter {
            name: name.to_owned(),
            strength,
        });
        Ok(condition)
    }

    /// Reads `[~]name | alias [(weight)]`, or `<parameter>` for all the values of an earlier one.
    fn read_choices(&self, text: &str) -> Vec<Choice> {
        let reference = text
            .strip_prefix('<')
            .and_then(|text| text.strip_suffix('>'));
        if let Some(column) = reference.and_then(|name| self.column(name)) {
            let choices = self.choices[self.space.values(column)].iter();
            return choices
                .filter(|choice| !choice.is_absent())
                .cloned()
                .collect();
        }
        let weighted = text
            .strip_suffix(')')
            .and_then(|text| text.rsplit_once('('));
        let weighted = weighted.and_then(|(names, weight)| Some((names, count(weight)?)));
        let (names, weight) = weighted.unwrap_or((text, 1));
        let unmarked = names.strip_prefix(self.syntax.negative_prefix);
        let names = unmarked.unwrap_or(names).split(self.syntax.alias_separator);
        vec![Choice {
            names: names.map(|name| name.trim().to_owned()).collect(),
            negative: unmarked.is_some(),
            weight: weight.try_into().unwrap_or(u32::MAX),
        }]
    }

    /// Reads `[COVER] { a, b } [@ N]`.
    fn read_group(&mut self, source: &Source, line: &str) -> Result<()> {
        let malformed = |part, message| {
            let help =
                "parameters come first, then groups such as `{ a, b, c } @ 2`, then constraints";
            source.error(part, message, help)
        };
        let opening = GROUP.captures(line);
        let opening = opening.ok_or_else(|| malformed(line, "expected a group or a constraint"))?;
        let is_submodel = opening.get(1).is_none();
        let body = line[opening[0].len()..].split_once('}');
        let body = body.filter(|(names, _)| !names.trim().is_empty());
        let (names, tail) =
            body.ok_or_else(|| malformed(line, "expected names between { and }"))?;
        let tail = tail.trim();
        let strength = tail.strip_prefix('@').and_then(count);
        if strength.is_none() && !(tail.is_empty() && is_submodel) {
            return Err(malformed(tail, "expected @ and a strength of 1 or more"));
        }

        let resolve = |separator| -> Result<Vec<usize>, &str> {
            let names = names.trim().split(separator).map(str::trim);
            names.map(|name| self.column(name).ok_or(name)).collect()
        };
        let columns = match resolve(',').or_else(|_| resolve(self.syntax.value_separator)) {
            Ok(columns) => columns.into_iter().sorted().dedup().collect_vec(),
            Err(name) if is_submodel => {
                let at = source.line(source.span(line).start);
                self.notes.push(format!(
                    "{}:{at}: the sub-model is left out, as there is no parameter `{name}`",
                    source.name
                ));
                return Ok(());
            }
            Err(name) => return Err(constraints::unknown_parameter(self, source, name, name)),
        };
        if strength.is_some_and(|strength| strength > columns.len()) {
            let help = format!("it can be at most {}", columns.len());
            return Err(source.error(tail, "the strength exceeds the size of the group", help));
        }
        let groups = if is_submodel {
            &mut self.submodels
        } else {
            &mut self.groups
        };
        groups.push(Group { columns, strength });
        Ok(())
    }

    /// Refuses a model without a valid row, and notes the values that no valid row has.
    fn examine(&mut self) -> Result<()> {
        let kinds = self.kinds();
        if let Some(rules) = solver::clash(&kinds[0])? {
            let constraints = rules.iter().filter_map(|&rule| self.constraints.get(rule));
            let spans = constraints.map(|c| c.span.clone()).collect_vec();
            let lines = spans
                .iter()
                .map(|span| self.source.line(span.start))
                .sorted()
                .dedup()
                .join(", ");
            let row = if spans.len() < rules.len() {
                "row without negative values"
            } else {
                "row"
            };
            let message = match spans.len() {
                1 => format!("no {row} satisfies the constraint on line {lines}"),
                _ => format!("no {row} satisfies the constraints on lines {lines} together"),
            };
            return Err(self.source.error_at(
                spans,
                message,
                "loosen or remove one that is marked",
            ));
        }
        let mut unreachable = (0..self.choices.len())
            .filter(|&v| !self.choices[v].is_absent())
            .collect_vec();
        for mut solver in kinds.iter().map(Solver::new) {
            for value in std::mem::take(&mut unreachable) {
                if !solver.reaches(&[value])? {
                    unreachable.push(value);
                }
            }
        }
        if !unreachable.is_empty() {
            let values = self.describe(&unreachable);
            self.notes
                .push(format!("the constraints rule out {values}"));
        }
        Ok(())
    }
}

pub fn number(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// A number of 1 or more. As in PICT, a fraction is cut off.
fn count(text: &str) -> Option<usize> {
    number(text)
        .map(|number| number as usize)
        .filter(|&count| count > 0)
}
