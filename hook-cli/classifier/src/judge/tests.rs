//! The judge on a machine that cannot be had in a scratch folder. `tests/e2e/policy` has the rest.

use approvald_schema::config::Policy;

use super::*;
use crate::policy::Bare;

fn rulebook() -> Rulebook {
    let policy = Arc::new(MergedPolicy::in_force(&[Policy::default()], &[Policy::default()]));
    Rulebook {
        workspace: Some("/home/user/Shop".into()),
        created: Vec::new(),
        policy,
        roles: Vec::new(),
        standing: Vec::new(),
        confirmed: BTreeSet::new(),
        holds: Vec::new(),
        frozen: false,
        unknown_policy: None,
        state: "/home/user/Library/Application Support/approvald".into(),
        binaries: None,
        displaced: Vec::new(),
    }
}

#[test]
fn emptying_a_temporary_folder_asks_and_emptying_a_folder_in_it_passes() {
    let (rulebook, machine) = (rulebook(), Bare { folds_case: false });
    let verdicts = ["/tmp/*", "/tmp/trial/*"].map(|path| {
        let part = Part { effects: vec![Effect::Delete { path: path.into(), tree: true }], ..Part::default() };
        Judge::new(&rulebook, &machine, |_| rulebook.policy.clone()).assess(&Call::shell("", "/"), vec![part]).verdict()
    });
    assert_eq!(verdicts, [Verdict::Ask, Verdict::Pass]);
}

#[test]
fn case_is_ignored_where_the_file_system_ignores_it() {
    let rulebook = rulebook();
    for (command, expected) in [
        ("touch .GitHub/Workflows/ci.yml", [Verdict::Pass, Verdict::Ask]),
        ("touch jenkinsfile", [Verdict::Pass, Verdict::Ask]),
        ("touch .APPROVALD.toml", [Verdict::Pass, Verdict::Ask]),
        ("cat .ENV", [Verdict::Pass, Verdict::Ask]),
        ("touch /home/user/shop/a", [Verdict::Ask, Verdict::Pass]),
        ("rm -rf /HOME/USER", [Verdict::Ask, Verdict::Refuse]),
        ("cat ~/library/application\\ support/approvald/keys/approver", [Verdict::Pass, Verdict::Refuse]),
    ] {
        let verdicts = [false, true].map(|folds_case| {
            let (machine, call) = (Bare { folds_case }, Call::shell(command, "/home/user/Shop"));
            Judge::new(&rulebook, &machine, |_| rulebook.policy.clone())
                .assess(&call, crate::read::parts(&call, &machine))
                .verdict()
        });
        assert_eq!(verdicts, expected, "{command}");
    }
}
