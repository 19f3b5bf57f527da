//! Agent profiles and observers, with the test writing what the agents would, in virtual time.

mod commands;
mod endings;
mod others;
mod profiles;
mod scripts;
mod spend;
mod stage;
mod watching;
