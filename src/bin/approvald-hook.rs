fn main() -> std::process::ExitCode {
    approvald_hook::main()
}
