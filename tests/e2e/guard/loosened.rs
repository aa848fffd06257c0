//! The tree guard under rules on paths, exemptions and the host's additional folders.

use approvald_fixture::Fixture;

use super::{HANDED, OPAQUE, TAMPER, configured};
use crate::sandbox::{CI, Sandbox};

#[test]
fn an_exempt_file_is_neither_guarded_nor_audited_once_that_is_trusted() {
    let sandbox = configured("exempt = ['.github/workflows/ci.yml']");
    sandbox.look();
    sandbox.call(HANDED, TAMPER);
    assert!(!sandbox.is_tampered());
    sandbox.reject();

    sandbox.signed(&["trust", "--yes"]);
    sandbox.assert_nothing_raised(&sandbox.call(&format!("sed -i s/a/b/ {CI}"), TAMPER));
    assert!(sandbox.is_tampered());
    assert_eq!(sandbox.outcomes(CI), ["breach", "restored"]);
    sandbox.sh("git commit -qam exempt");
    sandbox.passes_a_strict_audit("HEAD~1..HEAD");
}

#[test]
fn a_script_is_held_to_the_rules_on_paths() {
    let rules = format!("[[rules]]\nwrite = '{CI}'\naction = 'allow'\n[[rules]]\nwrite = 'docs/'\naction = 'deny'");
    let sandbox = configured(&rules);
    sandbox.signed(&["trust", "--yes"]);
    sandbox.look();
    sandbox.assert_nothing_raised(&sandbox.call(OPAQUE, TAMPER));
    assert_eq!(sandbox.outcomes(CI), ["permitted"]);
    sandbox.call("./fix docs/faq.md", "echo more >> docs/faq.md");
    assert_eq!(sandbox.outcomes("docs/faq.md"), ["breach", "restored"]);
}

#[test]
fn a_folder_that_a_call_adds_to_the_hosts_settings_counts_only_once_it_is_kept() {
    for file in [".claude/settings.local.json", "../.claude/settings.json"] {
        let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = \"0s\"");
        let list =
            |folders: &str| format!(r#"echo '{{"permissions": {{"additionalDirectories": [{folders}]}}}}' > {file}"#);
        let verdict =
            |path: &str| sandbox.json(&["explain", "--json", "--", &format!("touch {path}")])["verdict"].clone();
        sandbox.look();
        sandbox.sh(&list(r#""~/storefront""#));
        sandbox.assert_nothing_raised(&sandbox.look());
        sandbox.call("touch ~/storefront/new", "true");

        sandbox.call(OPAQUE, &list(r#""~/storefront", "~/Documents""#));
        assert_eq!(verdict("~/Documents/new"), "ask", "{file}");
        sandbox.approve();
        crate::sandbox::eventually("the folder counts", || (verdict("~/Documents/new") == "pass").then_some(()));
    }
}
