//! Runs the scenarios in `tests/browser`, which drive Chromium and its virtual authenticator.

use std::sync::Mutex;

/// Several browsers at once would starve the other tests.
static TURN: Mutex<()> = Mutex::new(());

macro_rules! scenarios {
    ($($file:literal: $($name:ident),+;)+) => {
        $($(#[test]
        fn $name() {
            let _turn = TURN.lock();
            super::node::play($file, stringify!($name));
        })+)+
    };
}

scenarios! {
    "pairing":
        a_paired_passkey_releases_the_waiting_hook,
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
    "saved":
        a_session_is_undone_exactly_as_shown_and_only_with_a_signature,
        one_save_is_compared_with_its_secrets_masked_and_put_back;
    "showing":
        what_an_agent_wrote_stays_text,
        secrets_are_masked_until_revealed,
        nothing_is_signed_unseen,
        cards_never_shift_under_a_finger,
        a_link_leads_to_its_card_even_once_it_is_settled,
        every_page_is_accessible_in_light_and_dark,
        the_app_installs_and_its_worker_shows_and_withdraws_pushes;
}
