//! What to make of one changed file. It follows from the [`Evidence`] alone, by the first of the [`RULES`] that fits.

#[cfg(test)]
mod tests;

use approvald_schema::Digest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// It is as it was, or nobody at work there is bound by a role that guards it.
    Unremarkable,
    Granted(Vec<Digest>),
    Permitted(String),
    Adopted,
    Git,
    Breach(Offence),
    Unattributed,
    /// It would have been a breach or unattributed, and is only recorded.
    Observed(Leniency),
    /// The folder of its workspace has been moved or removed.
    Gone,
    Unchecked(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Offence {
    /// With how it does that.
    SwitchesOff(String),
    BeyondApproval,
    Named,
    OutsideRole,
    DuringCall,
    /// It is only in git's index or a commit.
    Smuggled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leniency {
    ObserveMode,
    ReportOnly,
}

/// All that is known of one change.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The windows that were open when the file was touched, oldest first.
    pub witnesses: Vec<Witness>,
    /// Otherwise only a role guards it.
    pub protected: bool,
    /// It may have changed while nothing was watching.
    pub unwatched: bool,
    /// It was also touched while no window was open, so a person's edit may be part of the change.
    pub touched_between_calls: bool,
    /// What holds whoever made it.
    pub excuse: Option<Finding>,
    pub workspace_has_gone: bool,
    /// It is new, and is a guarded file that an approved command deletes elsewhere.
    pub moved_here: bool,
    /// How it switches the hook off.
    pub switches_off: Option<String>,
    pub an_agent_is_live: bool,
    /// Git made it, from content that is accounted for.
    pub by_git: bool,
    /// Whether policy only observes there, for a change that is put down to no window.
    pub observing: bool,
}

/// What one window has to do with the change.
#[derive(Clone, Debug, Default)]
pub struct Witness {
    /// It was confined, and its supervisor never let it change the file.
    pub barred: bool,
    pub grants: Vec<Digest>,
    pub approved: Approved,
    /// Its text says that it writes the file.
    pub names: bool,
    /// A git command of its is told to write the file.
    pub names_to_git: bool,
    /// It runs git, or code that could write anything.
    pub writes_unseen: bool,
    /// It is an editing tool that ended without running.
    pub never_ran: bool,
    /// The role, list or profile that lets it change the file.
    pub permitted_by: Option<String>,
    /// Its role forbids it to write the file.
    pub bound: bool,
    /// No role stands in its way, and it is neither a run nor the call that started one.
    pub free: bool,
    pub run: Option<RunWitness>,
    /// Its `on_breach` puts back what is unattributed.
    pub strict: bool,
    pub observing: bool,
}

/// How the change compares with what a person approved for a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approved {
    #[default]
    No,
    /// It is the kind of write that was shown, but it may be another's.
    Perhaps,
    Yes,
    /// It is what followed on the window's approved edit.
    Exceeded,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RunWitness {
    pub report_only: bool,
    /// The file lies in its worktree.
    pub is_here: bool,
}

/// A finding, and the index of the witness that the change is put down to.
pub type Conclusion = (Finding, Option<usize>);

type Rule = fn(&Evidence) -> Option<Conclusion>;

/// In order of precedence. A change that none fits is unattributed.
const RULES: [(&str, Rule); 15] = [
    ("an approved command showed it", approved),
    ("an approved edit was followed up in an ordinary file", followed_up),
    ("it needs no approval", excused),
    ("the workspace has gone", gone),
    ("a role or profile permits it", permitted),
    ("no role guards it against this writer", unguarded),
    ("it switches the hook off", switches_off),
    ("no call was running that could have made it", adopted),
    ("git made it", by_git),
    ("putting it back could undo wanted work", too_risky),
    ("it goes beyond an approved edit", beyond_approval),
    ("a call names the file", named),
    ("it may be the approved write", perhaps_approved),
    ("a run's role forbids it", outside_run),
    ("on_breach is strict", strict),
];

pub fn conclude(evidence: &Evidence) -> Conclusion {
    let first = RULES.iter().find_map(|(_, rule)| rule(evidence));
    soften(evidence, first.unwrap_or((Finding::Unattributed, evidence.likeliest())))
}

/// Whether `by_git` would change the conclusion, so that git is worth asking.
pub fn turns_on_git(evidence: &Evidence) -> bool {
    conclude(&Evidence { by_git: true, ..evidence.clone() }).0 == Finding::Git
}

/// In observe mode, and for a run that only reports, nothing is put back and nobody is asked.
pub fn soften(evidence: &Evidence, (finding, by): Conclusion) -> Conclusion {
    let runs = || evidence.witnesses.iter().filter_map(|witness| witness.run);
    let (in_a_run, witness) = (runs().next().is_some(), by.map(|by| &evidence.witnesses[by]));
    let only_reports = in_a_run && runs().all(|run| run.report_only);
    let observing = !in_a_run && witness.map_or(evidence.observing, |witness| witness.observing);
    let finding = match finding {
        Finding::Breach(_) | Finding::Unattributed if only_reports && !evidence.protected => {
            Finding::Observed(Leniency::ReportOnly)
        }
        Finding::Breach(_) if only_reports && witness.is_some_and(|by| by.run.is_some()) => Finding::Unattributed,
        Finding::Breach(_) | Finding::Unattributed if observing => Finding::Observed(Leniency::ObserveMode),
        finding => finding,
    };
    (finding, by)
}

impl Finding {
    /// Whether it holds a change against an agent, so that it is worth asking if that was confined.
    pub fn suspects_an_agent(&self) -> bool {
        matches!(self, Self::Breach(_) | Self::Unattributed | Self::Observed(_))
    }
}

impl Witness {
    /// Whatever its text or role says, it is not the writer.
    pub fn bar(&mut self) {
        *self = Self { barred: true, observing: self.observing, ..Self::default() };
    }

    fn could_write(&self) -> bool {
        self.names || self.writes_unseen
    }
}

impl Evidence {
    fn latest(&self, fits: impl Fn(&Witness) -> bool) -> Option<usize> {
        self.witnesses.iter().rposition(fits)
    }

    fn likeliest(&self) -> Option<usize> {
        self.latest(Witness::could_write).or(self.latest(|witness| !witness.barred)).or(self.latest(|_| true))
    }

    fn namer(&self) -> Option<usize> {
        self.latest(|witness| witness.names && !witness.never_ran)
    }

    fn editor(&self) -> Option<usize> {
        self.latest(|witness| witness.approved == Approved::Exceeded)
    }

    /// Where a window names the file, those that do not are ruled out.
    fn may_be_the_writer(&self, witness: &Witness) -> bool {
        witness.names || (witness.writes_unseen && self.namer().is_none())
    }

    /// Whether a window could have made the change under a role that may not.
    pub fn a_role_forbids_it(&self) -> bool {
        self.witnesses.iter().any(|witness| witness.could_write() && witness.bound)
    }
}

fn approved(evidence: &Evidence) -> Option<Conclusion> {
    let by = evidence.latest(|witness| witness.approved == Approved::Yes)?;
    Some((Finding::Granted(evidence.witnesses[by].grants.clone()), Some(by)))
}

fn followed_up(evidence: &Evidence) -> Option<Conclusion> {
    let is_ordinary = !evidence.protected && !evidence.a_role_forbids_it();
    (evidence.editor().is_some() && is_ordinary).then_some((Finding::Unremarkable, None))
}

fn excused(evidence: &Evidence) -> Option<Conclusion> {
    Some((evidence.excuse.clone()?, evidence.likeliest()))
}

fn gone(evidence: &Evidence) -> Option<Conclusion> {
    (evidence.workspace_has_gone && !evidence.witnesses.is_empty()).then(|| (Finding::Gone, evidence.likeliest()))
}

/// A run answers for every change that no call names, so a call's wider role does not excuse it.
fn permitted(evidence: &Evidence) -> Option<Conclusion> {
    let forbids = |witness: &Witness| witness.run.is_some_and(|run| !run.report_only) && witness.permitted_by.is_none();
    if evidence.witnesses.iter().any(forbids) && evidence.namer().is_none() {
        return None;
    }
    let by = evidence.latest(|witness| evidence.may_be_the_writer(witness) && witness.permitted_by.is_some())?;
    Some((Finding::Permitted(evidence.witnesses[by].permitted_by.clone()?), Some(by)))
}

fn unguarded(evidence: &Evidence) -> Option<Conclusion> {
    let a_writer_is_free = evidence.latest(|witness| evidence.may_be_the_writer(witness) && witness.free).is_some();
    (!evidence.protected && (!evidence.a_role_forbids_it() || a_writer_is_free))
        .then_some((Finding::Unremarkable, None))
}

/// With no agent about, it can only be a person's edit, and they are asked rather than overruled.
fn switches_off(evidence: &Evidence) -> Option<Conclusion> {
    let breach = Finding::Breach(Offence::SwitchesOff(evidence.switches_off.clone()?));
    let agent_about = evidence.an_agent_is_live || !evidence.witnesses.is_empty();
    Some((if agent_about { breach } else { Finding::Unattributed }, evidence.namer().or(evidence.likeliest())))
}

fn adopted(evidence: &Evidence) -> Option<Conclusion> {
    (evidence.witnesses.iter().all(|witness| witness.barred) && !evidence.unwatched).then_some((Finding::Adopted, None))
}

fn by_git(evidence: &Evidence) -> Option<Conclusion> {
    evidence.by_git.then(|| (Finding::Git, evidence.likeliest()))
}

fn too_risky(evidence: &Evidence) -> Option<Conclusion> {
    (evidence.touched_between_calls || evidence.moved_here).then(|| (Finding::Unattributed, evidence.likeliest()))
}

fn beyond_approval(evidence: &Evidence) -> Option<Conclusion> {
    Some((Finding::Breach(Offence::BeyondApproval), Some(evidence.editor()?)))
}

fn named(evidence: &Evidence) -> Option<Conclusion> {
    let by = evidence.namer().or(evidence.latest(|witness| witness.names_to_git))?;
    Some((Finding::Breach(Offence::Named), Some(by)))
}

fn perhaps_approved(evidence: &Evidence) -> Option<Conclusion> {
    Some((Finding::Unattributed, Some(evidence.latest(|witness| witness.approved == Approved::Perhaps)?)))
}

fn outside_run(evidence: &Evidence) -> Option<Conclusion> {
    let run = evidence.latest(|witness| witness.run.is_some_and(|run| run.is_here))?;
    let by = evidence.likeliest().filter(|by| !evidence.witnesses[*by].free).unwrap_or(run);
    Some((Finding::Breach(Offence::OutsideRole), Some(by)))
}

fn strict(evidence: &Evidence) -> Option<Conclusion> {
    let by = evidence.latest(|witness| witness.could_write() && witness.strict)?;
    Some((Finding::Breach(Offence::DuringCall), Some(by)))
}
