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
        a_link_outlasts_a_reload_and_is_harmless_once_used,
        the_page_says_when_pair_has_been_interrupted,
        every_passkey_prompt_starts_within_its_tap,
        a_revoked_device_is_shut_out_at_once,
        the_inbox_works_behind_an_https_proxy_and_reconnects;
    "deciding":
        only_the_ticked_hunks_are_granted,
        a_denial_carries_its_note_and_needs_no_passkey,
        one_touch_approves_several_cards_by_keyboard,
        standing_decisions_and_grants_can_be_revoked,
        a_breach_is_kept_and_an_unexplained_change_is_restored,
        the_page_signs_only_what_it_asked_for,
        the_morning_view_tells_what_happened,
        a_long_note_arrives_whole_and_one_too_long_is_refused_aloud;
    "batches":
        selecting_all_approves_only_what_is_then_ticked,
        what_is_folded_or_masked_is_opened_before_it_joins_a_batch,
        a_double_tap_on_show_all_opens_the_diff_and_approves_nothing,
        no_approving_control_takes_a_tap_where_another_thing_just_was,
        a_key_pressed_twice_does_not_approve_what_it_opened,
        a_batch_denial_says_which_files_it_reverts,
        a_stale_card_leaves_a_batch_before_the_touch,
        a_card_that_goes_stale_during_the_touch_is_named_and_spares_the_rest;
    "honesty":
        a_log_without_its_newest_records_is_unsound,
        an_unreadable_record_stops_grants_and_hides_no_other,
        a_receipt_that_hangs_holds_up_no_card,
        a_card_that_cannot_be_fetched_is_owned_up_to,
        a_paused_daemon_is_not_waited_for,
        a_card_is_opened_again_when_its_answer_cannot_be_written,
        the_overview_counts_what_happened_and_no_more,
        a_card_says_when_a_rule_for_its_call_waits_to_be_trusted;
    "agents":
        each_agent_keeps_its_own_name_colour_and_task,
        the_pile_is_grouped_and_filtered_by_project_and_agent,
        an_agents_page_tells_the_summarys_story_and_acts_on_it,
        the_away_switch_parks_calls_at_once_on_every_device,
        a_file_is_allowed_from_its_card_and_its_changes_are_signed_afterwards;
    "looking-back":
        history_and_blame_lead_from_a_file_to_its_approver,
        a_partly_approved_request_marks_its_denied_hunk,
        access_tells_grants_and_devices_apart;
    "saved":
        a_session_is_undone_exactly_as_shown_and_only_with_a_signature,
        one_save_is_compared_with_its_secrets_masked_and_put_back;
    "showing":
        what_an_agent_wrote_stays_text,
        secrets_are_masked_until_revealed,
        nothing_is_signed_unseen,
        cards_never_shift_under_a_finger,
        a_link_leads_to_its_card_even_once_it_is_settled,
        everything_fits_a_narrow_screen_and_large_text,
        every_page_is_accessible_in_light_and_dark,
        the_app_installs_and_its_worker_shows_and_withdraws_pushes;
    "elsewhere":
        a_phone_pairs_and_approves_behind_caddy,
        the_page_polls_behind_a_caddy_that_buffers_events,
        firefox_pairs_and_approves_behind_caddy,
        the_pages_work_in_webkit;
}
