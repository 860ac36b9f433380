use std::process::ExitCode;

/// An index is many small allocations, which the system's allocator is slow to make and free.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// In milliseconds.
const GIT_SERVER_TIMEOUT: i32 = 60_000;

fn main() -> ExitCode {
    // SAFETY: these set global options of libgit2, and no other thread exists yet to read them.
    #[expect(unsafe_code, reason = "libgit2 has no other way to set these")]
    unsafe {
        // git itself does not hash each object that it reads; doing so is a quarter of a sync.
        git2::opts::strict_hash_verification(false);
        let _ = git2::opts::set_server_connect_timeout_in_milliseconds(GIT_SERVER_TIMEOUT);
        let _ = git2::opts::set_server_timeout_in_milliseconds(GIT_SERVER_TIMEOUT);
    }
    testcast::cli::main()
}
