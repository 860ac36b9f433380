use std::process::ExitCode;

/// An index is many small allocations, which the system's allocator is slow to make and free.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[expect(unsafe_code, reason = "libgit2 must be set up before any thread is")]
fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    unsafe { testcast::change::start_git() };
    testcast::cli::main()
}
