//! The curl sessions of the manual: each page's `console` blocks, run as written.

use super::shell::*;

const SEPARATOR: &str = "<<next command>>";
/// These differ from one run to the next.
const UNSTABLE: [&str; 9] =
    ["token", "fence", "version", "id", "ttl_ms", "expires_at", "acquired_at", "since", "detail"];

/// Each command, with the output that is shown for it.
fn session(page: &str) -> Vec<(String, String)> {
    let blocks = page.split("```console\n").skip(1);
    let mut steps: Vec<(String, String)> = Vec::new();
    for line in blocks.flat_map(|block| block.lines().take_while(|&line| line != "```")) {
        match (line.strip_prefix("$ "), steps.last_mut()) {
            (Some(command), _) => steps.push((command.into(), String::new())),
            (None, Some((command, _))) if command.ends_with('\\') => {
                *command += &format!("\n{line}")
            }
            (None, Some((_, shown))) => *shown += line.trim(),
            (None, None) => {}
        }
    }
    steps
}

/// What abridged JSON promises: each `"field":value`, or just the field where its value is an
/// object, a list, cut short by `…`, or unstable.
fn promises(shown: &str) -> Vec<String> {
    let promise = |(at, _)| {
        let field = shown[..at].rsplit_once('"').unwrap().1;
        let rest = shown[at + 2..].trim_start();
        let end = match rest.strip_prefix('"') {
            Some(text) => text.find('"').unwrap() + 2,
            None => rest.find([',', '}', '{', '[']).unwrap(),
        };
        let is_exact = !UNSTABLE.contains(&field) && !rest[..end].contains('…');
        format!("\"{field}\":{}", if is_exact { rest[..end].trim() } else { "" })
    };
    shown.match_indices("\":").map(promise).collect()
}

/// Whether `output` has `promise`, and not merely a longer number that starts with it.
fn keeps(output: &str, promise: &str) -> bool {
    promise.ends_with(':') && output.contains(promise)
        || [',', '}'].iter().any(|end| output.contains(&format!("{promise}{end}")))
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn each_session_gives_what_it_shows() {
    for page in ["README.md", "docs/locks.md", "docs/stock.md"] {
        check(page).await;
    }
}

async fn check(page: &str) {
    let (shell, service) = Shell::start().await;
    let steps = session(&std::fs::read_to_string(format!("{ROOT}/{page}")).unwrap());
    assert!(steps.len() >= 3, "{steps:?}");
    let script: String =
        steps.iter().map(|(command, _)| format!("{command}\necho '{SEPARATOR}'\n")).collect();
    let script = script.replace("localhost:5625", &service.address().to_string());
    assert!(!script.contains(":5625"), "this would reach a service that the test did not start");
    let outputs = shell.run(&format!("set -e\n{script}")).await.ok();

    for ((command, shown), output) in steps.iter().zip(outputs.split(SEPARATOR)) {
        let context = format!("$ {command}\nshows {shown}\ngave {output}");
        assert_eq!(shown.contains("\"code\":"), output.contains("\"code\":"), "{context}");
        if shown.starts_with('{') {
            for promise in promises(shown) {
                assert!(keeps(output, &promise), "{promise} is missing:\n{context}");
            }
        } else {
            let output: String = output.lines().map(str::trim).collect();
            assert!(shown.split('…').all(|part| output.contains(part)), "{context}");
        }
    }
}
