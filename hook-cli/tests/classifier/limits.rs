//! Whatever comes in, reading ends, and what could not be read is said to be so.

use approvald_classifier::read::{self, limits};
use approvald_schema::assessment::Verdict;
use approvald_schema::call::{Action, Call};
use approvald_schema::effect::{Effect, Hazard};

use crate::desk::Desk;

fn is_unreadable(desk: &Desk, command: &str) -> bool {
    let parts = read::parts(&Call::shell(command, &desk.fixture.project), desk);
    parts
        .iter()
        .flat_map(|part| &part.effects)
        .any(|effect| matches!(effect, Effect::Act { hazard: Hazard::Unreadable, .. }))
}

#[test]
fn past_a_limit_a_command_is_unreadable() {
    let desk = Desk::new();
    let nested = |open: &str, close: &str| format!("{}ls{}", open.repeat(5_000), close.repeat(5_000));
    for command in [
        "x".repeat(limits::COMMAND_BYTES + 1),
        "a;".repeat(limits::STEPS + 1),
        nested("$(", ")"),
        nested("( ", " )"),
        nested("{ ", "; }"),
        nested("echo \"${a:-", "}\""),
        nested("echo $((", "))"),
        nested("echo {a,", "}"),
        format!("echo {}1{}", "$(( ')))' + ".repeat(3_000), "))".repeat(3_000)),
        nested("env ", ""),
        "cd a || true; ".repeat(1_000),
        nested("eval ", ""),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=xx; {}", "a=$a$a; ".repeat(64)),
        format!("{} ls; {}", "for i in 1 2 3 4 5 6 7 8; do ".repeat(12), "done; ".repeat(12)),
        "echo 'sh /tmp/again' > /tmp/again; sh /tmp/again".to_owned(),
        "a='eval $a'; eval $a".to_owned(),
        format!("{}'{}ls{}'", "env ".repeat(90) + "sh -c ", "$(a ".repeat(20), ")".repeat(20)),
    ] {
        assert!(is_unreadable(&desk, &command), "{}", &command[..command.len().min(60)]);
    }
}

#[test]
fn an_argument_of_a_tool_is_found_among_many_and_none_is_hidden_by_depth() {
    let desk = Desk::new();
    let verdict = |input: String| {
        let action = Action::Mcp { name: "mcp__db__run".to_owned(), input };
        desk.assess(&Call { action, ..Call::shell("", &desk.fixture.project) }).verdict()
    };
    let rows = r#"{"a": 1, "b": ["c"]},"#.repeat(20_000);
    assert_eq!(verdict(format!(r#"{{"rows": [{rows}{{"sql": "select 1"}}]}}"#)), Verdict::Pass);
    assert_eq!(verdict(format!(r#"{{"rows": [{rows}{{"sql": "drop table a"}}]}}"#)), Verdict::Ask);
    assert_eq!(
        verdict(format!(r#"{{"a": {}{}, "sql": "drop table a"}}"#, "[".repeat(200), "]".repeat(200))),
        Verdict::Ask
    );
}

#[test]
fn a_very_long_list_is_given_up_while_it_is_parsed() {
    for separator in [" && ", "; ", "\n", " | ", " "] {
        let why = read::check_syntax(&["ls"; 100_000].join(separator));
        assert_eq!(why, Err("is too long or intricate to read".to_owned()), "{separator:?}");
    }
}

#[test]
fn long_commands_within_the_limits_are_read() {
    let desk = Desk::new();
    for command in [
        format!("cat > notes/big.md <<'E'\n{}E", "a line of text, (with) $(signs)\n".repeat(30_000)),
        format!("git commit -m \"$(cat <<'E'\n{}E\n)\"", "fix (it) again\n".repeat(5_000)),
        "mkdir -p a && touch a/b; ".repeat(1_000),
        "ls && ".repeat(500) + "ls",
        "cd a || true; ".repeat(40),
        "cd src; ls; cd ..; ".repeat(1_000),
        format!("echo{}", " word".repeat(20_000)),
        (0..100).map(|index| format!("if test -f a; then v{index}=1; fi\n")).collect(),
        "for i in {1..100000}; do echo $i; done".to_owned(),
        format!("python3 -c 'x = {}1{}'", "(".repeat(900), ")".repeat(900)),
        format!("find . {} -name a", "\\( ".repeat(900)),
    ] {
        assert!(!is_unreadable(&desk, &command), "{}", &command[..command.len().min(60)]);
    }
}

/// `MUTATIONS` sets the number of rounds, for a longer search.
#[test]
fn no_mutation_of_a_case_panics() {
    const PIECES: [&str; 24] = [
        "$(",
        ")",
        "`",
        "'",
        "\"",
        "\\",
        "${",
        "}",
        "{",
        "<<E\n",
        "\n",
        " ",
        "é",
        "\u{100001}",
        "*",
        "[",
        "$((",
        "|",
        ";",
        "=",
        "-",
        "/",
        "~",
        "\0",
    ];
    let desk = Desk::new();
    let commands = crate::cases().chain(crate::table_examples());
    let commands: Vec<Vec<char>> =
        commands.filter_map(|case| Some(case["command"].as_str()?.chars().collect())).collect();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..std::env::var("MUTATIONS").map_or(4_000, |rounds| rounds.parse().unwrap()) {
        let mut command = commands[random.usize(..commands.len())].clone();
        for _ in 0..random.usize(1..4) {
            let (other, start) = (&commands[random.usize(..commands.len())], random.usize(..=command.len()));
            let end = (start + random.usize(..6)).min(command.len());
            let piece = match random.u8(..4) {
                0 => Vec::new(),
                1 => other[random.usize(..other.len())..].to_vec(),
                _ => PIECES[random.usize(..PIECES.len())].chars().collect(),
            };
            command.splice(start..end, piece);
        }
        let call = Call::shell(String::from_iter(command), &desk.fixture.project);
        let read = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read::parts(&call, &desk)));
        assert!(read.is_ok(), "{:?}", call.action);
    }
}
