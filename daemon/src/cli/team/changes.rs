//! A roster, or the difference between two, in plain words.

use std::collections::BTreeSet;

use approvald_classifier::policy::MergedPolicy;
use approvald_schema::config::Policy;
use approvald_schema::team::{Approval, Roster, Threshold};
use serde_json::Value;

/// All that `next` says, if there is none before it. The lines are not escaped.
pub fn changes(before: Option<&Roster>, next: &Roster) -> Vec<String> {
    let (old, new) = (before.map(facts).unwrap_or_default(), facts(next));
    let gone = old.iter().filter(|fact| !new.contains(fact)).map(|fact| format!("- {fact}"));
    let mut lines: Vec<String> =
        gone.chain(new.iter().filter(|fact| !old.contains(fact)).map(|fact| format!("+ {fact}"))).collect();
    let policy = |roster: Option<&Roster>| {
        let policy = roster.and_then(|roster| serde_json::from_value(roster.policy.clone().into()).ok());
        MergedPolicy::in_force(&[policy.unwrap_or_default()], &[Policy::default()])
    };
    let loosenings = policy(before).loosened_by(&policy(Some(next)));
    lines.extend(loosenings.into_iter().map(|loosening| format!("! On every joined machine, the policy {loosening}")));
    lines
}

/// Each thing that a roster says, as one line that stands alone.
pub fn facts(roster: &Roster) -> Vec<String> {
    let mut facts = vec![format!("The next version needs {}", threshold(&roster.admins))];
    for (person, keys) in &roster.people {
        facts.extend(keys.iter().map(|line| format!("{person} signs with {}", key(line))));
    }
    for (group, people) in &roster.groups {
        facts
            .extend(people.iter().collect::<BTreeSet<_>>().into_iter().map(|person| format!("{person} is in {group}")));
    }
    facts.extend(roster.approvals.iter().map(approval));
    facts.extend(roster.revoked.iter().map(|id| format!("The machine, passkey or token {} is revoked", id.short())));
    for (name, value) in &roster.policy {
        match value {
            Value::Array(items) => facts.extend(items.iter().map(|item| format!("The policy's {name} has {item}"))),
            value => facts.push(format!("The policy's {name} is {value}")),
        }
    }
    facts
}

/// By the fingerprint that `ssh-keygen -l` prints, since a comment proves nothing.
fn key(line: &str) -> String {
    let line = line.trim_start_matches('\u{feff}').trim();
    match ssh_key::PublicKey::from_openssh(line).ok() {
        Some(key) => {
            format!("the key {} {}", key.fingerprint(ssh_key::HashAlg::Sha256), key.comment()).trim_end().to_owned()
        }
        None => line.to_owned(),
    }
}

fn threshold(Threshold { count, of }: &Threshold) -> String {
    format!("{count} of {of}")
}

fn approval(entry: &Approval) -> String {
    let paths = (!entry.paths.is_empty()).then(|| format!("a change to {}", entry.paths.join(", ")));
    let classes: Vec<String> = entry.classes.iter().map(|class| class.name()).collect();
    let classes = (!classes.is_empty()).then(|| format!("a call of the class {}", classes.join(", ")));
    let place =
        if entry.repositories.is_empty() { String::new() } else { format!(" in {}", entry.repositories.join(", ")) };
    format!(
        "It takes {} for {}{place}, and the machine's owner {}",
        entry.require.iter().map(threshold).collect::<Vec<_>>().join(" and "),
        paths.into_iter().chain(classes).collect::<Vec<_>>().join(" or "),
        if entry.counts_owner { "counts" } else { "does not count" }
    )
}
