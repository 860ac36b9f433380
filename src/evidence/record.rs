//! How often and how lately did this test change? Is it failing now?

use super::{Case, Move, Sheet, decay};
use crate::wording::counted;

/// In steps.
const HALF_LIVES: [f32; 3] = [10.0, 100.0, 1000.0];

/// The age of what never happened.
const NEVER: f32 = 9999.0;

pub(super) fn gather<'a>(case: &'a Case, sheet: &mut Sheet<'a>) {
    let mut oldest = case.tally(0.0f32);
    for how in Move::BOTH {
        let mut rates = case.tally([0.0; HALF_LIVES.len()]);
        let (mut total, mut since) = (case.tally(0.0), case.tally(NEVER));
        for (age, step) in (1..=case.now).rev().zip(case.steps) {
            let moved = step.moved(how);
            if moved.is_empty() {
                continue;
            }
            let weights = HALF_LIVES.map(|half_life| decay(age, half_life));
            for (test, share) in moved.shares() {
                let test = test as usize;
                for (rate, weight) in rates[test].iter_mut().zip(weights) {
                    *rate += weight * share;
                }
                total[test] += 1.0;
                since[test] = age as f32;
                oldest[test] = oldest[test].max(age as f32);
            }
        }
        let (how_named, rates) = (how.name(), case.rows(&rates));
        let rate = |at: usize| rates.iter().map(|rates| rates[at]).collect();
        sheet.add(format!("record.{how_named}.recent"), rate(0));
        sheet.add_ranked(format!("record.{how_named}.lately"), rate(1));
        sheet.add_ranked(format!("record.{how_named}.rate"), rate(2));
        let (total, since) = (case.rows(&total), case.rows(&since));
        sheet.add(format!("record.{how_named}.total"), total.clone());
        sheet.add(format!("record.{how_named}.since"), since.clone());
        if how == Move::Changed {
            sheet.explain("record.changed.rate", move |row| {
                let (total, since) = (total[row], counted(since[row] as usize, "change"));
                (total > 1.0).then(|| format!("changed {total} times, last {since} ago"))
            });
        }
    }
    sheet.add("record.age", case.rows(&oldest));

    let is_failing = |&(test, _): &(u32, _)| case.evidence.timeline.is_failing(test, case.now);
    sheet.add(
        "record.failing",
        case.tests
            .iter()
            .map(|test| f32::from(is_failing(test)))
            .collect(),
    );

    // These tell the model how far to trust the rest.
    let informative = case
        .steps
        .iter()
        .filter(|step| !step.moved(Move::Changed).is_empty());
    sheet.add_constant("history.changes", informative.take(200).count() as f32);
    sheet.add_constant("change.files", case.digest.file_count as f32);
    sheet.add_constant("change.added", case.digest.lines_added as f32);
    sheet.add_constant("change.removed", case.digest.lines_removed as f32);
    sheet.add_constant("change.symbols", case.digest.symbols.len() as f32);
}
