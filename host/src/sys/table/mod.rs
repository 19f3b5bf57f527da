//! The process table, as each kernel gives it.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
mod procargs;

#[cfg(target_os = "linux")]
pub(crate) use self::linux::*;
#[cfg(target_os = "macos")]
pub(crate) use self::macos::*;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("the `runner` feature needs Linux or macOS");
