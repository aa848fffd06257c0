//! Skips the Rust runtime's start-up, which would also make the command ignore `SIGPIPE`.
#![no_main]

#[expect(unsafe_code, reason = "nothing else in the program is named main")]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    approvald_confine::main().into()
}

// With the unwinder inside the program, there is no libgcc_s to load.
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
#[expect(unsafe_code, reason = "it declares nothing")]
#[link(name = "gcc_eh", kind = "static", modifiers = "+whole-archive,-bundle")]
unsafe extern "C" {}
