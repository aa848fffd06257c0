//! One run of the hook, from its arguments to its exit code.

pub fn main() -> std::process::ExitCode {
    todo!()
}
