//! Links the hook and the wrapper so that they start quickly, as they must on every tool call.

use std::env::var;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/build.rs");
    println!("cargo::rerun-if-changed=src/hook-layout.ld");
    let target = |key: &str| var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") != "linux" || target("ENV") != "gnu" {
        return Ok(());
    }
    let link_with = |flag: &str| println!("cargo::rustc-link-arg-bin=approvald-hook={flag}");
    let link_both_with = |flag: &str| {
        link_with(flag);
        println!("cargo::rustc-link-arg-bin=approvald-confine={flag}");
    };
    // At a fixed address each has no relocations to apply.
    link_both_with("-no-pie");
    // The flag above cancels rustc's `-static-pie`.
    if target("FEATURE").contains("crt-static") {
        link_both_with("-static");
    }
    // With the code of routine calls side by side, it has fewer pages to map.
    let layout = format!("-T{}/src/hook-layout.ld", var("CARGO_MANIFEST_DIR")?);
    if var("PROFILE")? == "release" && linker_takes(&layout)? {
        link_with(&layout);
    }
    Ok(())
}

/// Tries it on an empty program, since gold and mold reject a script that only adds to their own layout.
fn linker_takes(flag: &str) -> Result<bool, Box<dyn std::error::Error>> {
    let out = var("OUT_DIR")?;
    std::fs::write(format!("{out}/empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.args([&format!("{out}/empty.rs"), "--out-dir", &out, "--target", &var("TARGET")?]);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg={flag}")).output()?.status.success())
}
