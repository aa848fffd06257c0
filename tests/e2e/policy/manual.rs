//! `docs/policy.md` says what the product does.

use approvald_classifier::policy::{BUILT_IN, Profile};
use approvald_core::situation::file::{parse_project, parse_user};
use approvald_fixture::Fixture;
use approvald_schema::config::Class;

use super::{expect, under};

const MANUAL: &str = include_str!("../../../docs/policy.md");

/// The `text` block after a project's file lists verdicts under it.
#[test]
fn every_example_loads_and_gives_the_verdicts_shown() {
    let fixture = Fixture::lived_in();
    let (mut policy, mut tables) = ("", 0);
    for block in MANUAL.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("toml", file) if file.starts_with("# config.toml") => _ = parse_user(file.as_bytes()).unwrap(),
            ("toml", file) => policy = parse_project(file.as_bytes(), Some(&[])).map(|_| file).unwrap(),
            ("text", table) => {
                expect(&under(&fixture, policy), table);
                tables += 1;
            }
            _ => {}
        }
    }
    assert!(tables >= 3);
}

#[test]
fn the_table_of_profiles_is_right() {
    for class in Class::ALL {
        let name = format!("`{}`", class.name());
        let names = |line: &&str| line.matches('|').count() == 7 && line.split('|').nth(1).unwrap().contains(&name);
        let row = MANUAL.lines().find(names).unwrap_or_else(|| panic!("no row has {name}"));
        let verdicts = BUILT_IN.map(|profile| Profile::built_in(profile).unwrap().verdict(class).name());
        assert!(row.ends_with(&format!("| {} |", verdicts.join(" | "))), "{name}: {row}");
    }
}
