//! Reads a request body within the limits of size, time and memory.

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;

use super::{Code, Problem, problem};
use crate::limits::{BODY_BYTES, BODY_BYTES_IN_FLIGHT, BODY_TIME, SMALL_BODY_BYTES};

/// One permit for each byte of the large bodies that are being read.
static BUDGET: Semaphore = Semaphore::const_new(BODY_BYTES_IN_FLIGHT);

pub async fn read(body: Body) -> Result<Vec<u8>, Problem> {
    if body.is_end_stream() {
        return Ok(Vec::new());
    }
    tokio::time::timeout(BODY_TIME, collect(body)).await.unwrap_or_else(|_| {
        Err(problem!(RequestTimeout, "The body did not arrive within {} s.", BODY_TIME.as_secs()))
    })
}

/// The body as text, or why it is not.
pub fn text<'a>(body: &'a [u8], headers: &HeaderMap) -> Result<&'a str, Problem> {
    str::from_utf8(body).map_err(|_| {
        let is_encoded = headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity");
        Problem::invalid(if is_encoded || body.starts_with(b"\x1f\x8b") {
            "The body is compressed, with gzip or the like. Send it uncompressed, without a \
             Content-Encoding."
        } else if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = body {
            "The body is UTF-16. Send it as UTF-8."
        } else {
            "The body is not UTF-8."
        })
    })
}

async fn collect(mut body: Body) -> Result<Vec<u8>, Problem> {
    let too_large = || problem!(TooLarge, "The body is over 1 MiB: send less at once.");
    let announced = body.size_hint().lower();
    if announced > BODY_BYTES as u64 {
        return Err(too_large());
    }
    let most = body.size_hint().exact().map_or(BODY_BYTES, |exact| exact as usize);
    let mut bytes = Vec::new();
    let mut charged = BUDGET.try_acquire_many(0).expect("the budget is never closed");
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Problem::invalid("The body was cut short or malformed."))?;
        let Some(chunk) = frame.data_ref() else { continue };
        let length = bytes.len() + chunk.len();
        if length > BODY_BYTES {
            return Err(too_large());
        }
        // The buffer grows as bytes arrive, so a large Content-Length alone uses none of the budget.
        if length > bytes.capacity() {
            let room = length.max(2 * bytes.capacity()).min(most);
            if length > SMALL_BODY_BYTES {
                let more = (room - charged.num_permits()) as u32;
                charged.merge(BUDGET.try_acquire_many(more).map_err(|_| {
                    let detail = "Too many large bodies are arriving at once. Try again shortly.";
                    Problem::new(Code::Overloaded, detail)
                })?);
            }
            bytes.reserve_exact(room - bytes.len());
        }
        bytes.extend_from_slice(chunk);
    }
    Ok(bytes)
}
