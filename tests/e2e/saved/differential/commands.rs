//! Seeded commands from the families that the classifier knows to destroy something.
//!
//! In a form, `F` stands for a file, `D` for a folder, `P` for either, `G` for a glob, `N` for a pattern of names and
//! `R` for a revision. All are relative, and none leads out of the project.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use fastrand::Rng;

use super::repository::Repository;

const DELETING: &str = "rm F ;; rm -f F F F ;; rm -r P ;; rm -rf P P ;; rm -rf D/ ;; rm -f G ;; rm -rf G ;; unlink F ;; \
    shred -u F ;; (cd D && rm -rf ./*) ;; rm -rf D/{a,b}.txt ;; rm -rf inner ;; rm -rf libs trees ;; \
    find D -type f -delete ;; find . -name N -not -path '*/.git/*' -delete ;; find D -name N -exec rm -rf {} + ;; \
    find D -name N -print0 | xargs -0 rm -f ;; for f in G; do rm -f \"$f\"; done ;; \
    for f in $(ls notes); do rm -rf \"notes/$f\"; done ;; git ls-files -oz | xargs -0 rm -f ;; \
    perl -e 'unlink \"notes/a.txt\"' ;; sh -c 'rm -rf \"$1\"' _ P";

const OVERWRITING: &str = "echo x > F ;; : > F ;; date 2> F ;; echo x | tee F F ;; truncate -s 0 F ;; \
    dd if=/dev/null of=F ;; sort -o F Cargo.toml ;; for f in G; do echo x > \"$f\"; done ;; \
    for i in $(echo a b | cut -c1-); do echo x > notes/$i.txt; done ;; \
    cp F F ;; cp F D ;; cp incoming/*.txt D/ ;; cp -r incoming/. D/ ;; cp -a incoming/. . ;; cp -r incoming/* D ;; \
    cp -rT incoming D ;; cp -r D/. D ;; cp -r incoming/notes . ;; (cd incoming && cp --parents notes/a.txt ~/project) ;; \
    install -m 644 F F ;; ln -sf Cargo.toml F ;; ln -f F F ;; mv F F ;; mv -f P D ;; mv G D ;; mv P moved && rm -rf moved ;; \
    gzip -f F ;; tar xf incoming.tar ;; tar xf incoming.tar -C D ;; tar cf F Cargo.toml";

const EDITING: &str = "sed -i s/old/new/ F ;; sed -i 1d G ;; sed -i.bak s/old/new/ F && rm F.bak ;; \
    perl -pi -e s/old/new/ F ;; find D -type f -not -path '*/.git/*' -exec sed -i s/old/new/ {} + ;; \
    find . -name N -not -path '*/.git/*' -exec sed -i s/old/new/ {} + ;; \
    grep -rlZ --exclude-dir=.git old . | xargs -0 sed -i s/old/new/ ;; git ls-files -z | xargs -0 sed -i s/old/new/";

const DISCARDING: &str = "git reset --hard ;; git reset --hard R ;; git reset --merge ;; git reset --keep R ;; \
    git reset --hard --recurse-submodules ;; git -C D reset --hard ;; git checkout . ;; git checkout -- P ;; \
    git checkout -- G ;; git checkout -- N ;; git checkout HEAD -- P ;; git checkout R -- . ;; git checkout R -- P ;; \
    git checkout -f ;; git checkout -f R ;; git checkout -fB fresh R ;; git checkout spike ;; git checkout -m spike ;; \
    git checkout --theirs clash2.txt ;; git checkout -m clash.txt ;; git switch --discard-changes --detach R ;; \
    git restore P ;; git restore . ;; git restore --staged --worktree P ;; git restore -SW . ;; git restore -s R . ;; \
    (cd D && git restore .) ;; git checkout-index -fa ;; git read-tree -u --reset R ;; git rm -f F ;; git rm -rf P ;; \
    git rm -f N ;; git mv -f F F ;; git stash ;; git stash -u ;; git stash -a ;; git sparse-checkout set src";

const CLEANING: &str = "git clean -f ;; git clean -fd ;; git clean -fdx ;; git clean -ffdx ;; git clean -fX ;; \
    git clean -fdX ;; git clean -fd P ;; git clean -fdx -- G ;; git clean -fX -- P ;; git clean -fdx -e N ;; \
    git clean -fX -- data/__pycache__/job.pyc ;; git -C D clean -fdx";

const NESTED: &str = "git submodule update --force ;; git submodule update --init --recursive -f libs/sub ;; \
    git submodule foreach git reset --hard ;; git submodule foreach --recursive 'git clean -fdx' ;; \
    git submodule deinit -f libs/sub ;; git submodule deinit --all --force ;; git rm -f libs/sub ;; \
    git worktree remove --force trees/wt ;; git worktree remove -f wt";

const DROPPING: &str = "git stash drop ;; git stash clear ;; git branch -D spike ;; git branch -f spike main ;; \
    git tag -d lone ;; git update-ref -d refs/heads/spike ;; git stash -u && git stash drop";

/// First halves that change what git would say to the second.
const PREPARING: &str = "git reset -q ;; git add -A ;; git stash -q ;; git rm -rq --cached P ;; rm .gitignore ;; \
    git restore --staged . ;; git checkout -q . ;; git reset -q --hard ;; mv P moved ;; git commit -qam wip";

const FAMILIES: [&str; 10] =
    [DELETING, DELETING, OVERWRITING, OVERWRITING, EDITING, DISCARDING, DISCARDING, CLEANING, NESTED, DROPPING];

const NAME_PATTERNS: [&str; 7] = ["*.txt", "*.md", "?.txt", "*.log", "a.*", "[ab].*", "*"];

pub fn generate(repository: &Repository, rng: &mut Rng) -> String {
    let family = rng.choice(FAMILIES).unwrap();
    let form = match (rng.u8(..10), repository.midway) {
        (0, Some(subcommand)) => format!("git {subcommand} {}", rng.choice(["--abort", "--abort", "--skip"]).unwrap()),
        (1, _) => {
            let second = rng.choice([DISCARDING, CLEANING]).unwrap();
            format!("{} && {}", pick(PREPARING, rng), pick(second, rng))
        }
        (2, _) => {
            let second = rng.choice(FAMILIES).unwrap();
            format!("{}; {}", pick(family, rng), pick(second, rng))
        }
        _ => pick(family, rng).to_owned(),
    };
    form.split(' ').map(|word| fill(word, repository, rng)).collect::<Vec<_>>().join(" ")
}

fn pick<'a>(forms: &'a str, rng: &mut Rng) -> &'a str {
    rng.choice(forms.split(" ;; ").collect::<Vec<_>>()).unwrap()
}

fn fill(word: &str, repository: &Repository, rng: &mut Rng) -> String {
    let (before, rest) = word.split_at(if word.starts_with("of=") { 3 } else { 0 });
    let (letter, after) = rest.split_at(rest.len().min(1));
    if after.starts_with(char::is_alphabetic) {
        return word.to_owned();
    }
    let file = quoted(rng.choice(&repository.files).unwrap());
    let folder = quoted(rng.choice(&repository.folders).unwrap());
    let pattern = rng.choice(NAME_PATTERNS).unwrap();
    let value = match letter {
        "F" => file,
        "D" => folder,
        "P" => rng.choice([file, folder]).unwrap(),
        "G" => format!("{}/{pattern}", rng.choice([&folder, &folder, ".", "./*"]).unwrap()),
        "N" => format!("'{pattern}'"),
        "R" => rng.choice(["other", "wide", "wide", "HEAD~1"]).unwrap().to_owned(),
        _ => return word.to_owned(),
    };
    [before, &value, after].concat()
}

fn quoted(path: &Path) -> String {
    match path.to_str() {
        Some(text) if text.chars().all(|next| next.is_alphanumeric() || "./_".contains(next)) => text.to_owned(),
        Some(text) => format!("'./{text}'"),
        None => {
            let mut text = String::new();
            path.as_os_str().as_bytes().iter().for_each(|byte| write!(text, "\\x{byte:02x}").unwrap());
            format!("$'./{text}'")
        }
    }
}
