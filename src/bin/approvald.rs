fn main() -> std::process::ExitCode {
    approvald_daemon::main()
}
