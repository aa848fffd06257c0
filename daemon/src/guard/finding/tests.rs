use super::Finding::*;
use super::*;

/// A protected file changed during one call of a program that could write anything.
fn during_a_call() -> Evidence {
    let witness = Witness { writes_unseen: true, free: true, ..Witness::default() };
    Evidence { witnesses: vec![witness], protected: true, ..Evidence::default() }
}

fn with(mut evidence: Evidence, witness: Witness) -> Evidence {
    evidence.witnesses.push(witness);
    evidence
}

fn run(report_only: bool) -> Witness {
    let run = Some(RunWitness { report_only, is_here: true });
    Witness { writes_unseen: true, bound: true, run, ..Witness::default() }
}

fn role() -> Witness {
    Witness { names: true, permitted_by: Some("role".into()), ..Witness::default() }
}

fn approval(approved: Approved) -> Witness {
    Witness { approved, ..Witness::default() }
}

/// What makes a rule fit, and what it finds.
type Row = (fn(Evidence) -> Evidence, Finding);

/// In the order of the rules.
fn table() -> [Row; RULES.len()] {
    [
        (|e| with(e, approval(Approved::Yes)), Granted(Vec::new())),
        (|e| with(ordinary(e), approval(Approved::Exceeded)), Unremarkable),
        (|e| Evidence { excuse: Some(Permitted("harmless".into())), ..e }, Permitted("harmless".into())),
        (|e| with(Evidence { workspace_has_gone: true, ..e }, Witness::default()), Gone),
        (|e| with(e, role()), Permitted("role".into())),
        (ordinary, Unremarkable),
        (
            |e| Evidence { switches_off: Some("so".into()), an_agent_is_live: true, ..e },
            Breach(Offence::SwitchesOff("so".into())),
        ),
        (|e| Evidence { witnesses: Vec::new(), ..e }, Adopted),
        (|e| Evidence { by_git: true, ..e }, Git),
        (|e| Evidence { touched_between_calls: true, ..e }, Unattributed),
        (|e| with(e, approval(Approved::Exceeded)), Breach(Offence::BeyondApproval)),
        (|e| with(e, Witness { names: true, ..Witness::default() }), Breach(Offence::Named)),
        (|e| with(e, approval(Approved::Perhaps)), Unattributed),
        (|e| with(e, run(false)), Breach(Offence::OutsideRole)),
        (|e| with(e, Witness { writes_unseen: true, strict: true, ..Witness::default() }), Breach(Offence::DuringCall)),
    ]
}

fn ordinary(mut evidence: Evidence) -> Evidence {
    evidence.witnesses.iter_mut().for_each(|witness| witness.bound = false);
    Evidence { protected: false, ..evidence }
}

#[test]
fn each_rule_fits_alone_and_goes_before_all_below_it() {
    assert_eq!(conclude(&during_a_call()), (Unattributed, Some(0)));
    let table = table();
    for (index, (make_fit, finding)) in table.iter().enumerate() {
        for (lower, (make_lower_fit, _)) in table.iter().enumerate().skip(index) {
            let evidence = make_fit(make_lower_fit(during_a_call()));
            assert_eq!(&conclude(&evidence).0, finding, "{:?} against {:?}", RULES[index].0, RULES[lower].0);
        }
    }
}

#[test]
fn the_finer_points() {
    let nobody = || Evidence { witnesses: Vec::new(), ..during_a_call() };
    let unnamed_role = || Witness { names: false, writes_unseen: true, ..role() };
    let namer = || Witness { names: true, ..Witness::default() };
    let bound = || with(ordinary(nobody()), Witness { writes_unseen: true, bound: true, ..Witness::default() });
    let barred = || Witness { barred: true, ..Witness::default() };
    let cases = [
        ("a confined call", with(nobody(), barred()), Adopted),
        ("a confined call beside a free one", with(during_a_call(), barred()), Unattributed),
        ("a confined call and a gap", with(Evidence { unwatched: true, ..nobody() }, barred()), Unattributed),
        ("in a gap", Evidence { unwatched: true, ..nobody() }, Unattributed),
        ("off, with no agent", Evidence { switches_off: Some("so".into()), ..nobody() }, Unattributed),
        ("an edit that never ran", with(nobody(), Witness { never_ran: true, ..namer() }), Unattributed),
        ("a strict editing tool", with(nobody(), Witness { strict: true, ..Witness::default() }), Unattributed),
        ("named to git", with(nobody(), Witness { names_to_git: true, ..Witness::default() }), Breach(Offence::Named)),
        ("moved by an approval", with(Evidence { moved_here: true, ..nobody() }, namer()), Unattributed),
        ("a role beside a namer", with(with(nobody(), unnamed_role()), namer()), Breach(Offence::Named)),
        ("a role inside a run", with(with(nobody(), run(false)), unnamed_role()), Breach(Offence::OutsideRole)),
        ("a bound call", bound(), Unattributed),
        ("a bound call beside a free one", with(bound(), Witness { free: true, ..namer() }), Unremarkable),
        ("observing", with(nobody(), Witness { observing: true, ..namer() }), Observed(Leniency::ObserveMode)),
        ("a report on a protected file", with(nobody(), run(true)), Unattributed),
        ("a report on an ordinary file", with(ordinary(nobody()), run(true)), Observed(Leniency::ReportOnly)),
    ];
    for (name, evidence, finding) in cases {
        assert_eq!(conclude(&evidence).0, finding, "{name}");
    }
}

#[test]
fn git_is_asked_only_where_its_answer_counts() {
    assert!(turns_on_git(&during_a_call()));
    assert!(!turns_on_git(&with(during_a_call(), role())));
}
