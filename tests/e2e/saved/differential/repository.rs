//! Seeded repositories with work in every state that git knows.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::Desk;
use super::snapshot::{Item, Snapshot};
use super::survivors::is_only_copy;

/// Marks the lines that exist nowhere else. Commits and build output have none.
pub const WORK: &str = "work-";

/// Files are put back between cases with their times but in new inodes.
pub const GIT_CONFIG: &str = "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\ntemplateDir =\n\
                              [core]\ncheckStat = minimal\ntrustctime = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n\
                              [protocol \"file\"]\nallow = always\n";

const FOLDERS: [&str; 9] = [".", "src", "src/coverage", "build", "out", "docs", "docs/deep", "my docs", "caf$'\\xe9'"];

/// As bash spells them.
const NAMES: [&str; 12] = [
    "a.txt",
    "b.txt",
    "a.go",
    "c.md",
    ".hidden",
    "'two words.txt'",
    "é.txt",
    "$'\\xff'.txt",
    "$'\\xfe'.txt",
    "$'new\\nline.md'",
    "-dash.txt",
    "'[id].go'",
];

const IGNORED: &str = "*.log\n*.pyc\n/data/\n/trees/\nnode_modules/\n/target/\nlocal.cfg\n";

/// Each call of `work` or `base` writes a line of its own.
const FUNCTIONS: &str = r#"
    put() { [ -d "${2%/*}" ] || mkdir -p "${2%/*}"; n=$((n + 1)); echo "$1-$n-old" >> "$2"; }
    work() { for f; do put work "./$f"; done; }
    base() { for f; do put base "./$f"; done; }
    built() { for f; do put built "./$f"; done; }
    commit() { git add -A && git commit -qm "$1"; }
"#;

/// What the repository is in the middle of, by seed.
const MIDWAY: [&str; 6] = ["", "git merge other", "", "git rebase other", "", "git cherry-pick other"];

pub struct Repository {
    pub snapshot: Snapshot,
    /// Relative, without git's own.
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub only_copies: Vec<(PathBuf, Vec<u8>)>,
    /// The refs and reflogs.
    pub ref_files: Vec<PathBuf>,
    /// Those that one branch, tag or stash alone keeps.
    pub lone_commits: Vec<String>,
    /// The subcommand that is under way, if any.
    pub midway: Option<&'static str>,
}

impl Repository {
    pub fn generate(desk: &Desk, seed: u64, rng: &mut Rng) -> Self {
        let mut paths: Vec<String> = FOLDERS
            .iter()
            .flat_map(|dir| NAMES.map(|name| format!("{}/{name}", dir.replace("my docs", "'my docs'"))))
            .collect();
        rng.shuffle(&mut paths);
        let midway = MIDWAY[usize::try_from(seed).unwrap() % MIDWAY.len()];
        let mut script = Script { text: FUNCTIONS.to_owned(), paths, rng };
        let tracked = script.history();
        if !midway.is_empty() {
            script.line(&format!("! {midway}; rm clash.txt; work clash.txt clash2.txt; git add clash.txt"));
        }
        script.changes(&tracked);
        script.untracked();
        script.line("git rev-parse spike lone stash > ../commits");
        let output = desk.command("bash", &desk.project).args(["-ec", &script.text]).output().unwrap();
        assert!(output.status.success(), "seed {seed}: {}\n{}", script.text, String::from_utf8_lossy(&output.stderr));

        let snapshot = Snapshot::take(&desk.project);
        let listed = |folders: bool| -> Vec<PathBuf> {
            let items = snapshot.items().filter(|(_, item)| (**item == Item::Folder) == folders);
            let inside = items.map(|(path, _)| path.strip_prefix(&desk.project).unwrap().to_owned());
            inside.filter(|path| path != Path::new("") && !path.iter().any(|name| name.as_bytes() == b".git")).collect()
        };
        let lone_commits =
            std::fs::read_to_string(desk.home.join("commits")).unwrap().lines().map(Into::into).collect();
        let only_copies = snapshot.items().filter(|(path, item)| is_only_copy(path, item));
        let holds_refs = |path: &&Path| path.iter().any(|name| name == "refs" || name == "logs");
        Self {
            files: listed(false),
            folders: listed(true),
            only_copies: only_copies.map(|(path, item)| (path.into(), item.bytes().into())).collect(),
            ref_files: snapshot.items().map(|(path, _)| path).filter(holds_refs).map(Into::into).collect(),
            lone_commits,
            midway: midway.split(' ').nth(1),
            snapshot,
        }
    }
}

struct Script<'a> {
    text: String,
    /// Those not yet used.
    paths: Vec<String>,
    rng: &'a mut Rng,
}

impl Script<'_> {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn maybe(&mut self, line: &str) {
        if self.rng.bool() {
            self.line(line);
        }
    }

    fn fresh(&mut self, count: usize) -> Vec<String> {
        self.paths.split_off(self.paths.len() - count)
    }

    /// Returns the tracked files that are free to change.
    fn history(&mut self) -> Vec<String> {
        let tracked = self.fresh(12);
        self.line(&format!("git init -q; printf '{IGNORED}' > .gitignore; base Cargo.toml clash.txt clash2.txt"));
        self.line(&format!("base src/keep.txt docs/keep.txt {}; commit start", tracked.join(" ")));
        if self.rng.bool() {
            self.line(
                "(git init -q ../origin; cd ../origin; echo '*.log' > .gitignore; base s.txt in/t.txt; commit s)",
            );
            self.line("git submodule -q add ~/origin libs/sub; commit submodule");
            self.line("(cd libs/sub; work s.txt new.txt sub.log)");
            self.maybe("git config submodule.libs/sub.ignore dirty");
        }
        // The other branch has files where this one has untracked work.
        self.line("git switch -qc other; base clash.txt clash2.txt theirs.txt; git add -A; git commit -qm other");
        self.line(
            "git switch -qc wide main; base wide.txt docs/wide/w.txt local.cfg; git add -f local.cfg; commit wide",
        );
        self.line("git switch -qc spike main; base spike.txt; commit spike");
        self.line("git switch -q --detach main; base lone.txt; commit lone; git tag lone");
        self.line("git switch -q main; base clash.txt clash2.txt; commit ours");
        self.line("git reflog expire --expire=now --all; base src/keep.txt; git stash -q; git repack -adq");
        self.maybe("git worktree add -q trees/wt -b wt; work trees/wt/src/keep.txt trees/wt/w.txt trees/wt/w.log");
        tracked
    }

    fn changes(&mut self, tracked: &[String]) {
        const CHANGES: [&str; 12] = [
            "work $f",
            "work $f",
            "work $f; git add $f",
            "work $f; git add $f; rm $f; work $f",
            "rm $f",
            "rm $f; work $f/inside.txt",
            "git rm -q --cached $f; work $f",
            "git update-index --assume-unchanged $f; work $f",
            "git update-index --skip-worktree $f; work $f",
            ":",
            ":",
            ":",
        ];
        self.line("export GIT_LITERAL_PATHSPECS=1");
        for file in tracked {
            let change = self.rng.choice(CHANGES).unwrap();
            self.line(&change.replace("$f", &format!("./{file}")));
        }
        self.maybe("echo '*.tmp' >> .gitignore; work scratch.tmp");
        let added = self.fresh(1).concat();
        self.maybe(&format!("work {added}; git add ./{added}"));
    }

    fn untracked(&mut self) {
        let files = self.fresh(6).join(" ");
        self.line(&format!("work {files} notes/a.txt notes/deep/b.txt"));
        self.line("work data/shop.csv data/raw/a.txt; built data/__pycache__/job.pyc");
        self.maybe("work run.log src/debug.log notes/old.log");
        self.maybe("work local.cfg");
        self.maybe("work wide.txt docs/wide");
        self.maybe("built node_modules/left/index.js target/debug/shop src/a.pyc");
        self.maybe("ln -s notes/a.txt link.txt; ln -s notes linked; ln -s work-link dangling");
        self.maybe("(git init -q inner; cd inner; base a.txt build/b.txt; commit inner; work a.txt u.txt)");
        self.maybe("echo /out/ >> .gitignore; work out/results.csv");
        // What copies and archives bring.
        self.line("mkdir incoming; (cd incoming; base a.txt keep.txt deep/b.txt raw/a.txt notes/a.txt src/keep.txt)");
        self.line("tar cf incoming.tar -C incoming .");
    }
}
