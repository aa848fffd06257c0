//! Folders in Claude Code's `additionalDirectories`.

use approvald_fixture::Fixture;
use serde_json::json;

use super::{expect, under};

const LOCAL: &str = ".claude/settings.local.json";

fn listing(folders: &[&str]) -> String {
    json!({"permissions": {"additionalDirectories": folders}}).to_string()
}

#[test]
fn a_listed_folder_is_workspace_but_for_what_is_protected_or_sensitive() {
    let fixture = Fixture::lived_in();
    fixture.sh("mkdir -p ~/code && git init -q ~/code/lib");
    fixture.write("../.claude/settings.json", listing(&["~/code", "~/.ssh", "/etc", "~", "/"]));
    fixture.write(LOCAL, listing(&["../storefront/"]));
    expect(
        &under(&fixture, ""),
        "pass echo x > ../storefront/app.py
         pass echo x > ~/code/lib/a.rs
         pass git -C ~/code/lib commit -m a
         ask  echo x > ../storefront/.env
         ask  echo x > ~/code/lib/.github/workflows/ci.yml
         ask  rm -rf ../storefront
         ask  rm -rf ~/code/lib
         ask  echo x > ../storefront2/app.py
         ask  echo x > ~/Documents/thesis.md
         ask  echo x > ~/.ssh/config
         ask  echo x > /etc/hosts",
    );
}

#[test]
fn an_entry_that_came_from_a_remote_is_not_the_persons() {
    let fixture = Fixture::lived_in();
    let verdicts = |table: &str| expect(&under(&fixture, ""), table);
    fixture.write(".claude/settings.json", listing(&["../Documents"]));
    fixture.sh("git commit -qm folders .claude/settings.json");
    verdicts("pass echo x > ~/Documents/a");
    fixture.sh("git update-ref refs/remotes/origin/theirs HEAD");
    verdicts("ask echo x > ~/Documents/a");
    fixture.write(".claude/settings.json", listing(&["../Documents", "../storefront"]));
    fixture.sh("git commit -qm more .claude/settings.json");
    verdicts("ask echo x > ~/Documents/a \n pass echo x > ~/storefront/a");
}
