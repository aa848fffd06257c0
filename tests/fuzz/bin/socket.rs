#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| approvald_fuzz::socket(input));
