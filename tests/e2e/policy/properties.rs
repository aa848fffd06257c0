//! What holds of any mix of commands and policies.

use approvald_fixture::Fixture;
use approvald_schema::assessment::Assessment;
use approvald_schema::call::Call;
use fastrand::Rng;

use super::{builder, situation, under, verdict, versions};

const COMMANDS: &[&str] = &[
    "ls",
    "cat .env",
    "cat README.md",
    "echo x > src/lib.rs",
    "echo x > docs/faq.md",
    "echo x > .github/workflows/ci.yml",
    "echo x > ~/Documents/thesis.md",
    "cargo build",
    "cargo publish",
    "git add .",
    "pkill node",
    "rm -rf /",
];

/// A policy takes at most one line of each group.
const KEYS: &[&[&str]] = &[
    &["profile = 'readonly'", "profile = 'cautious'", "profile = 'permissive'", "profile = 'unrestricted'"],
    &["ceiling = 'low'", "ceiling = 'medium'", "ceiling = 'high'"],
    &["protected = ['docs/']", "protected = ['src/**', 'docs/faq.md']"],
    &["secret = ['README.md']"],
    &["always_writable = ['src/']", "always_writable = ['~/Documents/']"],
    &["git.writes = 'allow'", "git.writes = 'deny'"],
    &[
        "rules = [{ command = 'cargo *', action = 'allow' }]",
        "rules = [{ command = 'cargo', action = 'ask' }]",
        "rules = [{ command = 'cargo', action = 'deny' }, { command = 'pkill *', action = 'allow' }]",
    ],
    &["roles.r.writes = []", "roles.r.writes = ['src/', 'docs/']", "roles.r.writes = ['.github/workflows/']"],
    &["roles.r.profile = 'cautious'", "roles.r.profile = 'unrestricted'"],
];

fn policy(rng: &mut Rng) -> String {
    let lines: Vec<&str> = KEYS.iter().filter_map(|group| group.get(rng.usize(..group.len() * 3)).copied()).collect();
    lines.join("\n")
}

#[test]
fn combining_assessments_is_order_free_and_never_lowers_one() {
    let (fixture, mut rng) = (Fixture::lived_in(), Rng::with_seed(7));
    for _ in 0..60 {
        let policy = policy(&mut rng);
        let situation = under(&fixture, &policy);
        let assess = |command: &str| situation.assess(&Call::shell(command, &fixture.project));
        let outcome = |assessment: &Assessment| (assessment.verdict(), assessment.level());
        let mut chain: Vec<&str> = (0..rng.usize(2..5)).map(|_| COMMANDS[rng.usize(..COMMANDS.len())]).collect();
        let alone: Vec<Assessment> = chain.iter().map(|command| assess(command)).collect();
        let highest =
            (alone.iter().map(Assessment::verdict).max().unwrap(), alone.iter().map(Assessment::level).max().unwrap());
        for joint in ["; ", " && ", " || "] {
            rng.shuffle(&mut chain);
            let mut whole = assess(&chain.join(joint));
            assert_eq!(outcome(&whole), highest, "{chain:?} under {policy}");
            let kept = |what: &String| whole.reasons.iter().any(|reason| reason.what == *what);
            assert!(alone.iter().flat_map(|one| &one.reasons).all(|reason| kept(&reason.what)), "{chain:?}");
            rng.shuffle(&mut whole.reasons);
            assert_eq!(outcome(&whole), highest);
        }
    }
}

#[test]
fn an_untrusted_version_never_loosens_and_always_tightens() {
    let (fixture, mut rng) = (Fixture::lived_in(), Rng::with_seed(11));
    for _ in 0..150 {
        let (trusted, edited, in_role) = (policy(&mut rng), policy(&mut rng), rng.bool());
        let with = |texts: &[&str]| {
            let mut builder = builder(&fixture, "");
            builder.project.policy = Some(versions(texts));
            builder.agent_type = in_role.then(|| "r".to_owned());
            situation(&fixture, builder)
        };
        let (before, as_written, in_force) = (with(&[&trusted]), with(&[&edited]), with(&[&trusted, &edited]));
        for command in COMMANDS {
            let floor = verdict(&before, command).max(verdict(&as_written, command));
            assert!(verdict(&in_force, command) >= floor, "{command}, in role: {in_role}\n{trusted}\n--\n{edited}");
        }
    }
}
