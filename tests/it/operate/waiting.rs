//! A connection whose request has waited goes on as if it had not.

use tokio::io::AsyncReadExt;

use super::queued;
use super::wire::Wire;
use crate::support::*;

const WAIT: &str = "POST /locks/a?wait=1m&token=waiter";
const LAST: &str = "GET /locks/a HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";

/// Sends `before` while the lock is held and `during` once that waits, and releases the lock. Gives all that comes
/// back until the connection closes.
async fn transcript(service: &Service, before: &str, during: &str) -> String {
    service.post("/locks/a").token("holder").await.ok();
    let mut wire = Wire::send(service.address(), before).await;
    queued(service, "a", 1).await;
    wire.more(during).await;
    service.delete("/locks/a").token("holder").await.ok();
    let mut text = String::new();
    within("the connection closes", wire.0.read_to_string(&mut text)).await.unwrap();
    service.delete("/locks/a").token("waiter").await.ok();
    text
}

#[tokio::test]
async fn it_closes_after_the_answer_only_if_the_request_asked_for_that() {
    let service = Service::embedded().await;
    for (version, headers, answers) in [
        ("HTTP/1.1", "", 2),
        ("HTTP/1.1", "Connection: Keep-Alive\r\n", 2),
        ("HTTP/1.1", "Connection: close\r\n", 1),
        ("HTTP/1.1", "Connection: TE, close\r\n", 1),
        ("HTTP/1.0", "", 1),
        ("HTTP/1.0", "Connection: keep-alive\r\n", 2),
    ] {
        let requests = format!("{WAIT} {version}\r\nHost: localhost\r\n{headers}\r\n{LAST}");
        let text = transcript(&service, &requests, "").await;
        assert!(text.starts_with(&format!("{version} 200 OK")), "{text}");
        assert_eq!(text.matches(" 200 OK").count(), answers, "{requests}{text}");
    }
}

#[tokio::test]
async fn requests_that_are_sent_ahead_are_answered_in_order() {
    let service = Service::embedded().await;
    let head = format!(
        "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n{WAIT} HTTP/1.1\r\nHost: localhost\r\n"
    );
    let (start, rest) = LAST.split_at(9);
    for body in [
        "Content-Length: 9\r\n\r\nowner=ann",
        "Transfer-Encoding: chunked\r\n\r\n9\r\nowner=ann\r\n0\r\n\r\n",
    ] {
        let text = transcript(&service, &format!("{head}{body}{start}"), rest).await;
        let answers: Vec<_> = text.split("HTTP/1.1 200 OK").collect();
        let ["", _health, grant, view] = answers[..] else { panic!("{text}") };
        assert!(grant.contains(r#""token":"waiter","owner":"ann""#), "{text}");
        assert!(view.contains(r#""locked":true"#), "{text}");
    }
}
