//! A verdict for each class of effect.

use std::borrow::Cow;

use approvald_schema::assessment::Verdict;
use approvald_schema::config::{Class, CustomProfile, GitSwitches};

pub const BUILT_IN: [&str; 5] = ["readonly", "cautious", "default", "permissive", "unrestricted"];

const OTHER_GIT: [Class; 8] = {
    use Class::*;
    [GitRebase, GitStash, GitAmend, GitDrop, GitHistory, GitPush, GitConfig, SkipHooks]
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// Each verdict, with the profile or switch that gave it.
    verdicts: [(Verdict, Cow<'static, str>); Class::ALL.len()],
}

impl Profile {
    pub fn built_in(name: &str) -> Option<Self> {
        use Class::*;
        use Verdict::*;
        let rank = BUILT_IN.iter().position(|known| *known == name)?;
        let source = ["profile readonly", "profile cautious", "profile default", "profile permissive"].get(rank);
        let verdicts = Class::ALL.map(|class| {
            let row = match class {
                ReadWorkspace | ReadScratch | ReadExternal | WriteScratch => [Pass; 5],
                ReadSensitive => [Pass, Ask, Pass, Pass, Pass],
                ReadSecret | Unreadable => [Ask, Ask, Ask, Ask, Pass],
                Run => [Ask, Ask, Pass, Pass, Pass],
                WriteWorkspace | GitWrite | GitRebase | GitStash | GitAmend | RemoteWrite => {
                    [Refuse, Ask, Pass, Pass, Pass]
                }
                WriteExternal | Discard | GitDrop | GitHistory | KillByName | SkipHooks => {
                    [Refuse, Ask, Ask, Pass, Pass]
                }
                WriteSensitive | WriteProtected | GitPush | GitConfig | Publish | Destroy | Privilege | System
                | RemoteCode | Unresolved => [Refuse, Ask, Ask, Ask, Pass],
            };
            (row[rank], Cow::Borrowed(*source.unwrap_or(&"profile unrestricted")))
        });
        Some(Self { verdicts })
    }

    pub fn custom(name: &str, custom: &CustomProfile) -> Option<Self> {
        let mut profile = Self::built_in(custom.extends.as_deref().unwrap_or("default"))?;
        for (classes, verdict) in
            [(&custom.allow, Verdict::Pass), (&custom.ask, Verdict::Ask), (&custom.deny, Verdict::Refuse)]
        {
            for class in classes {
                profile.verdicts[*class as usize] = (verdict, format!("profile {name}").into());
            }
        }
        Some(profile)
    }

    /// Stands in for a profile whose definition has gone.
    pub fn unknown(name: &str) -> Self {
        let source = format!("profile {name}, which is not defined");
        Self { verdicts: Class::ALL.map(|_| (Verdict::Ask, source.clone().into())) }
    }

    pub fn verdict(&self, class: Class) -> Verdict {
        self.verdicts[class as usize].0
    }

    pub fn source(&self, class: Class) -> &str {
        &self.verdicts[class as usize].1
    }

    pub fn switched(mut self, git: &GitSwitches) -> Self {
        for (switch, source, classes) in [
            (git.writes, "git.writes", &[Class::GitWrite][..]),
            (git.history, "git.history", &[Class::GitAmend, Class::GitHistory]),
            (git.rebase, "git.rebase", &[Class::GitRebase]),
            (git.stash, "git.stash", &[Class::GitStash]),
        ] {
            let Some(switch) = switch else { continue };
            classes.iter().for_each(|class| self.verdicts[*class as usize] = (switch.into(), source.into()));
        }
        let floor = git.writes.map_or(Verdict::Pass, Verdict::from);
        for class in OTHER_GIT {
            if self.verdict(class) < floor {
                self.verdicts[class as usize] = (floor, "git.writes".into());
            }
        }
        self
    }

    /// The stricter of the two for each class.
    pub fn meet(mut self, other: &Self) -> Self {
        for (own, other) in self.verdicts.iter_mut().zip(&other.verdicts).filter(|(own, other)| own.0 < other.0) {
            own.clone_from(other);
        }
        self
    }

    /// The classes for which `other` is less strict.
    pub fn loosened_by(&self, other: &Self) -> Vec<String> {
        Class::ALL.into_iter().filter(|class| other.verdict(*class) < self.verdict(*class)).map(Class::name).collect()
    }
}
