//! Saving work before a call destroys it, and bringing it back.

mod before;

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use crate::sandbox::{Heard, Sandbox};

impl Sandbox {
    pub fn saved(&self) -> Vec<Value> {
        serde_json::from_value(self.json(&["saved", "list", "--json"])).unwrap()
    }

    /// The newest saved copy of a file.
    #[track_caller]
    pub fn saved_copy(&self, path: &str) -> String {
        let entries = self.json(&["saved", "list", path, "--json"]);
        self.ok(&["saved", "show", entries[0]["id"].as_str().expect("nothing is saved"), path, "--reveal"])
    }
}
