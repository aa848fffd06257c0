use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::bot_api::{BotApi, TOKEN, buttons, conflict, error};
use super::{await_no_failure, await_problem, park, park_event, publish};
use crate::sandbox::{CI, Heard, Sandbox, eventually, text, with};
use crate::steady::announce;

const ME: i64 = 7_000_000_001;
const STRANGER: i64 = 666;
const GREETING: &str = "Finish in the terminal";

fn unenrolled(wait: &str, settings: &str) -> (Sandbox, BotApi) {
    let api = BotApi::start();
    let config = format!("wait = {wait:?}\n[notify]\ngap = \"0s\"\ntelegram.url = {:?}\n{settings}", api.mock.url);
    (Sandbox::start_with(Fixture::clean(), &config), api)
}

fn start_enrolling(sandbox: &Sandbox, token: &str, wait: &str) -> Child {
    let mut command =
        sandbox.approvald(&["notify", "telegram", "--wait", wait, "--key", sandbox.key.to_str().unwrap()]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    write!(child.stdin.take().unwrap(), "\u{feff}{token}\r\n").unwrap();
    child
}

/// Runs `notify telegram`, with `open` given the text that the link sends. Returns what it printed after the link.
fn enrol(sandbox: &Sandbox, open: impl Fn(&str)) -> String {
    let mut child = start_enrolling(sandbox, TOKEN, "2m");
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let link = |line: String| Some(line.trim().strip_prefix("https://t.me/gate_bot?start=")?.to_owned());
    let code = stdout.by_ref().lines().find_map(|line| link(line.unwrap()));
    code.iter().for_each(|code| assert!(code.len() <= 64));
    // Unlike a person, a test can send the code before the daemon has been told to expect it.
    while child.try_wait().unwrap().is_none() {
        code.iter().for_each(|code| open(&format!("/start {code}")));
        std::thread::sleep(Duration::from_millis(200));
    }
    let (rest, output) = (std::io::read_to_string(stdout).unwrap(), child.wait_with_output().unwrap());
    assert!(output.status.success(), "{rest}{}", text(&output.stderr));
    rest
}

fn enrolled(wait: &str, settings: &str) -> (Sandbox, BotApi) {
    let (sandbox, api) = unenrolled(wait, settings);
    enrol(&sandbox, |start| api.write(ME, ME, start));
    api.await_message(GREETING);
    (sandbox, api)
}

fn labels(message: &Value) -> Vec<&str> {
    buttons(message).into_iter().map(|(label, _)| label).collect()
}

fn says(message: &Value) -> &str {
    message["text"].as_str().unwrap()
}

/// The calls of `sendMessage` but for those that greeted a new approver.
fn sent(api: &BotApi) -> Vec<Value> {
    api.mock.calls("sendMessage").iter().map(|call| call.json()).filter(|call| !says(call).contains(GREETING)).collect()
}

#[test]
fn only_the_holder_of_the_link_is_enrolled_and_by_a_signature() {
    let (sandbox, api) = unenrolled("0s", "");
    park(&sandbox, &publish("early"));
    assert!(api.mock.calls("").is_empty(), "nothing polls before a chat is enrolled");
    let said = enrol(&sandbox, |start| {
        api.write(STRANGER, STRANGER, "/start 00112233445566778899aabbccddeeff");
        api.write(STRANGER, -100, start);
        api.write(ME, ME, start);
        api.write(STRANGER, STRANGER, start);
    });
    assert!(said.contains("Enrolled Telegram @user7000000001"), "{said}");
    let [decision] = &sandbox.records("decision")[..] else { panic!("not one decision") };
    assert_eq!(decision["proof"]["type"], "ssh");
    let statement: Value = serde_json::from_str(decision["statement"].as_str().unwrap()).unwrap();
    let approver = &statement["decisions"][0]["approver"];
    assert_eq!((&approver["type"], &approver["user"], &approver["chat"]), (&json!("telegram"), &json!(ME), &json!(ME)));
    api.await_message("npm publish --tag early");
    assert!(api.messages().iter().all(|message| message["chat"]["id"] == ME));
    let mode = sandbox.state.join("keys/telegram-token").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert!(enrol(&sandbox, |start| api.write(ME, ME, start)).contains("enrolled already"));
}

#[test]
fn a_wrong_token_or_an_unopened_link_enrols_nobody() {
    let (sandbox, _api) = unenrolled("0s", "");
    let failure = |token| {
        let output = start_enrolling(&sandbox, token, "1s").wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        text(&output.stderr)
    };
    assert!(failure("my_bot/../x").contains("no bot token"));
    let refused = failure("1:wrong-token");
    assert!(refused.contains("401: Unauthorized") && !refused.contains("wrong-token"), "{refused}");
    assert!(!sandbox.state.join("keys/telegram-token").exists());
    assert!(failure(TOKEN).contains("not opened in time"));
    assert!(sandbox.records("decision").is_empty());
}

#[test]
fn a_tap_releases_the_waiting_hook_and_is_logged_as_weaker_proof() {
    let (sandbox, api) = enrolled("5m", "");
    let hook = sandbox.hold(&sandbox.pre_bash(&publish("next")));
    let message = api.await_message("npm publish --tag next");
    assert!(says(&message).contains(sandbox.project.to_str().unwrap()));
    assert!(api.tap(ME, &message, "Approve").contains("Approved"));
    Heard::from(hook).allows();
    let proof = json!({"type": "telegram", "user": ME, "chat": ME, "message": message["message_id"]});
    assert_eq!(sandbox.records("decision")[1]["proof"], proof);
    let kept = api.await_message("Approved");
    assert!(says(&kept).contains("npm publish --tag next") && labels(&kept).is_empty());
    assert!(api.tap(ME, &message, "Approve").contains("settled"), "a tap counts once");
    assert_eq!(sandbox.records("grant").len(), 1);
    assert!(sandbox.ok(&["log", "verify"]).contains("Telegram"));

    let hook = sandbox.hold(&sandbox.pre_bash(&publish("latest")));
    api.tap(ME, &api.await_message("npm publish --tag latest"), "Deny");
    Heard::from(hook).denies("denied");
}

#[test]
fn a_tap_by_another_user_or_on_another_message_decides_nothing() {
    let (sandbox, api) = enrolled("0s", "");
    park(&sandbox, &publish("next"));
    let message = api.await_message("npm publish");
    assert!(api.tap(STRANGER, &message, "Approve").contains("not an approver"));
    let changed = |fields| api.tap(ME, &with(&message, fields), "Approve");
    assert!(changed(json!({"chat": {"id": -100, "type": "group"}})).contains("not an approver"));
    assert!(changed(json!({"message_id": 9999})).contains("settled"));
    assert!(changed(json!({"text": "ls"})).contains("altered"));
    assert!(changed(json!({"edit_date": 1_700_000_100})).contains("altered"));
    assert!(api.send_tap(ME, &message, "more").contains("no such button"));
    assert_eq!(sandbox.pending().len(), 1);
    assert!(api.tap(ME, &message, "Approve").contains("Approved"));
}

#[test]
fn what_a_message_does_not_show_cannot_be_approved_from_it() {
    let (sandbox, api) = enrolled("0s", "[[rules]]\nmcp = 'mcp__files__*'\naction = 'ask'");
    let cases = [
        (sandbox.pre("mcp__files__put", json!({"to": "a", "text": "unseen\n"})), "File content is not sent"),
        (sandbox.pre_edit(CI, "cargo test", "cargo unseen"), "File content is not sent"),
        (sandbox.pre_bash(&format!("cat > {CI} <<'EOF'\nunseen\nEOF")), "File content is not sent"),
        (sandbox.pre_bash(&format!("echo unseen >> {CI}")), "File content is not sent"),
        (sandbox.pre_bash(&format!("{{ /bin/echo unseen; }} >> {CI}")), "File content is not sent"),
        (sandbox.pre_bash(&format!("echo unseen | sudo tee {CI}")), "File content is not sent"),
        (sandbox.pre_bash("python3 -c 'print(\"GREETING=unseen\")' > .env"), "File content is not sent"),
        (sandbox.pre_bash("NPM_TOKEN=unseen123 npm publish"), "masked"),
        (sandbox.pre_bash(&format!("npm publish --tag {}; touch unseen", "😀".repeat(3000))), "too long"),
    ];
    for (event, why) in &cases {
        let id = park_event(&sandbox, event);
        let message = api.await_message(&format!("approvald approve {}", &id[..12]));
        assert!(says(&message).contains(why) && !says(&message).contains("unseen"), "{message:#}");
        assert_eq!(labels(&message), ["Deny"]);
        assert!(api.send_tap(ME, &message, "yes").contains("no such button"));
    }
    assert_eq!(sandbox.pending().len(), cases.len());
    assert!(sandbox.records("grant").is_empty());
}

#[test]
fn with_diffs_on_an_edit_can_be_approved_unless_it_is_of_a_secret() {
    let (sandbox, api) = enrolled("0s", "telegram.detail = \"diff\"");
    park_event(&sandbox, &sandbox.pre_write(".env", "GREETING=unseen\n"));
    let message = api.await_message("+ GREETING=•");
    assert_eq!(labels(&message), ["Deny"]);
    let id = park(&sandbox, "echo GREETING=unseen | tee -a .env");
    let message = api.await_message(&format!("approvald approve {}", &id[..12]));
    assert!(!says(&message).contains("unseen"), "{message:#}");
    let edit = sandbox.pre_edit(CI, "cargo test", "cargo nextest run");
    park_event(&sandbox, &edit);
    let message = api.await_message("+       - run: cargo nextest run");
    assert!(says(&message).contains("-       - run: cargo test") && says(&message).contains(CI));
    api.tap(ME, &message, "Approve");
    assert_eq!(sandbox.records("grant")[0]["hunks"].as_array().unwrap().len(), 1);
}

#[test]
fn a_change_is_kept_or_restored_only_when_it_is_shown() {
    let change = |settings: &str| {
        let (sandbox, api) = enrolled("0s", settings);
        let call = sandbox.pre_bash("cargo build");
        announce(&sandbox, &call);
        sandbox.write(CI, "name: changed\n");
        sandbox.post(&call);
        let message = api.await_message("A change has no approval");
        (sandbox, api, message)
    };
    let (_sandbox, api, message) = change("");
    assert!(labels(&message).is_empty() && api.send_tap(ME, &message, "no").contains("no such button"));

    let (sandbox, api, message) = change("telegram.detail = \"diff\"");
    assert_eq!(labels(&message), ["Restore", "Keep"]);
    api.tap(ME, &message, "Restore");
    assert_eq!(sandbox.read(CI), approvald_fixture::CI_YML);
}

#[test]
fn the_command_that_changed_a_secret_file_is_not_sent() {
    let (sandbox, api) = enrolled("0s", "telegram.detail = \"diff\"");
    let call = sandbox.pre_bash("./configure --greeting unseen .env");
    announce(&sandbox, &call);
    sandbox.write(".env", "GREETING=unseen\n");
    sandbox.post(&call);
    let message = api.await_message("approvald approve");
    assert!(says(&message).contains(".env") && !says(&message).contains("unseen"), "{message:#}");
}

#[test]
fn an_agents_text_is_code_and_never_markup() {
    let (sandbox, api) = enrolled("0s", "");
    let command = "npm publish --tag '😀 <b>*x*</b> [a](https://evil.example) /start \u{202e}'";
    park(&sandbox, command);
    api.await_message("npm publish");
    let [call] = &sent(&api)[..] else { panic!("not one message") };
    assert!(call.get("parse_mode").is_none() && call["link_preview_options"]["is_disabled"] == true);
    let block = call["entities"].as_array().unwrap().iter().find(|entity| entity["type"] == "pre").unwrap();
    let number = |name: &str| block[name].as_u64().unwrap() as usize;
    let units: Vec<u16> = says(call).encode_utf16().skip(number("offset")).take(number("length")).collect();
    assert_eq!(String::from_utf16(&units).unwrap(), command.replace('\u{202e}', r"\u{202e}"));
}

#[test]
fn a_request_settled_elsewhere_is_withdrawn_even_when_too_old_to_delete() {
    let (sandbox, api) = enrolled("0s", "");
    let id = park(&sandbox, &publish("one"));
    let message = api.await_message("--tag one");
    sandbox.signed(&["deny", &id]);
    eventually("the message is deleted", || (!api.messages().contains(&message)).then_some(()));

    let id = park(&sandbox, &publish("two"));
    api.await_message("--tag two");
    api.mock.fail_once("deleteMessage", error(400, "Bad Request: message can't be deleted for everyone"));
    sandbox.signed(&["approve", &id]);
    assert!(labels(&api.await_message("has been settled")).is_empty());
}

#[test]
fn a_burst_is_one_message_that_opens_into_silent_ones() {
    let (sandbox, api) = unenrolled("0s", "");
    (0..7).for_each(|index| _ = park(&sandbox, &publish(index)));
    enrol(&sandbox, |start| api.write(ME, ME, start));
    let merged = api.await_message("7 requests wait");
    assert!(api.send_tap(ME, &merged, "yes").contains("no such button"));
    assert_eq!(sent(&api).len(), 1);
    assert!(api.tap(ME, &merged, "Show them").contains("the other 2"));
    api.tap(ME, &merged, "Show them");
    let silent: Vec<bool> = sent(&api).iter().map(|call| call["disable_notification"] == true).collect();
    assert_eq!(silent, [false, true, true, true, true, true, true, true]);
    eventually("the merged message is withdrawn", || (!api.messages().contains(&merged)).then_some(()));
    api.tap(ME, &api.await_message("--tag 6"), "Approve");
    assert_eq!(sandbox.pending().len(), 6);
}

#[test]
fn a_message_from_before_a_restart_is_not_sent_again_and_still_works() {
    let (mut sandbox, api) = enrolled("0s", "");
    park(&sandbox, &publish("before"));
    let message = api.await_message("--tag before");
    // Its answer shows that the message is on record.
    api.send_tap(ME, &message, "nothing");
    sandbox.restart();
    park(&sandbox, &publish("after"));
    api.await_message("--tag after");
    assert_eq!(sent(&api).len(), 2);
    assert!(api.tap(ME, &message, "Approve").contains("Approved"));
}

#[test]
fn a_revoked_chat_can_decide_nothing_and_is_told_nothing() {
    let (sandbox, api) = enrolled("0s", "");
    enrol(&sandbox, |start| api.write(STRANGER, STRANGER, start));
    park(&sandbox, &publish("one"));
    let of = |chat: i64, words: &str| {
        api.messages().into_iter().find(|message| message["chat"]["id"] == chat && says(message).contains(words))
    };
    let message = eventually("the second chat is told", || of(STRANGER, "--tag one"));
    let revoked = approvald_schema::approver::ApproverKey::Telegram { user: STRANGER, chat: STRANGER }.id();
    sandbox.signed(&["approver", "revoke", &revoked.to_string()]);
    park(&sandbox, &publish("two"));
    eventually("the first chat is told", || of(ME, "--tag two"));
    assert!(api.tap(STRANGER, &message, "Approve").contains("not an approver"));
    assert_eq!((of(STRANGER, "--tag two"), sandbox.pending().len()), (None, 2));
}

#[test]
fn a_rate_limit_is_waited_out_and_refused_text_is_left_out() {
    let (sandbox, api) = enrolled("0s", "");
    let (status, limited) = error(429, "Too Many Requests: retry after 3");
    api.mock.fail_once("sendMessage", (status, with(&limited, json!({"parameters": {"retry_after": 3}}))));
    park(&sandbox, &publish("one"));
    api.await_message("--tag one");
    let calls = api.mock.calls("sendMessage");
    assert!(calls[2].at - calls[1].at >= Duration::from_secs(3));
    await_no_failure(&sandbox);

    api.mock.fail_once("sendMessage", error(400, "Bad Request: text must be encoded in UTF-8"));
    let id = park(&sandbox, &publish("two"));
    assert_eq!(labels(&api.await_message(&format!("approvald approve {}", &id[..12]))), ["Deny"]);
}

#[test]
fn a_second_poller_is_reported_without_the_token() {
    let (sandbox, api) = enrolled("0s", "");
    // A message ends the poll that is under way.
    api.mock.keep_failing("getUpdates", Some(conflict()));
    api.write(STRANGER, STRANGER, "hello");
    assert!(await_problem(&sandbox, "409").contains("a bot of its own"));

    api.mock.keep_failing("getUpdates", Some(error(502, &format!("Bad Gateway for /bot{TOKEN}/getUpdates"))));
    api.write(STRANGER, STRANGER, "hello");
    let problem = await_problem(&sandbox, "502");
    assert!(!(problem + &sandbox.daemon_log()).contains("not-a-real"));
    api.mock.keep_failing("getUpdates", None);
    api.write(STRANGER, STRANGER, "hello");
    await_no_failure(&sandbox);
}

#[test]
fn the_test_waits_for_a_tap() {
    let (sandbox, api) = enrolled("0s", "");
    let test = sandbox.approvald(&["notify", "test"]).stdout(Stdio::piped()).spawn().unwrap();
    api.tap(ME, &api.await_message("approvald test"), "It arrived");
    let output = test.wait_with_output().unwrap();
    assert!(output.status.success() && text(&output.stdout).contains("your tap came back"), "{output:?}");
    assert!(sandbox.fails(&["notify", "test", "--wait", "100ms"]).contains("no tap came back"));
}

#[test]
fn a_tap_does_not_stand_in_for_a_teams_quorum() {
    use crate::team::Crew;
    let api = BotApi::start();
    let config =
        format!("wait = \"0s\"\n[notify]\ngap = \"0s\"\ntelegram.url = {:?}\ntelegram.detail = \"diff\"", api.mock.url);
    let crew = Crew::start_with("", &config);
    enrol(&crew.dev, |start| api.write(ME, ME, start));
    crew.park_edit();
    let from_before_the_rule = api.await_message("name: checks");

    // Even where the owner's own signature would do.
    crew.publish(
        &crew.roster("[[approvals]]\npaths = [\".github/\"]\nrequire = [{ count = 1, of = \"dev\" }]\nself = true"),
    );
    crew.dev.await_version(2);
    api.tap(ME, &from_before_the_rule, "Approve");
    crew.dev.send(&crew.edit()).denies("parked");
    assert!(crew.dev.records("grant").is_empty());
    crew.park(&crew.dev.pre_edit(crate::sandbox::CI, "name: ci", "name: later"));
    let message = api.await_message("name: later");
    assert!(says(&message).contains("It takes your own signature") && labels(&message) == ["Deny"], "{message}");
}
