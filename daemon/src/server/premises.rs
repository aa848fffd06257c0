//! Sole and private use of the home folder.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use approvald_core::{Home, client};
use rustix::process::{Resource, Rlimit};
use tokio::net::UnixListener;

pub struct Premises {
    home: Home,
    /// The kernel lets go of it however the daemon ends.
    _lock: File,
}

impl Premises {
    pub fn take(home: &Home) -> anyhow::Result<Self> {
        let dir = home.dir();
        let cannot =
            |what: &str| format!("cannot {what} {}; check its permissions, or give another --home", dir.display());
        DirBuilder::new().recursive(true).mode(0o700).create(dir).with_context(|| cannot("create"))?;
        let metadata = fs::metadata(dir).with_context(|| cannot("read"))?;
        ensure!(
            metadata.uid() == rustix::process::geteuid().as_raw(),
            "{} belongs to another user; run as its owner, or give another --home",
            dir.display()
        );
        if metadata.mode() & 0o077 != 0 {
            fs::set_permissions(dir, Permissions::from_mode(metadata.mode() & 0o700))
                .with_context(|| cannot("protect"))?;
        }
        let lock = File::options().create(true).append(true).mode(0o600).open(dir.join("serve.lock"));
        let lock = lock.with_context(|| cannot("write in"))?;
        match take_soon(&lock) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("a daemon is already running for {}; see `approvald status`", dir.display())
            }
            Err(TryLockError::Error(error)) => return Err(error).context(cannot("lock")),
        }
        allow_many_connections();
        Ok(Self { home: home.clone(), _lock: lock })
    }

    /// Lets the hook tell agents why there is no daemon, as far as the disk allows.
    pub fn leave_word(&self, failure: &anyhow::Error) {
        _ = fs::write(self.home.failure(), format!("{failure:#}"));
    }

    /// With the lock held, a socket that is already there is a dead daemon's.
    pub fn listen(&self) -> anyhow::Result<UnixListener> {
        let listen = || {
            _ = fs::remove_file(self.home.failure());
            _ = fs::remove_file(self.home.socket());
            let (address, _dir) = client::socket_address(&self.home)?;
            let listener = UnixListener::bind(address)?;
            fs::set_permissions(self.home.socket(), Permissions::from_mode(0o600)).map(|()| listener)
        };
        listen().with_context(|| format!("cannot listen on {}", self.home.socket().display()))
    }
}

impl Drop for Premises {
    fn drop(&mut self) {
        _ = fs::remove_file(self.home.socket());
    }
}

/// A child that a killed daemon was just starting holds the lock until it has become its own program.
fn take_soon(lock: &File) -> Result<(), TryLockError> {
    let deadline = Instant::now() + Duration::from_secs(2);
    loop {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
            result => return result,
        }
    }
}

fn allow_many_connections() {
    /// The most that macOS grants whatever its hard limit says.
    const WANTED: u64 = 10_240;
    let limit = rustix::process::getrlimit(Resource::Nofile);
    let current = Some(limit.maximum.unwrap_or(WANTED).min(WANTED));
    if limit.current.is_some()
        && limit.current < current
        && let Err(error) = rustix::process::setrlimit(Resource::Nofile, Rlimit { current, ..limit })
    {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
