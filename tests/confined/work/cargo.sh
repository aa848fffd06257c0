#: person
printf '[package]\nname = "shop"\nedition = "2021"\n' >Cargo.toml
echo '#[test] fn prints() { assert_eq!(itoa::Buffer::new().format(7), "7"); }' >src/lib.rs
#: agent
cargo add -q itoa@1 && cargo build -q && cargo test -q 2>&1 | grep -o 'ok. [0-9]* passed'
