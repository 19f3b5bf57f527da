//! What every request passes through: the checks on who is calling, the metrics and the memory budget.

use std::net::IpAddr;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use super::state::{Service, Shared};

pub(super) async fn admit(State(service): Shared, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let response = match check(&service, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let (route, status) = (
        route.as_ref().map_or("other", MatchedPath::as_str),
        response.status().as_u16(),
    );
    service.metrics.request(route, status, started.elapsed());
    tracing::debug!(route, status, "request");
    service.bodies.charge(response).await
}

fn check(service: &Service, request: &Request) -> Result<(), Problem> {
    let value = |name| {
        request
            .headers()
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    if request.headers().contains_key(header::ORIGIN) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "requests from web pages are refused",
        ));
    }
    match &service.options.token {
        Some(_) if ["/healthz", "/openapi.json"].contains(&request.uri().path()) => Ok(()),
        Some(token) => match value(header::AUTHORIZATION).split_once(' ') {
            Some((scheme, given))
                if scheme.eq_ignore_ascii_case("bearer")
                    && given.trim().as_bytes().ct_eq(token.as_bytes()).into() =>
            {
                Ok(())
            }
            _ => Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "send the token as `Authorization: Bearer …`",
            )),
        },
        // A page can point its own name at loopback, but cannot change the name that it sends.
        None if service.is_tcp && !names_loopback(value(header::HOST)) => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "without a token, Host must be localhost or a loopback address",
        )),
        None => Ok(()),
    }
}

fn names_loopback(host: &str) -> bool {
    host.starts_with("127.0.0.1:")
        || host.parse::<Authority>().is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host.eq_ignore_ascii_case("localhost")
                || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
        })
}
