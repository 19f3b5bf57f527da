//! What all requests share.

use std::sync::Arc;

use axum::extract::State;
use tokio::sync::{Semaphore, watch};

use super::backlog::Backlog;
use super::budget::Budget;
use super::metrics::Metrics;
use super::open_turns::OpenTurns;
use super::options::Options;
use crate::node::Recoup;

pub(super) struct Service {
    pub(super) recoup: Recoup,
    pub(super) options: Options,
    pub(super) is_tcp: bool,
    pub(super) bodies: Budget,
    pub(super) backlog: Backlog,
    pub(super) reconciling: Arc<Semaphore>,
    pub(super) turns: OpenTurns,
    pub(super) metrics: Metrics,
    pub(super) stopping: watch::Receiver<bool>,
}

pub(super) type Shared = State<Arc<Service>>;
