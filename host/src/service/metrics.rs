//! The service's own Prometheus metrics. No label takes its value from a request.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use crate::policy::Reloads;
use crate::types::Decision;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    route: String,
    status: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Decided {
    code: String,
    action: &'static str,
}

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Answered, Histogram, fn() -> Histogram>,
    decisions: Family<Decided, Counter>,
    faults: Counter,
    turns: Gauge,
    reloads: Counter,
    refused_reloads: Counter,
    policy_current: Gauge,
}

impl Metrics {
    pub(super) fn new() -> Metrics {
        let mut all = Metrics {
            registry: Registry::with_prefix("recoup"),
            requests: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1e-4, 4.0, 9))
            }),
            decisions: Family::default(),
            faults: Counter::default(),
            turns: Gauge::default(),
            reloads: Counter::default(),
            refused_reloads: Counter::default(),
            policy_current: Gauge::default(),
        };
        let registry = &mut all.registry;
        registry.register_with_unit(
            "request_duration",
            "Time to answer",
            Unit::Seconds,
            all.requests.clone(),
        );
        registry.register(
            "decisions",
            "Decisions; codes with no recipe count as OTHER",
            all.decisions.clone(),
        );
        registry.register(
            "plugin_faults",
            "Decisions that paused because a recipe broke",
            all.faults.clone(),
        );
        registry.register(
            "turns",
            "Turns that are open, or aborted and not yet closed",
            all.turns.clone(),
        );
        registry.register(
            "policy_reloads",
            "Edits that took effect",
            all.reloads.clone(),
        );
        registry.register(
            "policy_reloads_refused",
            "Edits that were refused",
            all.refused_reloads.clone(),
        );
        registry.register(
            "policy_current",
            "0 while the policy's files have a mistake",
            all.policy_current.clone(),
        );
        all
    }

    pub(super) fn request(&self, route: &str, status: u16, took: Duration) {
        self.requests
            .get_or_create(&Answered {
                route: route.to_owned(),
                status,
            })
            .observe(took.as_secs_f64());
    }

    pub(super) fn decision(&self, decision: &Decision) {
        let code = if decision.plugin.is_some() {
            decision.code.as_str()
        } else {
            "OTHER"
        };
        self.decisions
            .get_or_create(&Decided {
                code: code.to_owned(),
                action: decision.action.as_str(),
            })
            .inc();
        if decision.fault.is_some() {
            self.faults.inc();
        }
    }

    pub(super) fn page(&self, turns: usize, reloads: &Reloads, routes: &Registry) -> String {
        self.turns.set(turns as i64);
        self.policy_current.set(reloads.error.is_none().into());
        self.reloads.inner().fetch_max(reloads.accepted, Relaxed);
        self.refused_reloads
            .inner()
            .fetch_max(reloads.refused, Relaxed);
        let mut page = String::new();
        text::encode_registry(&mut page, &self.registry)
            .and_then(|()| text::encode(&mut page, routes))
            .expect("a string takes any text");
        page
    }
}
