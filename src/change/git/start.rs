//! libgit2's global settings.
#![expect(unsafe_code, reason = "libgit2 has no other way to set these")]

/// In milliseconds.
const SERVER_TIMEOUT: i32 = 60_000;

/// Starts libgit2 as suits a short-lived program. Without this it starts itself, more slowly.
///
/// # Safety
///
/// No other thread may exist yet: this writes to the environment and to libgit2's globals.
pub unsafe fn start_git() {
    // SAFETY: the caller vouches that nothing reads these meanwhile.
    unsafe {
        // git itself does not hash each object that it reads; doing so is a quarter of a sync.
        certificates::without(|| git2::opts::strict_hash_verification(false));
        let _ = git2::opts::set_server_connect_timeout_in_milliseconds(SERVER_TIMEOUT);
        let _ = git2::opts::set_server_timeout_in_milliseconds(SERVER_TIMEOUT);
    }
}

/// With OpenSSL, libgit2 parses every trusted certificate as it starts. That takes a quarter of a
/// prediction's time, and only a fetch needs them.
#[cfg(all(unix, not(target_vendor = "apple")))]
pub(super) mod certificates {
    use std::{env, sync::Once};

    use openssl_probe::ENV_CERT_FILE;

    pub(super) unsafe fn without(start: impl FnOnce()) {
        let chosen = env::var_os(ENV_CERT_FILE);
        // SAFETY: as for `start_git`.
        unsafe {
            env::set_var(ENV_CERT_FILE, "/dev/null");
            start();
            match chosen {
                Some(file) => env::set_var(ENV_CERT_FILE, file),
                None => env::remove_var(ENV_CERT_FILE),
            }
        }
    }

    pub fn load() {
        static LOADED: Once = Once::new();
        LOADED.call_once(|| {
            if let Some(file) = openssl_probe::probe().cert_file {
                // SAFETY: only a fetch reads them, and each waits here first. If the file can't be
                // read, the fetch says that it does not trust the server.
                let _ = unsafe { git2::opts::set_ssl_cert_file(file) };
            }
        });
    }
}

/// Here libgit2 asks the system, and only when it connects.
#[cfg(not(all(unix, not(target_vendor = "apple"))))]
pub(super) mod certificates {
    pub(super) unsafe fn without(start: impl FnOnce()) {
        start();
    }

    pub fn load() {}
}
