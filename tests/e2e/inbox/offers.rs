//! The standing decisions that come with a request.

use super::phone::Phone;
use crate::pty::Terminal;
use crate::sandbox::Sandbox;

#[test]
fn the_terminal_offers_what_the_inbox_does_down_to_always_asking() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    sandbox.send(&sandbox.pre_bash("fly deploy --now")).denies("parked");
    let card = phone.get(&format!("requests/{}", sandbox.request()["id"].as_str().unwrap())).json();
    let offers = phone.get(&format!("records/{}/offers", card["seq"])).json();
    let labels: Vec<&str> = offers.as_array().unwrap().iter().map(|offer| offer["label"].as_str().unwrap()).collect();
    assert!(labels.last().unwrap().starts_with("Always ask about `fly deploy *`"), "{labels:?}");

    let mut terminal = Terminal::run(sandbox.approvald(&["review", "--key", sandbox.key.to_str().unwrap()]));
    terminal.answer("[q] quit", "a");
    for (index, label) in labels.iter().enumerate() {
        terminal.expect(&format!("[{}] {label}", index + 1));
    }
    terminal.answer("Which one?", &labels.len().to_string());
    terminal.expect("is in force");
    sandbox.send(&sandbox.pre_bash("fly deploy --now")).allows();
    sandbox.signed(&["standing", "allow", "fly *"]);
    sandbox.send(&sandbox.pre_bash("fly deploy --later")).denies("parked");
}
