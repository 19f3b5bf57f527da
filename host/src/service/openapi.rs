//! The OpenAPI document, generated from the handlers.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::problem::{self, Problem};
use super::state::Shared;
use super::{decisions, reconcile, status, turns};

#[derive(OpenApi)]
#[openapi(
    paths(
        decisions::classify,
        decisions::decide,
        decisions::clear,
        super::routes::choose,
        turns::open,
        turns::beat,
        turns::wait,
        turns::close,
        reconcile::reconcile,
        status::health,
        status::metrics,
    ),
    components(schemas(Problem))
)]
struct Api;

pub(super) async fn document(State(service): Shared) -> Json<Value> {
    let mut api = json!(Api::openapi());
    let refusal = |description| {
        json!({
            "description": description,
            "content": { problem::MEDIA_TYPE: { "schema": { "$ref": "#/components/schemas/Problem" } } },
        })
    };
    let paths = api["paths"]
        .as_object_mut()
        .into_iter()
        .flat_map(|paths| paths.values_mut());
    for operation in paths
        .filter_map(Value::as_object_mut)
        .flat_map(|methods| methods.values_mut())
    {
        operation["responses"]["4XX"] = refusal(
            "The request is malformed, too large, too slow, not allowed, or about no known turn",
        );
        operation["responses"]["503"] =
            refusal("A limit is reached or the state cannot be written; try again");
        operation
            .as_object_mut()
            .map(|operation| operation.remove("tags"));
    }
    if service.options.token.is_some() {
        api["components"]["securitySchemes"] =
            json!({ "token": { "type": "http", "scheme": "bearer" } });
        api["security"] = json!([{ "token": [] }]);
    }
    Json(api)
}
