//! The schemas of the bodies that are read by hand.

use serde_json::{Value, json};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::Schema;
use utoipa::{PartialSchema, ToSchema};

/// The schema of [`wire::Request`](crate::wire::Request), which is read by hand.
pub(super) struct FailureBody;

/// The same, where only the node matters.
pub(super) struct NodeBody;

impl ToSchema for FailureBody {}
impl ToSchema for NodeBody {}

fn name(description: &str) -> Value {
    json!({ "type": "string", "minLength": 1, "maxLength": 256, "description": description })
}

fn schema(value: Value) -> RefOr<Schema> {
    serde_json::from_value(value).expect("the schema is valid")
}

impl PartialSchema for FailureBody {
    fn schema() -> RefOr<Schema> {
        let number = |least: i64, most: u64, description: &str| json!({ "type": ["integer", "null"], "minimum": least, "maximum": most, "description": description });
        let text =
            |description: &str| json!({ "type": ["string", "null"], "description": description });
        let code = "^[A-Za-z0-9_.-]{1,64}$";
        let truth =
            |description: &str| json!({ "type": ["boolean", "null"], "description": description });
        let counts = |description: &str| {
            json!({
                "type": ["object", "null"],
                "propertyNames": { "type": "string", "pattern": code },
                "additionalProperties": { "type": "integer", "minimum": 0, "maximum": u32::MAX },
                "description": description,
            })
        };
        schema(json!({
            "type": "object",
            "description": "A failure. Every field is optional.",
            "properties": {
                "code": { "type": ["string", "null"], "pattern": code, "description": "A code that is already known. It wins." },
                "status": number(0, 65_535, "The HTTP status."),
                "headers": { "type": ["object", "null"], "additionalProperties": { "type": "string" }, "description": "The response headers." },
                "message": text("An error's text or a response's body."),
                "exit_code": number(i32::MIN.into(), i32::MAX as u64, "A process's exit code."),
                "stdout": text("Its standard output. The last 64 KiB is read."),
                "stderr": text("Its standard error. The last 64 KiB is read."),
                "attempts": number(0, u32::MAX.into(), "Earlier failures of this failure's code."),
                "counts": counts("Earlier failures of each code, used when `attempts` is absent."),
                "seed": number(0, (1 << 53) - 1, "The seed of the recipe's randomness. Random by default."),
                "elapsed_ms": number(0, (1 << 53) - 1, "The time since the node's first attempt."),
                "max_wait_ms": number(0, (1 << 53) - 1, "How long you will wait without progress. The default, 0, asks for quick retries only."),
                "attempts_since_progress": number(0, u32::MAX.into(), "Those of `attempts` that came after the last progress. All, by default."),
                "counts_since_progress": counts("The same for each code, used when `attempts_since_progress` is absent."),
                "ms_since_progress": number(0, (1 << 53) - 1, "The time since the last progress. `elapsed_ms` by default."),
                "route_has_worked": truth("Whether this address has worked before. False by default."),
                "did_work": truth("False if the attempt was refused before the model answered. True by default."),
                "route_name": name("The route that the attempt took, which a wait may close. Needs `run` and `node`."),
                "run": name("The run whose counts this service keeps. Needs `node`."),
                "node": name("The step within that run."),
                "idempotency_key": name("Names this one failure. A repeat counts once and gets the first answer."),
            },
            "examples": [{ "status": 429, "headers": { "retry-after": "7" }, "attempts": 0 }],
        }))
    }
}

impl PartialSchema for NodeBody {
    fn schema() -> RefOr<Schema> {
        let properties = json!({ "run": name("The run."), "node": name("The step within it."), "route_name": name("The route that has answered it.") });
        schema(json!({ "type": "object", "required": ["run", "node"], "properties": properties }))
    }
}
