//! How long work tells whoever waits for it what is going on.

/// Receives news from long work: a terminal shows a bar, and the web application a status line.
pub trait Progress: Send + Sync {
    /// A stage of `steps` steps begins, and the one before it is over.
    fn stage(&self, name: &str, steps: usize);

    /// One step of the current stage is done.
    fn step(&self);

    /// Something that the user should know, and that does not stop the work.
    fn note(&self, text: &str);
}

/// Discards all news.
pub struct Silent;

impl Progress for Silent {
    fn stage(&self, _name: &str, _steps: usize) {}

    fn step(&self) {}

    fn note(&self, _text: &str) {}
}
