//! Starting the runner, passing signals on to it, and waiting for its end.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use signal_hook::consts::{SIGINT, TERM_SIGNALS};

const POLL: Duration = Duration::from_millis(10);

/// How long to wait for output after the end: a server that a test left may hold the pipe open.
const LINGER: Duration = Duration::from_secs(1);

/// The last signal that has not been passed on, or 0. Handlers are installed on first use.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| {
    let last = Arc::new(AtomicUsize::new(0));
    let signals = TERM_SIGNALS.iter();
    #[cfg(unix)]
    let signals = signals.chain(&[signal_hook::consts::SIGHUP]);
    for &signal in signals {
        signal_hook::flag::register_usize(signal, last.clone(), signal as usize)
            .expect("these signals can be caught");
    }
    last
});

/// How a command ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exit {
    /// As a shell gives it: 128 more than a signal's number.
    pub code: i32,
    /// testcast got a signal to stop.
    pub interrupted: bool,
    /// A signal ended the command, which may have crashed.
    pub killed: bool,
    pub timed_out: bool,
}

impl Exit {
    pub fn is_success(self) -> bool {
        self.code == 0
    }

    /// Whether the command did not get to end by itself.
    pub fn is_cut_short(self) -> bool {
        self.interrupted || self.killed || self.timed_out
    }

    /// The end of two commands in a row. An earlier failure stands.
    pub fn then(self, next: Self) -> Self {
        let code = if self.is_success() {
            next.code
        } else {
            self.code
        };
        Self { code, ..next }
    }

    fn of(status: ExitStatus, received: Option<i32>, timed_out: bool) -> Self {
        let interrupted = received.is_some();
        #[cfg(unix)]
        let received = std::os::unix::process::ExitStatusExt::signal(&status).or(received);
        let code = match (status.code(), received) {
            // Tests that were told to stop have not passed, whatever their runner says.
            (None | Some(0), Some(signal)) => 128 + signal,
            (code, _) => code.unwrap_or(1),
        };
        Self {
            code,
            killed: status.code().is_none(),
            interrupted,
            timed_out,
        }
    }
}

/// Starts commands. By default they share the user's terminal and take as long as they like.
#[derive(Default)]
pub struct Launcher {
    unattended: Option<(File, Duration)>,
    env: Vec<(String, std::ffi::OsString)>,
}

impl Launcher {
    /// Commands write to `log`, and are killed with all their children once they have taken `limit`.
    pub fn unattended(log: File, limit: Duration) -> Self {
        let unattended = Some((log, limit));
        Self {
            unattended,
            env: Vec::new(),
        }
    }

    pub fn with_env(mut self, name: &str, value: std::ffi::OsString) -> Self {
        self.env.push((name.to_owned(), value));
        self
    }

    /// Whether a signal has come while no command was running.
    pub fn is_interrupted() -> bool {
        SIGNAL.load(SeqCst) != 0
    }

    /// The value of a variable, as commands get it.
    pub(super) fn var(&self, name: &str) -> Option<std::ffi::OsString> {
        let own = self.env.iter().find(|(own, _)| own == name);
        own.map(|(_, value)| value.clone())
            .or_else(|| std::env::var_os(name))
    }

    pub(super) fn run(&self, mut command: Command) -> Result<Exit> {
        if let Some((log, _)) = &self.unattended {
            let copy = || log.try_clone().into_diagnostic();
            command.stdout(copy()?).stderr(copy()?);
        }
        self.wait(self.spawn(command)?, || thread::sleep(POLL))
    }

    /// Runs the command, and shows the user what `show` makes of each line that it prints.
    pub(super) fn watch(
        &self,
        mut command: Command,
        mut show: impl FnMut(String) -> Option<String>,
    ) -> Result<Exit> {
        // One pipe for both streams keeps their order, which says what a line is about.
        let (reader, writer) = io::pipe().into_diagnostic()?;
        command
            .stdout(writer.try_clone().into_diagnostic()?)
            .stderr(writer);
        let child = self.spawn(command)?;
        let (sender, lines) = mpsc::sync_channel(1024);
        thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });

        let mut out: Box<dyn Write> = match &self.unattended {
            Some((log, _)) => Box::new(log),
            None => Box::new(io::stdout()),
        };
        let mut take = |line: Vec<u8>| {
            if let Some(text) = show(String::from_utf8_lossy(&line).into_owned()) {
                // The outcome matters even when nobody reads the output any more.
                writeln!(out, "{text}").ok();
            }
        };
        let exit = self.wait(child, || match lines.recv_timeout(POLL) {
            Ok(line) => take(line),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => thread::sleep(POLL),
        })?;
        let end = Instant::now() + LINGER;
        while let Ok(line) = lines.recv_timeout(end.saturating_duration_since(Instant::now())) {
            take(line);
        }
        Ok(exit)
    }

    fn spawn(&self, mut command: Command) -> Result<Child> {
        LazyLock::force(&SIGNAL);
        for (name, value) in &self.env {
            if command.get_envs().all(|(own, _)| own != name.as_str()) {
                command.env(name, value);
            }
        }
        if self.unattended.is_some() {
            command.stdin(Stdio::null());
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        command.spawn().map_err(|error| {
            let program = command.get_program().display();
            miette!(
                help = "check that it runs without testcast",
                "can't start `{program}`: {error}"
            )
        })
    }

    fn wait(&self, mut child: Child, mut pause: impl FnMut()) -> Result<Exit> {
        let (started, mut received, mut timed_out) = (Instant::now(), None, false);
        loop {
            let status = child.try_wait().into_diagnostic();
            let status = status.wrap_err("can't wait for the tests")?;
            let signal = Some(SIGNAL.swap(0, SeqCst) as i32).filter(|&signal| signal != 0);
            received = signal.or(received);
            if let Some(status) = status {
                return Ok(Exit::of(status, received, timed_out));
            }
            match (&self.unattended, signal) {
                (Some((_, limit)), _) if signal.is_some() || started.elapsed() > *limit => {
                    timed_out = received.is_none();
                    kill_group(&mut child);
                }
                // A terminal sends Ctrl-C to the command too, and a second one skips its clean-up.
                (None, Some(SIGINT)) if io::stdin().is_terminal() => {}
                (None, Some(signal)) => pass_on(&mut child, signal),
                _ => {}
            }
            pause();
        }
    }
}

// These fail only if the child has ended meanwhile, which the next poll finds.

#[cfg(unix)]
fn pass_on(child: &mut Child, signal: i32) {
    use rustix::process::{Pid, Signal, kill_process};
    let signal = Signal::from_named_raw(signal).unwrap_or(Signal::TERM);
    kill_process(Pid::from_child(child), signal).ok();
}

#[cfg(unix)]
fn kill_group(child: &mut Child) {
    use rustix::process::{Pid, Signal, kill_process_group};
    kill_process_group(Pid::from_child(child), Signal::KILL).ok();
}

#[cfg(not(unix))]
fn pass_on(child: &mut Child, _signal: i32) {
    kill_group(child);
}

#[cfg(not(unix))]
fn kill_group(child: &mut Child) {
    // Windows' own `taskkill` also ends what the child has started.
    let id = child.id().to_string();
    Command::new("taskkill")
        .args(["/T", "/F", "/PID", &id])
        .output()
        .ok();
    child.kill().ok();
}
