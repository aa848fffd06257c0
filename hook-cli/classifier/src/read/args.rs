//! A program's words, sorted into options and operands as the program would.
//!
//! A specification lists options, separated by spaces, with aliases joined by `|`. It need only name those that take
//! a value, and flags that could be mistaken for an abbreviation or for `-h`.
//!
//! | Ending | The option |
//! |---|---|
//! | none | takes no value |
//! | `?` | takes a value only if it is attached |
//! | `=` | takes a value |
//! | `=<`, `=>`, `=/` | names a file that is read, a file that is overwritten, the folder to work in |
//!
//! Three words set the style: `gnu` (long options may be abbreviated), `words` (`-name` is one option and no
//! cluster) and `ordered` (options end at the first operand).

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Flag,
    Attached,
    Value,
    Input,
    Output,
    Folder,
}

#[derive(Clone, Debug)]
pub struct Given<'a> {
    /// With its dashes, and unabbreviated if the specification lists it.
    pub name: String,
    pub value: Option<&'a str>,
    pub role: Option<Role>,
}

#[derive(Clone, Debug, Default)]
pub struct Args<'a> {
    pub options: Vec<Given<'a>>,
    pub operands: Vec<&'a str>,
    /// The indexes of operands that follow an unlisted option, and so may really be its value.
    pub doubtful: Vec<usize>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
    abbreviates: bool,
}

impl<'a> Args<'a> {
    pub fn parse<S: AsRef<str>>(spec: &str, words: &'a [S]) -> Self {
        let ordered = spec.split(' ').take(2).any(|word| word == "ordered");
        Self::parse_until(spec, words, if ordered { 0 } else { usize::MAX })
    }

    /// Options end at the operand with index `last`, as they do before the command that a wrapper runs.
    pub fn parse_until<S: AsRef<str>>(spec: &str, words: &'a [S], last: usize) -> Self {
        let styled = |style: &str| spec.split(' ').take(2).any(|word| word == style);
        let mut args = Self { abbreviates: styled("gnu"), ..Self::default() };
        let mut words = words.iter().map(AsRef::as_ref);
        let mut doubt = false;
        while let Some(word) = words.next() {
            if args.dashes.is_some() || args.operands.len() > last || !word.starts_with('-') || word == "-" {
                args.doubtful.extend(std::mem::take(&mut doubt).then_some(args.operands.len()));
                args.operands.push(word);
                continue;
            }
            let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            if word == "--" {
                args.dashes = Some(args.operands.len());
            } else if word.starts_with("--") || styled("words") || (name.len() > 2 && find(spec, name, false).is_some())
            {
                let listed = find(spec, name, false).or_else(|| find(spec, name, args.abbreviates));
                let (name, role) = listed.map_or((name, None), |(name, role)| (name, Some(role)));
                let value = attached.or_else(|| takes_next(role).then(|| words.next()).flatten());
                args.options.push(Given { name: name.to_owned(), value, role });
            } else {
                args.cluster(spec, word, &mut words);
            }
            doubt = word != "--" && args.options.last().is_some_and(|last| last.role.is_none() && attached.is_none());
        }
        args
    }

    fn cluster(&mut self, spec: &str, word: &'a str, words: &mut impl Iterator<Item = &'a str>) {
        for (at, letter) in word.char_indices().skip(1).take(64) {
            let name = format!("-{letter}");
            let role = find(spec, &name, false).map(|(_, role)| role);
            let rest = &word[at + letter.len_utf8()..];
            let valued = takes_next(role) || role == Some(Role::Attached) || rest.starts_with('=');
            let attached = (valued && !rest.is_empty())
                .then(|| rest.strip_prefix('=').filter(|it| !it.is_empty()).unwrap_or(rest));
            let value = attached.or_else(|| takes_next(role).then(|| words.next()).flatten());
            self.options.push(Given { name, value, role });
            if valued {
                break;
            }
        }
    }

    /// The options given under any of `names`, which are joined by `|`.
    pub fn given(&self, names: &str) -> impl Iterator<Item = &Given<'a>> {
        self.options.iter().filter(move |given| {
            let short_for = |name: &str| self.abbreviates && given.role.is_none() && abbreviates(&given.name, name);
            names.split('|').any(|name| name == given.name || short_for(name))
        })
    }

    /// `--flag=false` does not count, and nor does kubectl's `--dry-run=none`.
    pub fn has(&self, names: &str) -> bool {
        self.given(names)
            .last()
            .is_some_and(|given| takes_next(given.role) || !matches!(given.value, Some("false" | "none")))
    }

    pub fn values(&self, names: &str) -> Vec<&'a str> {
        self.given(names).filter_map(|given| given.value).collect()
    }

    /// The last one given.
    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }

    /// Drops the first operands, such as a subcommand.
    pub fn skip(&mut self, count: usize) {
        self.operands.drain(..count.min(self.operands.len()));
        self.dashes = self.dashes.map(|dashes| dashes.saturating_sub(count));
        self.doubtful = self.doubtful.iter().filter_map(|index| index.checked_sub(count)).collect();
    }

    pub fn first(&self) -> Option<&'a str> {
        self.operands.first().copied()
    }

    /// The operands from index `start` on.
    pub fn from(&self, start: usize) -> &[&'a str] {
        self.operands.get(start..).unwrap_or_default()
    }

    /// The operands, or the current folder if there are none.
    pub fn or_here(&self, start: usize) -> &[&'a str] {
        if self.from(start).is_empty() { &["."] } else { self.from(start) }
    }
}

fn takes_next(role: Option<Role>) -> bool {
    !matches!(role, None | Some(Role::Flag | Role::Attached))
}

fn abbreviates(given: &str, name: &str) -> bool {
    given.len() > 2 && given.starts_with("--") && name.starts_with(given)
}

fn find<'s>(spec: &'s str, given: &str, abbreviated: bool) -> Option<(&'s str, Role)> {
    spec.split(' ').find_map(|entry| {
        let (names, ending) = entry.split_at(entry.find(['=', '?']).unwrap_or(entry.len()));
        let name = names.split('|').find(|name| *name == given || (abbreviated && abbreviates(given, name)))?;
        let role = match ending {
            "" => Role::Flag,
            "?" => Role::Attached,
            "=<" => Role::Input,
            "=>" => Role::Output,
            "=/" => Role::Folder,
            _ => Role::Value,
        };
        Some((name, role))
    })
}

/// Whether `word` is one of `choices`, which are joined by `|` and may hold `*`.
pub fn is_any(choices: &str, word: &str) -> bool {
    choices.split('|').any(|choice| super::glob::matches(choice, word))
}
