//! The shell sessions of the manual: each page's `console` blocks, run as written.

use super::shell::*;
use crate::support::*;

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

ignored_on_every_store!(each_session_gives_what_it_shows);

async fn each_session_gives_what_it_shows(start: impl AsyncFn() -> Deployment) {
    let docs = std::fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|file| file.unwrap().path());
    let pages = docs.chain([format!("{ROOT}/README.md").into()]);
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    let sessions = pages.map(|page| session(&std::fs::read_to_string(page).unwrap()));
    let sessions: Vec<_> = sessions.filter(|steps| !steps.is_empty()).collect();
    assert!(sessions.len() >= 4, "{sessions:?}");
    for steps in sessions {
        check(&steps, &start().await.services[0]).await;
    }
}

async fn check(steps: &[(String, String)], service: &Service) {
    let shell = Shell::new(service.url());
    let script: String =
        steps.iter().map(|(command, _)| format!("{command}\necho '{SEPARATOR}'\n")).collect();
    let script = script.replace("localhost:5625", &service.address().to_string());
    assert!(!script.contains(":5625"), "this would reach a service that the test did not start");
    let outputs = shell.run(&format!("set -e; exec 2>&1\n{script}")).await.ok();

    for ((command, shown), output) in steps.iter().zip(outputs.split(SEPARATOR)) {
        let context = format!("$ {command}\nshows {shown}\ngave {output}");
        assert_eq!(shown.contains("\"code\":"), output.contains("\"code\":"), "{context}");
        if shown.starts_with('{') {
            for promise in promises(shown) {
                assert!(keeps(output, &promise), "{promise} is missing:\n{context}");
            }
        } else {
            // The width of a table's columns depends on what is in them.
            let packed = |text: &str| text.split_whitespace().collect::<String>();
            let output = packed(output);
            assert!(packed(shown).split('…').all(|part| output.contains(part)), "{context}");
        }
    }
}
