//! Finding the program that a command's first word names.

use std::{
    env,
    path::{Path, PathBuf, is_separator},
    process::Command,
};

/// What Windows can start, in the order of its shell. Unlike that shell, `Command` tries only
/// `.exe`, and npm, Maven, Gradle and RSpec come as batch files.
const WINDOWS_EXTENSIONS: [&str; 3] = ["exe", "bat", "cmd"];

/// A process that starts in `folder`, with the program that a shell there would find.
pub fn process_in(folder: &Path, program: &str) -> Command {
    // Whether `./mvnw` starts from our folder or the child's differs between systems.
    let named = match program.contains(is_separator) {
        true => folder.join(program),
        false => program.into(),
    };
    let search = env::var_os("PATH").filter(|_| cfg!(windows));
    let found = search.and_then(|search| with_extension(&named, env::split_paths(&search)));
    let mut process = Command::new(found.unwrap_or(named));
    process.current_dir(folder);
    process
}

/// An absolute `program` is the same in each of the folders.
fn with_extension(program: &Path, folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    let places = folders.filter(|folder| folder.is_absolute());
    places
        .map(|folder| folder.join(program))
        .flat_map(|path| WINDOWS_EXTENSIONS.map(|extension| path.with_added_extension(extension)))
        .find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_batch_file_is_found_as_the_shell_of_windows_finds_it() {
        let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
        let [first, second] = folders.each_ref().map(|folder| folder.path());
        for (folder, names) in [
            (first, ["npm", "npm.cmd", "python3.12.bat"]),
            (second, ["npm.exe", "mvnw", "mvnw.cmd"]),
        ] {
            for name in names {
                fs::write(folder.join(name), "").unwrap();
            }
        }
        let find =
            |program: &Path| with_extension(program, [first.into(), second.into()].into_iter());
        assert_eq!(find("npm".as_ref()), Some(first.join("npm.cmd")));
        assert_eq!(
            find("python3.12".as_ref()),
            Some(first.join("python3.12.bat"))
        );
        assert_eq!(find(&second.join("mvnw")), Some(second.join("mvnw.cmd")));
        assert_eq!(find("go".as_ref()), None);
    }
}
