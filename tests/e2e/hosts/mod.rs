//! The hook under every host: the real clients against a scripted model, and the hook alone where it must fail closed.

pub mod agent;
mod claude;
pub mod client;
#[cfg(target_os = "linux")]
mod confined;
mod every_client;
mod failures;
pub mod model;
mod predictions;
mod prompts;
mod quirks;
mod replay;
pub mod rig;
mod waking;

const HOLD: &str = "wait = \"5m\"";
const PARK: &str = "wait = \"0s\"";

/// A test for each of the named clients, which calls `$test` with it.
macro_rules! for_each_client {
    ($test:ident: $($client:ident),+) => {
        #[expect(non_snake_case, reason = "each test is named after its client")]
        mod $test {
            $(#[test]
            fn $client() {
                super::$test(crate::hosts::client::Client::$client);
            })+
        }
    };
}
use for_each_client;
