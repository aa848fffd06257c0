//! Does the half of the work that needs no other record on a second core.

use std::sync::mpsc;

use crate::{Entry, Error, Stored};

/// About this many bytes of entries cross between the threads at once.
const BATCH: usize = 128 << 10;

pub(super) struct Parsed {
    pub entry: Entry,
    pub stored: Result<Stored, Error>,
    /// Whether the record sealed the entry's content.
    pub content: Result<(), Error>,
}

impl From<Entry> for Parsed {
    fn from(entry: Entry) -> Self {
        let stored = Stored::parse(entry.seq, &entry.record);
        let content = stored.as_ref().map_or(Ok(()), |stored| entry.check_content(&stored.record.body));
        Self { entry, stored, content }
    }
}

pub(super) type Feed<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Error>;

/// Hands each entry that `read` yields to `take`, in order. The error is that of the earliest entry.
pub(super) fn run(
    read: impl FnOnce(Feed<'_>) -> Result<(), Error>,
    mut take: impl FnMut(Parsed) -> Result<(), Error>,
) -> Result<(), Error> {
    std::thread::scope(|scope| {
        let (send, batches) = mpsc::channel::<Vec<Entry>>();
        let (reply, replies) = mpsc::channel::<Vec<Parsed>>();
        scope.spawn(move || {
            batches.into_iter().try_for_each(|batch| reply.send(batch.into_iter().map(Parsed::from).collect()).ok())
        });
        // With an empty batch ahead, the other thread is always one batch further on than this one.
        _ = send.send(Vec::new());
        let (mut batch, mut bytes, mut failed) = (Vec::new(), 0, false);
        let read = read(&mut |entry| {
            bytes += 256 + entry.record.len() + entry.content.iter().map(|content| content.text.len()).sum::<usize>();
            batch.push(entry);
            if bytes < BATCH {
                return Ok(());
            }
            bytes = 0;
            _ = send.send(std::mem::take(&mut batch));
            replies.recv().into_iter().flatten().try_for_each(&mut take).inspect_err(|_| failed = true)
        });
        _ = send.send(batch);
        drop(send);
        if failed { read } else { replies.into_iter().flatten().try_for_each(take).and(read) }
    })
}
