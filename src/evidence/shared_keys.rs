//! What moved when these files, folders or functions were edited before?

use super::{Case, Move, Sheet, decay, postings::Postings};
use crate::history::terms::{Bag, Term};

/// In steps.
const HALF_LIFE: f32 = 1000.0;

/// Edits that are imagined to have moved nothing, so that one coincidence is no certainty.
const DOUBT: f32 = 2.0;

/// The key that has most surely moved a test.
#[derive(Clone, Copy)]
struct Strongest {
    key: Term,
    together: u32,
    edits: usize,
}

pub(super) fn gather<'a>(case: &'a Case, sheet: &mut Sheet<'a>) {
    let digests = || {
        case.evidence.timeline.steps[..case.now]
            .iter()
            .map(|step| &step.digest)
    };
    let as_they_are = |keys: &Bag| keys.terms().map(|key| (key, key)).collect();
    let files = case
        .digest
        .files
        .terms()
        .map(|file| (file, case.first_path(file)));
    weigh(
        case,
        sheet,
        "file",
        files.collect(),
        case.steps.iter().map(|step| &step.files),
    );
    weigh(
        case,
        sheet,
        "symbol",
        as_they_are(&case.digest.symbols),
        digests().map(|past| &past.symbols),
    );
    weigh(
        case,
        sheet,
        "folder",
        as_they_are(&case.digest.folders),
        digests().map(|past| &past.folders),
    );
    weigh(
        case,
        sheet,
        "kind",
        as_they_are(&case.digest.kinds),
        digests().map(|past| &past.kinds),
    );
}

/// Each key comes as the change names it, and as the past does.
fn weigh<'a>(
    case: &'a Case,
    sheet: &mut Sheet<'a>,
    view: &str,
    keys: Vec<(Term, Term)>,
    past: impl Iterator<Item = &'a Bag>,
) {
    let postings = Postings::new(keys.iter().map(|&(_, key)| key), past.map(|keys| [keys]));
    for how in Move::BOTH {
        let (mut sum, mut odds, mut most) = (case.tally(0.0), case.tally(0.0), case.tally(0.0f32));
        let mut strongest = case.tally(None);
        let mut together = case.tally(0u32);
        let (mut moved, mut known_keys) = (Vec::new(), 0.0);
        for &(key, past_key) in &keys {
            let steps = postings
                .holders(past_key)
                .iter()
                .map(|&(step, _)| step as usize);
            let steps: Vec<_> = (steps.filter(|&step| case.steps[step].shows(how)))
                .map(|step| (&case.steps[step], decay(case.now - step, HALF_LIFE)))
                .collect();
            let total = steps.iter().map(|(_, weight)| weight).sum::<f32>() + DOUBT;
            known_keys += 1.0 - DOUBT / total;
            for (step, weight) in &steps {
                for (test, share) in step.moved(how).shares() {
                    let test = test as usize;
                    sum[test] += share * weight / total;
                    together[test] += 1;
                    if together[test] == 1 {
                        moved.push(test);
                    }
                }
            }
            for test in moved.drain(..) {
                let (together, edits) = (std::mem::take(&mut together[test]), steps.len());
                let chance = together as f32 / (edits as f32 + DOUBT);
                most[test] = most[test].max(together as f32);
                if chance > odds[test] {
                    odds[test] = chance;
                    strongest[test] = Some(Strongest {
                        key,
                        together,
                        edits,
                    });
                }
            }
        }

        let name = format!("keys.{view}.{}", how.name());
        sheet.add(format!("{name}.most"), case.rows(&most));
        sheet.add_ranked(format!("{name}.sum"), case.rows(&sum));
        if view == "kind" {
            continue;
        }
        sheet.add(format!("{name}.odds"), case.rows(&odds));
        sheet.add_constant(
            &format!("{name}.known"),
            known_keys / keys.len().max(1) as f32,
        );
        let strongest = case.rows(&strongest);
        sheet.explain(&format!("{name}.sum"), move |row| {
            let Strongest {
                key,
                together,
                edits,
            } = strongest[row]?;
            let key = case.spelling.get(key).filter(|key| !key.is_empty())?;
            let verb = if how == Move::Changed {
                "changed in"
            } else {
                "was edited along with"
            };
            Some(match edits {
                1 => format!("{verb} the one past edit to {key}"),
                _ => format!("{verb} {together} of the {edits} past edits to {key}"),
            })
        });
    }
}
