//! Path patterns: exact, `dir/`, `*` and `?` within a component, `**` across.
//!
//! A pattern starts at the top of a worktree, or with `~/` at the user's home. One that starts with `/` is tried
//! both from the root and, as in `.gitignore`, from the top of the worktree.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

const WILD: [char; 5] = ['*', '?', '[', '{', '\\'];

/// A resolved path, split once so that many patterns can be tried on it.
pub struct Subject<'a> {
    names: Vec<Cow<'a, str>>,
    home: Option<usize>,
    /// How many of `names` lead to the top of each worktree that holds the path.
    tops: Vec<usize>,
    fold: bool,
}

impl<'a> Subject<'a> {
    pub fn new(path: &'a Path, home: &Path, tops: &[&Path], fold: bool) -> Self {
        let depth = |top: &Path| within(path, top, fold).then(|| top.iter().count().saturating_sub(1));
        let name = |name: &'a std::ffi::OsStr| match name.to_string_lossy() {
            name if fold => Cow::Owned(name.to_lowercase()),
            name => name,
        };
        let tops = tops.iter().filter_map(|top| depth(top)).collect();
        Self { names: path.iter().skip(1).map(name).collect(), home: depth(home), tops, fold }
    }

    /// With `~/` standing for whichever user's home holds the path, if this user's does not.
    pub fn in_any_home(self) -> Self {
        Self { home: self.home.or_else(|| self.other_home()), ..self }
    }

    /// How many names lead to a home on Linux, on macOS, on another volume, or on Windows as WSL and Cygwin see it.
    fn other_home(&self) -> Option<usize> {
        let is = |at: usize, wanted: &str| self.names.get(at).is_some_and(|name| name.eq_ignore_ascii_case(wanted));
        let by_user = (0..4).find(|at| is(*at, "home") || is(*at, "Users")).map(|at| at + 2);
        let of_root = || (0..3).find(|at| is(*at, "root") && (*at == 0 || is(at - 1, "var"))).map(|at| at + 1);
        by_user.or_else(of_root).filter(|depth| *depth <= self.names.len())
    }

    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = self.folded(pattern);
        self.starts(&pattern).any(|(rest, names)| matches(rest, names))
    }

    /// Where the pattern's matches below this folder start, if its text up to the first wildcard leads there.
    pub fn leads_below(&self, pattern: &str) -> Option<PathBuf> {
        let folded = self.folded(pattern);
        self.starts(&folded).find_map(|(rest, names)| {
            let mut fixed = components(rest).take_while(|part| !part.contains(WILD));
            let below = names.iter().all(|name| fixed.next() == Some(name)).then(|| fixed.collect::<PathBuf>())?;
            (below != Path::new("") || !names.is_empty() && rest.contains(WILD)).then_some(below)
        })
    }

    pub fn names(&self) -> &[Cow<'a, str>] {
        &self.names
    }

    /// The names below the outermost worktree's top.
    pub fn inside(&self) -> &[Cow<'a, str>] {
        self.tops.iter().min().map_or(&[], |top| &self.names[*top..])
    }

    pub fn name(&self) -> &str {
        self.names.last().map_or("", |name| name)
    }

    fn folded<'p>(&self, pattern: &'p str) -> Cow<'p, str> {
        if self.fold { Cow::Owned(pattern.to_lowercase()) } else { Cow::Borrowed(pattern) }
    }

    fn starts<'p>(&self, pattern: &'p str) -> impl Iterator<Item = (&'p str, &[Cow<'a, str>])> {
        let (rest, fixed, tops) = match pattern.strip_prefix("~/") {
            Some(rest) => (rest, self.home, &[][..]),
            None => (pattern, pattern.starts_with('/').then_some(0), &self.tops[..]),
        };
        fixed.into_iter().chain(tops.iter().copied()).map(move |depth| (rest, &self.names[depth..]))
    }
}

/// Whether it holds a character that means something in a pattern.
pub fn is_wild(text: &str) -> bool {
    text.contains(WILD)
}

/// Whether `path` is `dir` or lies below it.
pub fn within(path: &Path, dir: &Path, fold: bool) -> bool {
    let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    path.starts_with(dir) || fold && lower(path).starts_with(lower(dir))
}

/// Whether `entry` spells out the `pattern`, or something that lies wholly inside it.
pub fn names(entry: &str, pattern: &str) -> bool {
    let mut text: Vec<&str> = components(entry).collect();
    if entry.ends_with('/') {
        text.push("**");
    }
    matches(pattern, &text)
}

/// Whether the pattern has no wildcard and ends in this name, and so picks one file by itself.
pub fn singles_out(pattern: &str, name: &str) -> bool {
    !pattern.contains(['*', '?']) && components(pattern).last().is_some_and(|last| last.eq_ignore_ascii_case(name))
}

/// Whether all that `inner` matches is sure to match `outer`.
pub fn contains(outer: &str, inner: &str) -> bool {
    let folder = outer.strip_suffix("**").unwrap_or(outer);
    outer == inner || (folder.ends_with('/') && !folder.contains(WILD) && inner.starts_with(folder))
}

pub fn validate(pattern: &str) -> Result<(), String> {
    if pattern.trim() != pattern || components(pattern).next().is_none() {
        return Err("it is empty or has a space at one end; `**` is everything".to_owned());
    }
    if pattern.starts_with('~') && !pattern.starts_with("~/") || pattern.starts_with('$') {
        return Err("only `~/` is expanded".to_owned());
    }
    if pattern.split('\\').skip(1).any(|after| after.starts_with(|c: char| c.is_alphanumeric() || c == '.')) {
        return Err("folders are separated by `/`".to_owned());
    }
    components(pattern).try_for_each(|part| match part {
        ".." => Err("it cannot hold `..`; start a path outside the project with `/` or `~/`".to_owned()),
        _ if part.starts_with('!') => Err("a pattern cannot be negated".to_owned()),
        _ if part != "**" && part.contains("**") => Err("`**` must stand alone, as in `**/*.sql`".to_owned()),
        _ => fast_glob::validate(part).map_err(|error| error.to_string()),
    })
}

fn components(pattern: &str) -> impl Iterator<Item = &str> + Clone {
    pattern.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// A folder's pattern, and one with no wildcard, take in all below.
fn matches(pattern: &str, names: &[impl AsRef<str>]) -> bool {
    // Most patterns are ruled out by their first letters.
    let letters =
        pattern.trim_start_matches("./").bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'.');
    if letters.zip(names.first().map_or("", AsRef::as_ref).bytes()).any(|(wanted, found)| wanted != found) {
        return false;
    }
    let open = || pattern.ends_with('/') || !pattern.contains(['*', '?']);
    // `star` is where to go back to when what follows the last `**` fails.
    let (mut parts, mut at, mut star) = (components(pattern), 0, None);
    loop {
        match (parts.next(), names.get(at)) {
            (Some("**"), _) => star = Some((parts.clone(), at)),
            (Some(part), Some(name)) if is_name(part, name.as_ref()) => at += 1,
            (None, None) => return true,
            (None, Some(_)) if open() => return true,
            _ => match &mut star {
                Some((after, from)) if *from < names.len() => {
                    *from += 1;
                    (parts, at) = (after.clone(), *from);
                }
                _ => return false,
            },
        }
    }
}

/// A name such as `[id]` also matches itself.
fn is_name(part: &str, name: &str) -> bool {
    // The matcher's `?` is one byte, so against a pattern in ASCII each other character becomes one byte.
    let narrow = || name.chars().map(|c| if c.is_ascii() { c as u8 } else { 0xff }).collect::<Vec<u8>>();
    part == name
        || fast_glob::glob_match(part, name)
        || !name.is_ascii() && part.is_ascii() && fast_glob::glob_match(part, narrow())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(path: &str, fold: bool) -> Subject<'_> {
        Subject::new(Path::new(path), Path::new("/home/dev"), &[Path::new("/home/dev/app")], fold)
    }

    #[test]
    fn each_form_matches_what_it_says() {
        for (pattern, path, expected) in [
            ("a.txt", "a.txt", true),
            ("a.txt", "sub/a.txt", false),
            ("./a.txt", "a.txt", true),
            ("/a.txt", "a.txt", true),
            ("infra", "infra/a/b", true),
            ("infra/", "infra", true),
            ("infra/", "infra/a/b", true),
            ("infra/", "infrastructure/a", false),
            ("*.md", "a.md", true),
            ("*.md", "docs/a.md", false),
            ("docs/*", "docs/a/b", false),
            ("docs/*", "docs/.hidden", true),
            ("v?.sql", "v1.sql", true),
            ("v?.sql", "vé.sql", true),
            ("v?.sql", "v10.sql", false),
            ("**/*.md", "a.md", true),
            ("**/*.md", "a/b/c.md", true),
            ("a/**/z", "a/z", true),
            ("a/**/z", "a/z/y/z", true),
            ("a/**/z", "a/z/y", false),
            ("a/**", "a/b/c", true),
            ("**/keys/", "x/keys/y/z", true),
            ("app/[id]/page.tsx", "app/[id]/page.tsx", true),
            ("*.{js,ts}", "a.ts", true),
            ("~/app/x", "x", true),
            ("/home/*/app/x", "x", true),
            ("A.txt", "a.txt", false),
        ] {
            assert_eq!(subject(&format!("/home/dev/app/{path}"), false).matches(pattern), expected, "{pattern} {path}");
        }
    }

    #[test]
    fn a_sibling_with_the_same_prefix_is_outside() {
        assert!(!subject("/home/dev/app2/a", false).matches("**"));
    }

    #[test]
    fn case_is_ignored_only_where_the_file_system_does() {
        assert!(subject("/home/dev/APP/.GitHub/x", true).matches(".github/"));
        assert!(!subject("/home/dev/app/.GitHub/x", false).matches(".github/"));
    }

    #[test]
    fn a_pattern_leads_below_the_folders_that_it_spells() {
        let below = |path, pattern| subject(path, false).leads_below(pattern);
        assert_eq!(below("/home/dev/app/.github", ".github/workflows/"), Some("workflows".into()));
        assert_eq!(below("/home/dev/app/db", "db/*.sql"), Some("".into()));
        assert_eq!(below("/home/dev", "~/.aws/credentials"), Some(".aws/credentials".into()));
        assert_eq!(below("/home/dev/app/src", ".github/workflows/"), None);
        assert_eq!(below("/home/dev/app", "**/.env"), None);
    }

    #[test]
    fn only_an_entry_inside_a_pattern_names_it() {
        assert!(names(".github/workflows/ci.yml", ".github/workflows/"));
        assert!(names(".github/workflows/**", ".github/workflows/"));
        assert!(names("infra/", "infra/**"));
        assert!(!names("**/*.yml", ".github/workflows/"));
        assert!(!names(".github/**", ".github/workflows/"));
        assert!(!names("**", "**/.env"));
    }

    #[test]
    fn a_pattern_that_cannot_mean_what_it_seems_to_is_an_error() {
        for pattern in ["", " a", "../x", "!a", "a/[b", "**.sql", r"infra\prod", "$HOME/x", "~bob/x"] {
            assert!(validate(pattern).is_err(), "{pattern}");
        }
    }
}
