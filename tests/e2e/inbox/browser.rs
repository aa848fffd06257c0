//! Runs the scenarios in `tests/browser`, which drive Chromium and its virtual authenticator.

use std::path::Path;
use std::sync::Mutex;

use approvald_fixture::Fixture;

use crate::sandbox::{APPROVALD, HOOK, Sandbox, text};

fn play(file: &str, scenario: &str) {
    // Several browsers at once would starve the other tests.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser");
    assert!(dir.join("node_modules").exists(), "the browser's driver is missing; run tests/install.d/browser");
    let sandbox = Sandbox::idle(Fixture::clean());
    sandbox.keygen("approver");
    let mut node = sandbox.command("node");
    node.arg(dir.join("run.js")).args([file, scenario]).env("APPROVALD", APPROVALD).env("APPROVALD_HOOK", HOOK);
    let output = node.envs(std::env::var_os("CHROMIUM").map(|path| ("CHROMIUM", path))).output();
    let output = output.unwrap_or_else(|error| panic!("the browser tests need Node.js on PATH: {error}"));
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
}

macro_rules! scenarios {
    ($($file:literal: $($name:ident),+;)+) => {
        $($(#[test]
        fn $name() {
            play($file, stringify!($name));
        })+)+
    };
}

scenarios! {
    "pairing":
        a_paired_passkey_releases_the_waiting_hook,
        a_key_swapped_on_the_way_is_not_enrolled,
        a_revoked_device_is_shut_out_at_once,
        the_inbox_works_behind_an_https_proxy_and_reconnects;
    "deciding":
        only_the_ticked_hunks_are_granted,
        a_denial_carries_its_note_and_needs_no_passkey,
        one_touch_approves_several_cards_by_keyboard,
        standing_decisions_and_grants_can_be_revoked,
        a_breach_is_kept_and_an_unexplained_change_is_restored,
        the_page_signs_only_what_it_asked_for,
        the_morning_view_tells_what_happened;
    "showing":
        what_an_agent_wrote_stays_text,
        secrets_are_masked_until_revealed,
        nothing_is_signed_unseen,
        cards_never_shift_under_a_finger,
        a_link_leads_to_its_card_even_once_it_is_settled,
        every_page_is_accessible_in_light_and_dark,
        the_app_installs_and_its_worker_shows_and_withdraws_pushes;
}
