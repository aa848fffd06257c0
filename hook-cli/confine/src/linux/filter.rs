//! The seccomp filter: which system calls stop and wait for the supervisor.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule, sock_filter};

use super::fence::{SCOPES_SIGNALS, STOPS_TRUNCATION};
use super::syscalls::{self, Trap, When};

const LOAD_NUMBER: u16 = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
const IF_AT_LEAST: u16 = (libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K) as u16;
const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;

/// The filter for a call that has a supervisor.
pub fn supervised(landlock: u32) -> Result<BpfProgram, BackendError> {
    let mut tables = vec![syscalls::FILES, syscalls::OLDER_FILES, syscalls::SIGNALS, syscalls::WAYS_ROUND];
    tables.extend((landlock < SCOPES_SIGNALS).then_some(syscalls::OTHER_SIGNALS));
    tables.extend(rustix::process::geteuid().is_root().then_some(syscalls::IDENTITY));
    // seccompiler cannot name the action that notifies a listener, so another stands in for it.
    let stand_in = SeccompAction::Trace(0);
    let mut program = compile(&tables, stand_in.clone())?;
    let stand_in = u32::from(stand_in);
    for instruction in program.iter_mut().filter(|instruction| (instruction.code, instruction.k) == (RETURN, stand_in))
    {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

/// The filter for a call that has Landlock alone.
pub fn unsupervised(landlock: u32) -> Result<BpfProgram, BackendError> {
    let mut tables = vec![syscalls::WAYS_ROUND];
    tables.extend((landlock < STOPS_TRUNCATION).then_some(syscalls::TRUNCATION));
    compile(&tables, SeccompAction::Errno(libc::EPERM as u32))
}

/// A program of another processor's ABI is killed. x32's numbers lie above all known ones.
fn compile(tables: &[&[Trap]], action: SeccompAction) -> Result<BpfProgram, BackendError> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for trap in tables.iter().copied().flatten() {
        rules.entry(trap.number).or_default().extend(rules_for(trap.when)?);
    }
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?;
    let mut program = vec![
        sock_filter { code: LOAD_NUMBER, jt: 0, jf: 0, k: 0 },
        sock_filter { code: IF_AT_LEAST, jt: 0, jf: 1, k: syscalls::FIRST_UNKNOWN },
        sock_filter { code: RETURN, jt: 0, jf: 0, k: libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32 },
    ];
    program.extend(BpfProgram::try_from(filter)?);
    Ok(program)
}

/// The call is trapped if any of the rules holds, or if there is none.
fn rules_for(when: When) -> Result<Vec<SeccompRule>, BackendError> {
    let masked =
        |index, mask: i32, value: i32| SeccompCondition::new(index, Dword, MaskedEq(mask as u64), value as u64);
    let alternatives = match when {
        When::Always => Vec::new(),
        // Only a folder or a bare path is opened unseen. A new file with no name has a folder's flag too.
        When::Opens(index) => {
            let nameless = libc::O_TMPFILE & !libc::O_DIRECTORY;
            vec![
                vec![masked(index, libc::O_DIRECTORY | libc::O_PATH, 0)?],
                vec![masked(index, nameless | libc::O_PATH, nameless)?],
            ]
        }
        When::Empties(index) => {
            let asked_for = |access| Ok(vec![masked(index, libc::O_TRUNC | libc::O_ACCMODE, libc::O_TRUNC | access)?]);
            [libc::O_RDONLY, libc::O_ACCMODE].into_iter().map(asked_for).collect::<Result<_, BackendError>>()?
        }
        When::Has(index, flag) => vec![vec![masked(index, flag, flag)?]],
        When::Is(index, value) => vec![vec![SeccompCondition::new(index, Dword, Eq, value)?]],
        When::Are(first, second) => {
            vec![vec![SeccompCondition::new(0, Dword, Eq, first)?, SeccompCondition::new(1, Qword, Eq, second)?]]
        }
        When::Given(indexes) => {
            vec![indexes.iter().map(|index| SeccompCondition::new(*index, Qword, Ne, 0)).collect::<Result<_, _>>()?]
        }
    };
    alternatives.into_iter().map(SeccompRule::new).collect()
}
