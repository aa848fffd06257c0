//! setup, uninstall and doctor, on a scratch machine with stand-ins for its service managers.

#[cfg(target_os = "linux")]
mod confinement;
mod cursor;
mod doctor;
mod first_run;
mod machine;
mod managed;
mod manners;
mod services;
mod settings_files;
mod shared;
mod upgrade;
