//! Tells build output, which is not worth saving, from work. A name such as `build` is never enough.
//!
//! A mistake in one direction costs a needless copy, and in the other somebody's work, so what is in doubt is work.

use std::ffi::OsStr;
use std::path::Path;

use approvald_classifier::Machine;

/// The longest manifest that is read.
const MANIFEST_BYTES: u64 = 1 << 20;

/// Folders that only a tool would name so.
const TOOLS_OWN: &str = "node_modules __pycache__ .venv .tox .nox .next .nuxt .turbo .gradle .terraform .mypy_cache \
                         .pytest_cache .ruff_cache .svelte-kit .parcel-cache .angular .docusaurus .dart_tool \
                         .zig-cache .stack-work dist-newstyle bower_components DerivedData htmlcov .nyc_output";

/// Files by which a tool marks a folder that it fills.
const MARKERS: [&str; 5] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "meson-private", "conda-meta"];

/// Endings of compiled files.
const ENDINGS: &str = "o a so dylib obj class pyc pyo rlib tsbuildinfo";

/// Folders, each with the manifests beside it whose tools fill it unasked. `*` stands for any name.
const CUSTOMARY: [(&str, &str); 10] = [
    ("target", "Cargo.toml pom.xml build.sbt project.clj"),
    ("dist", "package.json pyproject.toml setup.py .goreleaser.yml .goreleaser.yaml"),
    ("build", "build.gradle build.gradle.kts CMakeLists.txt meson.build pyproject.toml setup.py pubspec.yaml"),
    ("bin obj", "*.csproj *.fsproj"),
    ("vendor", "composer.json go.mod Gemfile"),
    ("_build deps", "mix.exs rebar.config dune-project"),
    (".build", "Package.swift"),
    ("Pods", "Podfile"),
    ("zig-out", "build.zig"),
    (".cache", "package.json pyproject.toml CMakeLists.txt"),
];

/// Folders, each with the packages that fill it if `package.json` names one.
const BY_PACKAGE: [(&str, &str); 3] =
    [("build", "react-scripts @sveltejs/kit @docusaurus/core"), ("out", "next"), ("coverage", "jest vitest nyc c8")];

/// Folders that hold output if one of [`RECIPES`] beside them says so.
const NAMED: &str = "build out dist coverage target bin lib";
const RECIPES: [&str; 4] = ["package.json", "tsconfig.json", "Makefile", "justfile"];

/// In a recipe, the word after one of these is a folder that is filled or wiped.
const BEFORE_OUTPUT: &str = "outDir --outDir --outdir --out-dir --output-dir -rf rimraf BUILD_DIR BUILDDIR OUT";

/// Whether a tool made the folder, whatever git says of it.
pub fn is_tools_own(machine: &dyn Machine, dir: &Path) -> bool {
    is_named(TOOLS_OWN, dir) || MARKERS.iter().any(|marker| machine.kind(&dir.join(marker)).is_some())
}

/// Whether what git ignores in the folder is output.
pub fn holds_output(machine: &dyn Machine, dir: &Path) -> bool {
    is_tools_own(machine, dir) || is_customary(machine, dir) || is_in_a_recipe(machine, dir)
}

/// Whether a file that git ignores by its own name is output.
pub fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|ending| is_listed(ENDINGS, ending))
}

/// Whether, by its names alone, it is worth asking if the relative `path` is output.
pub fn may_be_output(path: &Path) -> bool {
    let lists = || [TOOLS_OWN, NAMED].into_iter().chain(CUSTOMARY.iter().map(|(folders, _)| *folders));
    // These two mostly hold sources, and writing a source must not start git.
    let is_suspect = |name: &OsStr| !is_listed("bin lib", name) && lists().any(|list| is_listed(list, name));
    is_compiled(path) || path.parent().is_some_and(|folders| folders.iter().any(is_suspect))
}

fn is_customary(machine: &dyn Machine, dir: &Path) -> bool {
    let is_beside = |manifest: &str| match manifest.strip_prefix('*') {
        Some(ending) => dir
            .parent()
            .and_then(|parent| machine.list(parent))
            .is_some_and(|names| names.iter().any(|name| name.ends_with(ending))),
        None => machine.kind(&dir.with_file_name(manifest)).is_some(),
    };
    CUSTOMARY.iter().any(|(folders, manifests)| is_named(folders, dir) && manifests.split(' ').any(is_beside))
}

fn is_in_a_recipe(machine: &dyn Machine, dir: &Path) -> bool {
    let Some(name) = dir.file_name().and_then(OsStr::to_str).filter(|_| is_named(NAMED, dir)) else { return false };
    let mut recipes = RECIPES.iter().filter_map(|recipe| machine.read(&dir.with_file_name(recipe), MANIFEST_BYTES));
    recipes.any(|recipe| fills(&String::from_utf8_lossy(&recipe), name))
}

/// Whether the recipe puts output in the folder called `name`.
fn fills(recipe: &str, name: &str) -> bool {
    let is_between_words = |next: char| next.is_whitespace() || "\"'=:?,;".contains(next);
    let words: Vec<&str> = recipe.split(is_between_words).filter(|word| !word.is_empty()).collect();
    let is_folder = |word: &str| word.trim_start_matches("./").split('/').next() == Some(name);
    let packages = BY_PACKAGE.iter().find(|(folder, _)| *folder == name).map_or("", |(_, packages)| packages);
    words.iter().any(|word| is_listed(packages, word.as_ref()))
        || words.windows(2).any(|pair| is_listed(BEFORE_OUTPUT, pair[0].as_ref()) && is_folder(pair[1]))
}

fn is_named(list: &str, path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_listed(list, name))
}

fn is_listed(list: &str, name: &OsStr) -> bool {
    list.split(' ').any(|listed| name == listed)
}
