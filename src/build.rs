//! Links the hook at a fixed address. It starts on every tool call, and then has no relocations to apply.

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" {
        println!("cargo::rustc-link-arg-bin=approvald-hook=-no-pie");
        // The flag above cancels rustc's `-static-pie`.
        if target("FEATURE").contains("crt-static") {
            println!("cargo::rustc-link-arg-bin=approvald-hook=-static");
        }
    }
}
