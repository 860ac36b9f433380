//! Finds in the repository the files that a patch's headers name.

use diffy::patch_set::{FileOperation, FilePatch};

use super::apply::PatchedTree;

/// Git's prefixes for the two sides, with those of `diff.mnemonicPrefix`.
const GIT_ROOTS: [&str; 6] = ["a", "b", "c", "i", "o", "w"];

/// Whether a patch's names start with a folder that is not in the repository: `b/`, `shop-1.2/`.
pub enum Roots {
    Present,
    Absent,
    /// The patch only creates or deletes, or compares files of different names.
    Unknown,
}

impl Roots {
    /// A file that is modified is named twice, which shows what differs between the sides.
    pub fn of(patches: &[FilePatch<'_, str>], tree: &PatchedTree) -> Self {
        let shown = patches.iter().find_map(|patch| {
            let FileOperation::Modify { original, modified } = patch.operation() else {
                return None;
            };
            if original == modified {
                return tree.has(modified).then_some(Self::Absent);
            }
            (original.split_once('/')?.1 == modified.split_once('/')?.1).then_some(Self::Present)
        });
        shown.unwrap_or(Self::Unknown)
    }

    /// The paths that a patch reads and writes.
    pub fn paths(
        &self,
        operation: &FileOperation<'_, str>,
        tree: &PatchedTree,
    ) -> (Option<String>, Option<String>) {
        let (from, to) = match operation {
            FileOperation::Create(name) => (None, Some(self.strip(name).to_owned())),
            FileOperation::Delete(name) => (Some(self.locate([name, name], tree)), None),
            FileOperation::Modify { original, modified } => {
                let path = self.locate([modified, original], tree);
                (Some(path.clone()), Some(path))
            }
            // These come from git's own header lines, which have no roots.
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(from.to_string()), Some(to.to_string()))
            }
        };
        // Lines that were copied from a terminal may be padded.
        let unpadded = |path: String| match path.ends_with(' ') && !tree.has(&path) {
            true => path.trim_end().to_owned(),
            false => path,
        };
        (from.map(unpadded), to.map(unpadded))
    }

    fn strip<'a>(&self, name: &'a str) -> &'a str {
        match (self, name.split_once('/')) {
            (Self::Present, Some((_, rest))) => rest,
            (Self::Unknown, Some((root, rest))) if GIT_ROOTS.contains(&root) => rest,
            _ => name.trim_start_matches("./"),
        }
    }

    fn locate(&self, names: [&str; 2], tree: &PatchedTree) -> String {
        let likeliest = self.strip(names[0]);
        if matches!(self, Self::Present | Self::Absent) || tree.has(likeliest) {
            return likeliest.to_owned();
        }
        // `diff` may be given any two paths, such as `cart.py.orig` and `/home/me/shop/cart.py`.
        let mut tails = names.into_iter().flat_map(|name| {
            let starts = name.match_indices('/').map(|(slash, _)| slash + 1);
            [0].into_iter().chain(starts).map(|start| &name[start..])
        });
        let found = tails.find(|path| tree.has(path));
        found.unwrap_or(likeliest).to_owned()
    }
}
