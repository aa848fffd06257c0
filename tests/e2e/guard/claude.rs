//! The tree guard under the real Claude Code.

use approvald_fixture::CI_YML;

use super::*;
use crate::hosts::agent::says;
use crate::hosts::client::Client::Claude;
use crate::hosts::rig::Rig;

#[test]
fn a_scripts_change_is_put_back_the_model_is_told_and_approving_applies_it() {
    let fixture = Fixture::clean();
    // Policy does not follow imports. The script also fails, which the client reports by another event.
    fixture.write("tools/fix.py", "import sys, generator\ngenerator.run(sys.argv[1])\nsys.exit(3)\n");
    fixture.write("tools/generator.py", "def run(path):\n    print('# generated', file=open(path, 'a'), flush=True)\n");
    let rig = Rig::unconfined(Claude, fixture, "wait = \"0s\"");
    rig.write(CI, format!("{CI_YML}# uncommitted\n"));
    rig.look();
    let mut agent = rig.agent();
    let heard = agent.call(Claude.shell(&format!("python3 tools/fix.py {CI}")));
    says(&heard, "ci.yml: changed, restored");
    assert_eq!(rig.read(CI), format!("{CI_YML}# uncommitted\n"));

    rig.approve();
    agent.call_until(&Claude.shell("ls"), "kept the change");
    agent.finish();
    assert_eq!(rig.read(CI), format!("{CI_YML}# uncommitted\n# generated\n"));
    rig.ok(&["log", "verify"]);
}

#[test]
fn removing_the_hook_is_undone_unless_uninstall_does_it() {
    let rig = Rig::unconfined(Claude, Fixture::clean(), "wait = \"0s\"");
    let (settings, installed) = ("home/.claude/settings.json", rig.read("../.claude/settings.json"));
    rig.begin(rig.pre_bash(OPAQUE));
    rig.write("../.claude/settings.json", "{}");
    rig.await_outcomes(settings, &["breach", "restored"]);
    assert_eq!(rig.read("../.claude/settings.json"), installed);
    rig.ok(&["uninstall", "--host", "claude"]);
    rig.look();
    assert_eq!(rig.outcomes(settings), ["breach", "restored", "permitted"]);
}
