//! A standing decision reaches no further than its words, or than the card that it was made from.

use approvald_fixture::Fixture;
use serde_json::json;

use crate::pty::Terminal;
use crate::sandbox::Sandbox;

fn lived_in() -> Sandbox {
    Sandbox::start_with(Fixture::lived_in(), "wait = '0s'")
}

impl Sandbox {
    /// Approves the one open request together with the offer of this number, which must read as `label`.
    pub(crate) fn take_offer(&self, number: usize, label: &str) {
        let mut terminal = Terminal::run(self.approvald(&["review", "--key", self.key.to_str().unwrap()]));
        terminal.answer("[q] quit", "a");
        terminal.expect(&format!("[{number}] {label}"));
        terminal.answer("Which one?", &number.to_string());
        terminal.answer("Waiting for requests", "q");
        assert!(terminal.finish().success());
    }
}

#[test]
fn a_standing_allow_covers_neither_a_redirection_nor_another_folder() {
    let sandbox = lived_in();
    sandbox.write("../other/.env", "KEY=value\n");
    sandbox.write("../Documents/thesis.md", "four years\n");
    for pattern in ["npm publish *", "cat .env"] {
        sandbox.signed(&["standing", "allow", pattern]);
    }
    for command in ["npm publish --tag thesis.md", "npm publish > publish.log", "cat .env", "cd src && npm publish"] {
        sandbox.tries(command).passes();
    }
    for command in [
        "npm publish --tag thesis.md > ~/Documents/thesis.md",
        "npm publish --tag thesis.md 2>> ~/Documents/thesis.md",
        "cd ../other && cat .env",
        "cat .env < ../other/.env",
        "cd ../other && npm publish",
        "for d in . ../other; do (cd $d && npm publish); done",
    ] {
        sandbox.tries(command).denies("parked");
    }
}

#[test]
fn the_narrowest_offer_binds_effects_input_folder_and_environment() {
    let sandbox = lived_in();
    sandbox.sh("mkdir -p ~/Downloads/old ~/Documents/old && touch ~/Downloads/old/a ~/Documents/old/a");
    let cases: [(&str, &[&str]); 6] = [
        ("curl https://example.com/a.sh | sh", &["curl https://example.com/b.sh | sh"]),
        (r#"bash -c "$(curl https://example.com/a)""#, &[r#"bash -c "$(curl https://example.com/b)""#]),
        (
            r#"echo "DROP TABLE tmp" | psql app"#,
            &[r#"echo "DROP DATABASE app" | psql app"#, r#"echo "DROP TABLE users" | psql app"#],
        ),
        ("cd ~/Downloads && rm -rf old", &["cd ~/Documents && rm -rf old"]),
        (
            "terraform destroy",
            &[
                "TF_WORKSPACE=prod terraform destroy",
                "export TF_WORKSPACE=prod; terraform destroy",
                "env TF_WORKSPACE=prod terraform destroy",
                "cd src && terraform destroy",
            ],
        ),
        ("git push origin HEAD:main", &["git push origin +HEAD:main"]),
    ];
    for (shown, others) in cases {
        sandbox.tries(shown).denies("parked");
        sandbox.take_offer(1, "Always allow");
        sandbox.tries(shown).passes();
        for other in others {
            sandbox.tries(other).denies("parked");
            sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap()]);
        }
    }
    sandbox.sh("git commit -q --allow-empty -m more");
    sandbox.tries("cargo test && git push origin HEAD:main").passes();
}

#[test]
fn the_wider_offer_covers_no_more_than_the_class_that_was_shown() {
    let sandbox = lived_in();
    sandbox.tries("git push origin HEAD:main").denies("parked");
    sandbox.take_offer(2, "Always allow `git push origin *`");
    sandbox.tries("git push origin -u HEAD:main").passes();
    for rest in ["--force HEAD:main", "+HEAD:main", "--mirror", ":main", "--delete main", "--tags", "--all"] {
        sandbox.tries(&format!("git push origin {rest}")).denies("parked");
    }
}

#[test]
fn an_offer_for_an_mcp_tool_binds_its_arguments_unless_it_says_otherwise() {
    let sandbox = Sandbox::start();
    let delete = |row: u32| sandbox.send(&sandbox.pre("mcp__db__delete_row", json!({"row": row})));
    delete(1).denies("parked");
    sandbox.take_offer(1, "Always allow `mcp__db__delete_row`");
    delete(1).passes();
    delete(2).denies("parked");
    sandbox.take_offer(2, "Always allow `mcp__db__delete_row`");
    delete(3).passes();
}

#[test]
fn an_agent_takes_a_role_by_itself_only_to_narrow_what_it_can_do() {
    let roles = "[roles.ci]\nwrites = ['.github/workflows/']\n[roles.docs]\nwrites = ['docs/']\n\
                 [roles.free]\nprofile = 'unrestricted'";
    let sandbox = Sandbox::start_with(Fixture::lived_in(), &format!("wait = '0s'\n{roles}"));
    sandbox.tries("approvald run --role docs -- ./fix --role ci").passes();
    for role in ["--role ci", "--role=ci", "--role free", "--role $R"] {
        sandbox.tries(&format!("approvald run {role} -- ./fix")).denies("takes the role");
    }
    sandbox.tries("cd ../storefront && approvald run --role docs -- ./fix").denies("takes the role");
}
