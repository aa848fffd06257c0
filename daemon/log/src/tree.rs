//! The RFC 6962 Merkle tree whose leaves are the records' hashes.
//!
//! Any tree is made of complete subtrees, one for each bit of its size. So whoever keeps the roots of complete
//! subtrees can append, and find any root or proof, in logarithmic time.

use std::ops::Range;

use approvald_schema::Digest;

use crate::Error;

/// How many records may come between those that an approver saw and their decision. It bounds what a verifier
/// has to remember.
pub(crate) const REACH: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub size: u64,
    pub root: Digest,
}

pub(crate) fn leaf(record: Digest) -> Digest {
    Digest::of_parts(&[&[0], &record.0])
}

pub(crate) fn parent(left: Digest, right: Digest) -> Digest {
    Digest::of_parts(&[&[1], &left.0, &right.0])
}

/// Where the tree over two or more leaves divides.
fn split(leaves: &Range<u64>) -> u64 {
    leaves.start + (1 << (leaves.end - leaves.start - 1).ilog2())
}

/// The subtrees beside the path from the root to the leaf `seq`.
fn siblings(seq: u64, size: u64) -> Vec<Range<u64>> {
    let (mut leaves, mut siblings) = (0..size, Vec::new());
    while leaves.end - leaves.start > 1 {
        let (left, right) = (leaves.start..split(&leaves), split(&leaves)..leaves.end);
        let (near, far) = if left.contains(&seq) { (left, right) } else { (right, left) };
        siblings.push(far);
        leaves = near;
    }
    siblings
}

pub(crate) trait Nodes {
    /// The root of the `2^level` leaves that end with the leaf `last`.
    fn node(&self, level: u32, last: u64) -> Result<Digest, Error>;

    /// The roots of the complete subtrees that end with the record `seq`, from its leaf upwards.
    fn completed_by(&self, seq: u64, hash: Digest) -> Result<Vec<Digest>, Error> {
        let mut node = leaf(hash);
        let mut nodes = vec![node];
        for level in 0..seq.trailing_ones() {
            node = parent(self.node(level, seq - (1 << level))?, node);
            nodes.push(node);
        }
        Ok(nodes)
    }

    /// `leaves` is a whole tree or one of its subtrees.
    fn root(&self, leaves: Range<u64>) -> Result<Digest, Error> {
        match leaves.end - leaves.start {
            0 => Ok(Digest::of([])),
            count if count.is_power_of_two() => self.node(count.ilog2(), leaves.end - 1),
            _ => Ok(parent(self.root(leaves.start..split(&leaves))?, self.root(split(&leaves)..leaves.end)?)),
        }
    }

    /// The audit path, from the leaf upwards.
    fn audit_path(&self, seq: u64, size: u64) -> Result<Vec<Digest>, Error> {
        siblings(seq, size).into_iter().rev().map(|leaves| self.root(leaves)).collect()
    }
}

/// Whether `path` leads from the record `seq` with this hash to the head's root.
pub(crate) fn includes(head: Head, seq: u64, hash: Digest, path: &[Digest]) -> bool {
    if seq >= head.size {
        return false;
    }
    let siblings = siblings(seq, head.size);
    let climb = |node, (leaves, sibling): (&Range<u64>, &Digest)| {
        if leaves.start > seq { parent(node, *sibling) } else { parent(*sibling, node) }
    };
    siblings.len() == path.len() && siblings.iter().rev().zip(path).fold(leaf(hash), climb) == head.root
}

/// The right edge of a growing tree: enough for its root at any size within [`REACH`] of the present one.
#[derive(Default)]
pub(crate) struct Edge {
    pub size: u64,
    /// A ring of the latest nodes of each level.
    levels: Vec<Vec<Digest>>,
}

impl Edge {
    pub fn push(&mut self, hash: Digest) -> Result<(), Error> {
        for (level, node) in (0..).zip(self.completed_by(self.size, hash)?) {
            if self.levels.len() == level as usize {
                self.levels.push(Vec::new());
            }
            let ring = &mut self.levels[level as usize];
            match ring.get_mut(Self::slot(level, self.size)) {
                Some(slot) => *slot = node,
                None => ring.push(node),
            }
        }
        self.size += 1;
        Ok(())
    }

    fn slot(level: u32, last: u64) -> usize {
        ((last >> level) % ((REACH >> level) + 2)) as usize
    }
}

impl Nodes for Edge {
    fn node(&self, level: u32, last: u64) -> Result<Digest, Error> {
        let node = self.levels.get(level as usize).and_then(|ring| ring.get(Self::slot(level, last)));
        node.copied().ok_or(Error::NoRecord(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edge_remembers_every_root_within_reach() {
        let (mut edge, mut roots) = (Edge::default(), vec![Digest::of([])]);
        for seq in 0..2 * REACH + 77 {
            edge.push(Digest::of(seq.to_be_bytes())).unwrap();
            roots.push(edge.root(0..edge.size).unwrap());
            let oldest = edge.size.saturating_sub(REACH);
            assert_eq!(edge.root(0..oldest).unwrap(), roots[oldest as usize], "at size {}", edge.size);
        }
    }
}
