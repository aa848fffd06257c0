//! The judge on a machine that cannot be had in a scratch folder. `tests/e2e/policy` has the rest.

use approvald_schema::config::Policy;

use super::*;
use crate::policy::Bare;

#[test]
fn case_is_ignored_where_the_file_system_ignores_it() {
    let terms = Arc::new(Terms::in_force(&[Policy::default()], &[Policy::default()]));
    let scene = Scene {
        workspace: Some("/home/user/Shop".into()),
        created: Vec::new(),
        terms: terms.clone(),
        roles: Vec::new(),
        standing: Vec::new(),
        confirmed: BTreeSet::new(),
        holds: Vec::new(),
        frozen: false,
        unknown_policy: None,
        state: "/home/user/Library/Application Support/approvald".into(),
        binaries: None,
        displaced: Vec::new(),
    };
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
            Judge::new(&scene, &machine, |_| terms.clone()).assess(&call, crate::read::parts(&call, &machine)).verdict()
        });
        assert_eq!(verdicts, expected, "{command}");
    }
}
