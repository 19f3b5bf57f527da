//! `/healthz` and `/metrics`.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;

use super::route_metrics;
use super::state::Shared;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Serialize, utoipa::ToSchema)]
pub(super) struct Health {
    /// Always `ok`: a refused edit leaves the last good policy serving.
    status: &'static str,
    /// Whether the policy's files are free of mistakes as they are now.
    policy_current: bool,
}

/// Says that the service is up. Needs no token.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "Up", body = Health)))]
pub(super) async fn health(State(service): Shared) -> axum::Json<Health> {
    axum::Json(Health {
        status: "ok",
        policy_current: service.recoup.dispatcher().reloads().error.is_none(),
    })
}

/// Metrics in the OpenMetrics text format.
#[utoipa::path(get, path = "/metrics",
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(service): Shared) -> impl IntoResponse {
    let reloads = service.recoup.dispatcher().reloads();
    let routes = service.recoup.store().offload(route_metrics::read).await;
    let page = service.metrics.page(service.turns.len(), &reloads, &routes);
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], page)
}
