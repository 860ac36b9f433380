//! Names for things, each with a type of its own so that they can't be mixed up.

use std::{borrow::Borrow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id! {
    /// A test within a suite, such as `tests/test_cart.py::TestTax::test_rounding`.
    TestId
}

id! {
    /// The full hash of a git commit, in lower-case hexadecimal.
    CommitId
}

id! {
    /// The full hash of one version of a file's content.
    BlobId
}

id! {
    /// The hash of a run's content, which names its file in the store.
    RunId
}

impl TestId {
    /// The function of which this is one parameter, for an id such as `test_a.py::test_b[1]`. Only
    /// a report whose ids are taken as they stand gives such ids.
    pub fn function(&self) -> Option<&str> {
        let name = self.0.strip_suffix(']')?.find("::")?;
        Some(&self.0[..name + self.0[name..].find('[')?])
    }
}

impl CommitId {
    /// The start of the hash, for messages.
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}
