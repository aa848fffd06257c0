//! Links the hook and the wrapper so that they start quickly, as they must on every tool call.

use std::env::var;
use std::fs;
use std::process::Command;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Each library that the standard library asks for, with the archives that stand in for it.
const ARCHIVES: [(&str, &str); 7] = [
    ("c", "libc.a libgcc.a libgcc_eh.a"),
    ("gcc_s", "libgcc_eh.a"),
    ("m", "libm.a"),
    ("dl", "libdl.a"),
    ("pthread", "libpthread.a"),
    ("rt", "librt.a"),
    ("util", "libutil.a"),
];

fn main() -> Outcome<()> {
    println!("cargo::rerun-if-changed=src/build.rs");
    println!("cargo::rerun-if-changed=src/hook-layout.ld");
    let target = |key: &str| var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") != "linux" || target("ENV") != "gnu" {
        return Ok(());
    }
    // At a fixed address each has no relocations to apply.
    let fixed = vec!["-no-pie".to_owned()];
    let whole = [fixed.clone(), static_flags()?].concat();
    // Some systems keep the C library's archives in a package of their own.
    let flags = if linker_takes(&whole)? { whole } else { fixed };
    for flag in &flags {
        println!("cargo::rustc-link-arg-bin=approvald-hook={flag}");
        println!("cargo::rustc-link-arg-bin=approvald-confine={flag}");
    }
    // With the code of routine calls side by side, it has fewer pages to map. Gold and mold reject such a script.
    let layout = format!("-T{}/src/hook-layout.ld", var("CARGO_MANIFEST_DIR")?);
    if var("PROFILE")? == "release" && linker_takes(&[flags, vec![layout.clone()]].concat())? {
        println!("cargo::rustc-link-arg-bin=approvald-hook={layout}");
    }
    Ok(())
}

/// A static program has no libraries to load, and no project's `LD_PRELOAD` reaches it. Cargo's own switch for that
/// would also apply to the daemon, which looks up host names through shared libraries. So the linker is given a folder
/// in which each shared library's name is a script that leads to archives.
fn static_flags() -> Outcome<Vec<String>> {
    let folder = format!("{}/static", var("OUT_DIR")?);
    fs::create_dir_all(&folder)?;
    for (library, archives) in ARCHIVES {
        fs::write(format!("{folder}/lib{library}.so"), format!("GROUP({archives})\n"))?;
    }
    Ok(vec!["-static".to_owned(), format!("-L{folder}")])
}

/// Tries the flags on an empty program.
fn linker_takes(flags: &[String]) -> Outcome<bool> {
    let out = var("OUT_DIR")?;
    fs::write(format!("{out}/empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.args([&format!("{out}/empty.rs"), "--out-dir", &out, "--target", &var("TARGET")?]);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.args(flags.iter().map(|flag| format!("-Clink-arg={flag}"))).output()?.status.success())
}
