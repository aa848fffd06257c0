//! A card as the page lays it out: the view that the terminal also shows, with numbered lines and marked words.

use approvald_schema::Digest;
use serde::Serialize;

use super::words::{self, Pieces};
use crate::agents::{Label, Labels};
use crate::card::{Card, HunkView, Line, Sign, View};
use crate::policy::offers_on;

#[derive(Serialize)]
pub struct Layout {
    seq: u64,
    /// Its hunks have moved into `files`.
    #[serde(flatten)]
    view: View,
    files: Vec<File>,
    has_offers: bool,
    label: Option<Label>,
}

#[derive(Serialize)]
pub struct File {
    path: String,
    hunks: Vec<Hunk>,
}

#[derive(Serialize)]
struct Hunk {
    id: Digest,
    title: String,
    lines: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    sign: Sign,
    /// In the file as it was, or in a new file.
    number: Option<usize>,
    pieces: Pieces,
}

impl Layout {
    pub fn of(seq: u64, card: &Card, reveal: bool, labels: &Labels) -> Self {
        let label = card.request.origin.agent.as_ref().map(|agent| labels.of(&agent.session));
        let has_offers = !card.is_the_teams() && !offers_on(card.id, &card.shown, &card.request.origin).is_empty();
        Self::new(seq, card, reveal, label, has_offers)
    }

    /// Its secrets never left its machine, and standing decisions are made there.
    pub fn of_another_machine(number: u64, card: &Card) -> Self {
        let label = card.request.origin.agent.as_ref().map(|agent| Label::unknown(&agent.session));
        Self::new(number, card, true, label, false)
    }

    fn new(seq: u64, card: &Card, reveal: bool, label: Option<Label>, has_offers: bool) -> Self {
        let mut view = card.view(reveal);
        let hunks = std::mem::take(&mut view.hunks);
        let files = hunks.chunk_by(|a, b| a.path == b.path).map(|it| File::of(it[0].path.clone(), it)).collect();
        Self { seq, view, files, label, has_offers }
    }
}

impl File {
    pub fn of(path: String, hunks: &[HunkView]) -> Self {
        Self { path, hunks: hunks.iter().map(hunk).collect() }
    }
}

fn hunk(HunkView { id, title, first_line, lines, .. }: &HunkView) -> Hunk {
    let is_new = lines.iter().all(|line| matches!(line.sign, Sign::Added | Sign::Remark));
    let mut numbers = *first_line..;
    let mut rows = Vec::new();
    for run in lines.chunk_by(|a, b| (a.sign == Sign::Context) == (b.sign == Sign::Context)) {
        let side = |sign| run.iter().filter(|line| line.sign == sign).map(|line| &*line.text).collect::<Vec<_>>();
        let [mut removed, mut added] = words::mark(&side(Sign::Removed), &side(Sign::Added)).map(Vec::into_iter);
        for Line { sign, text } in run {
            let (marked, numbered) = match sign {
                Sign::Removed => (removed.next(), true),
                Sign::Added => (added.next(), is_new),
                Sign::Context => (None, true),
                Sign::Remark => (None, false),
            };
            let number = if numbered { numbers.next() } else { None };
            rows.push(Row { sign: *sign, number, pieces: marked.unwrap_or_else(|| vec![text.clone()]) });
        }
    }
    Hunk { id: *id, title: title.clone(), lines: rows }
}
