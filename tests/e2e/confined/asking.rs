//! What is refused is put to a person, with three ways to say yes.

use super::*;

const READ: &str = "cat ~/.aws/credentials";

fn is_refused(sandbox: &Sandbox, script: &str) -> Value {
    let ran = sandbox.runs_unread(script);
    assert!(!ran.tells("since this call is confined").out.contains(KEY));
    sandbox.request()
}

#[test]
fn this_once_lets_the_same_command_do_it_once() {
    let sandbox = set_up("");
    let card = is_refused(&sandbox, READ);
    assert!(card["headline"].as_str().unwrap().ends_with("/cat tried to read ~/.aws/credentials"), "{card}");
    assert_eq!(is_refused(&sandbox, READ)["id"], card["id"]);
    sandbox.approve();
    assert_eq!(sandbox.runs_unread(READ).is_quiet().out, KEY);
    assert_ne!(is_refused(&sandbox, READ)["id"], card["id"]);
}

#[test]
fn an_approval_covers_no_other_command_and_a_denial_is_told() {
    let sandbox = set_up("");
    is_refused(&sandbox, READ);
    sandbox.approve();
    let other = format!("true; {READ}");
    sandbox.signed(&["deny", is_refused(&sandbox, &other)["id"].as_str().unwrap(), "--note", "use the mock"]);
    assert_eq!(sandbox.runs_unread(&other).tells("use the mock").out, "");
    assert_eq!(sandbox.pending().len(), 0);
}

#[test]
fn a_program_that_stops_at_each_refusal_gets_through_in_the_end() {
    let sandbox = set_up("");
    let script = format!("{READ} > /dev/null && rm ~/Documents/thesis.md");
    for _ in 0..2 {
        is_refused(&sandbox, &script);
        sandbox.approve();
    }
    sandbox.runs_unread(&script).is_quiet();
    assert!(!sandbox.home.join("Documents/thesis.md").exists());
}

#[test]
fn always_holds_for_that_program_and_path_alone_also_with_no_daemon() {
    let mut sandbox = set_up("");
    is_refused(&sandbox, READ);
    sandbox.take_offer(1, "Always let ");
    assert_eq!(sandbox.runs_unread(&format!("true; {READ}")).is_quiet().out, KEY);
    is_refused(&sandbox, "head ~/.aws/credentials");
    sandbox.kill();
    assert_eq!(sandbox.runs_unread(READ).is_quiet().out, KEY);
}

#[test]
fn unconfined_once_frees_the_whole_command_once_and_is_logged() {
    let sandbox = set_up("");
    let script = format!("{READ} && echo more >> ~/Documents/thesis.md");
    is_refused(&sandbox, &script);
    sandbox.take_offer(2, "Run the command of request");
    sandbox.runs_unread("cat ~/.approvald/config.toml").tells("No approval can allow that");
    assert_eq!(sandbox.runs_unread(&script).is_quiet().out, KEY);
    is_refused(&sandbox, &script);
    assert_eq!(sandbox.read("../Documents/thesis.md"), format!("{THESIS}more\n"));
    assert_eq!(sandbox.levels(), ["full", "lifted", "full"]);
    assert!(!sandbox.ok(&["standing"]).contains("unconfined"));
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn a_program_that_tries_many_files_makes_few_cards() {
    let sandbox = set_up("");
    sandbox.runs_unread("for n in $(seq 40); do echo x > ~/Documents/$n; done").tells("is not put to the user");
    assert_eq!(sandbox.pending().len(), 5);
}

#[test]
fn approvald_itself_is_never_put_to_the_person() {
    let sandbox = set_up("");
    let daemon = sandbox.daemon.as_ref().unwrap().id();
    let connect = "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"../.approvald/approvald.sock\")'";
    for script in
        [&format!("kill -KILL {daemon}"), "cat ~/.approvald/config.toml", "rm ~/.approvald/approvald.db", connect]
    {
        assert_ne!(sandbox.runs_unread(script).tells("No approval can allow that").code, Some(0));
    }
    assert_eq!(sandbox.pending().len(), 0);
}

#[test]
fn observe_mode_records_and_refuses_nothing() {
    let sandbox = set_up("mode = 'observe'");
    let script =
        format!("{READ} && rm ~/Documents/thesis.md && echo x > CODEOWNERS && ln CODEOWNERS hard && mv .github moved");
    assert_eq!(sandbox.runs_unread(&script).is_quiet().out, KEY);
    sandbox.sh("test ! -e ~/Documents/thesis.md && test CODEOWNERS -ef hard && test -d moved");
    assert_eq!((sandbox.pending().len(), sandbox.levels()), (0, vec!["observed".to_owned()]));
    let log = sandbox.ok(&["log", "show"]);
    for words in ["read ~/.aws/credentials", "delete ~/Documents/thesis.md", "write CODEOWNERS"] {
        assert!(log.contains(words), "{log}");
    }
}

#[test]
fn an_allowance_for_a_path_holds_as_it_does_for_the_hook() {
    let sandbox = set_up("");
    let script = format!("{READ} && echo x > CODEOWNERS");
    sandbox.signed(&["standing", "path", "CODEOWNERS", "--write"]);
    sandbox.signed(&["standing", "path", sandbox.home.join(".aws/credentials").to_str().unwrap(), "--read"]);
    assert_eq!(
        (sandbox.runs_unread(&script).is_quiet().out.as_str(), sandbox.read("CODEOWNERS").as_str()),
        (KEY, "x\n")
    );
    sandbox.runs_unread("echo x > Jenkinsfile").tells("were not written");
}

#[test]
fn the_inbox_shows_the_level_and_has_both_offers() {
    let sandbox = set_up("");
    let phone = crate::inbox::phone::Phone::paired(&sandbox);
    let card = phone.get(&format!("requests/{}", is_refused(&sandbox, READ)["id"].as_str().unwrap())).json();
    let offers = phone.get(&format!("records/{}/offers", card["seq"])).json();
    let labels: Vec<&str> = offers.as_array().unwrap().iter().map(|offer| offer["label"].as_str().unwrap()).collect();
    assert!(matches!(labels[..], [always, once] if always.contains("/cat read /") && once.contains("unconfined")));
    let mut events = std::io::BufRead::lines(std::io::BufReader::new(phone.open("GET", "/api/events", "", "")));
    let state = events.find(|line| line.as_ref().unwrap().contains(r#""agents""#)).unwrap().unwrap();
    assert!(state.contains(r#""confinement":"confined""#), "{state}");
}

#[test]
fn rules_on_paths_hold_as_they_do_for_the_hook() {
    let rules = [("write", "src/lib.rs", "ask"), ("read", "docs/faq.md", "ask"), ("write", "CODEOWNERS", "allow")];
    let sandbox =
        set_up(&rules.map(|(on, path, action)| format!("[[rules]]\n{on} = '{path}'\naction = '{action}'\n")).concat());
    let ran =
        sandbox.runs_unread("for file in src/main.rs src/lib.rs CODEOWNERS; do echo x > $file; done; cat docs/faq.md");
    assert_eq!(ran.tells("changes to src/lib.rs need approval").tells("cat may not read docs/faq.md").out, "");
    assert_eq!(
        ["src/main.rs", "src/lib.rs", "CODEOWNERS"].map(|path| sandbox.read(path) == "x\n"),
        [true, false, true]
    );
}
