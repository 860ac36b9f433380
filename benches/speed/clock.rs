//! Wall time, in seconds.

use std::time::Instant;

/// Quick commands are timed this often, and the median is kept.
pub const REPEATS: usize = 7;

/// Takes the name of what was timed, and its seconds.
pub type Report<'a> = &'a mut dyn FnMut(&str, f64);

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn median(time: impl FnMut(usize) -> f64) -> f64 {
    let mut times: Vec<f64> = (0..REPEATS).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[REPEATS / 2]
}
