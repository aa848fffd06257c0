#![no_main]

libfuzzer_sys::fuzz_target!(init: approvald_fuzz::spare_the_shell_parser(), |input: &[u8]| approvald_fuzz::shell(input));
