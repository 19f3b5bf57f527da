//! Metrics of the routes and their spend, which all runs that share the state directory write.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::store::{Store, StoreError};

/// A request can name a route, and must not be able to grow the page without bound.
const MOST_ROUTES: usize = 200;

type ByRoute<M> = Family<[(&'static str, String); 1], M>;

fn label(route: &str) -> [(&'static str, String); 1] {
    [("route", route.to_owned())]
}

/// They are left out while the database cannot be read, so that the service's own are still served.
pub(super) fn read(store: &Store) -> Registry {
    gather(store)
        .inspect_err(|error| tracing::warn!(%error, "the metrics of routes are left out"))
        .unwrap_or_default()
}

fn gather(store: &Store) -> Result<Registry, StoreError> {
    let [closed, until, waiting] = [(); 3].map(|()| ByRoute::<Gauge>::default());
    for route in store.routes()?.into_iter().take(MOST_ROUTES) {
        let label = label(&route.name);
        closed
            .get_or_create(&label)
            .inc_by(route.closed.is_some().into());
        waiting
            .get_or_create(&label)
            .inc_by(route.waiting.len() as i64);
        if let Some(closed) = route.closed {
            let latest = until.get_or_create(&label);
            latest.set(latest.get().max(closed.until.as_second()));
        }
    }
    let [tokens, dollars] = [(); 2].map(|()| ByRoute::<Counter<f64, AtomicU64>>::default());
    for (route, used, cost) in store.spend_by_route()? {
        tokens.get_or_create(&label(&route)).inc_by(used);
        dollars.get_or_create(&label(&route)).inc_by(cost);
    }
    let mut registry = Registry::with_prefix("recoup");
    registry.register(
        "route_closed",
        "Routes of this name that are closed",
        closed,
    );
    registry.register(
        "route_closed_until_seconds",
        "When a run may try it, since 1970",
        until,
    );
    registry.register("route_waiting_runs", "Live runs that wait for it", waiting);
    registry.register("spend_tokens", "Tokens that agents have used", tokens);
    registry.register("spend_usd", "US dollars that agents have spent", dollars);
    Ok(registry)
}
