//! Seeded fuzzing of request fields and of the values that people write.

use std::time::Duration;

use rand::RngExt;
use serde::Deserialize;
use serde_json::json;

use super::seeded::{Pick, seeds};
use crate::http::{
    Code, Count, Flag, Lines, Name, NameList, Signed, Text, Timestamp, Wait, parse_fields, scalar,
};
use crate::written;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    owner: Option<Text>,
    wait: Option<Wait>,
    all: Option<Flag>,
    change: Option<Signed<-9, 9>>,
    at: Option<Instant>,
    names: Option<NameList<3>>,
    items: Option<Lines<Line, 3>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    sku: Name,
    #[serde(default)]
    amount: Count<1, 9>,
}

struct Instant(Timestamp);

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ms = scalar(deserializer, || written::INSTANT_RULE.into(), written::instant_ms)?;
        Ok(Self(Timestamp(ms)))
    }
}

const VALID: [&str; 2] = [
    r#"{"owner":"é","wait":"1h0.5s","all":true,"change":-3,"at":"2026-03-01T02:00:00.5+01:00","names":["a",7],"items":[{"sku":"a","amount":2}]}"#,
    "owner=%C3%A9&wait=1e-3m&all=TRUE&change=-3.0&at=2026-03-01T02:00:00+01:00&names=a&names=b",
];
const PIECES: [&str; 26] = [
    "",
    "\"",
    "\\",
    "\\ud800",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "&",
    "=",
    "%",
    "%FF",
    "+",
    "-",
    ".",
    "e",
    "e999",
    "0",
    "99999999999999999999",
    "null",
    "é",
    "\u{feff}",
    "\n",
    " ",
];

#[test]
fn damaged_fields_are_refused_or_keep_their_bounds() {
    let (mut accepted, mut refused) = (0, 0);
    for mut seed in seeds(20_000) {
        let random = &mut seed.random;
        let mut text = random.pick(VALID).to_owned();
        for _ in 0..random.random_range(1..4) {
            let start = text.floor_char_boundary(random.random_range(0..=text.len()));
            let end = text.floor_char_boundary(start + random.random_range(0..4));
            text.replace_range(start..end, random.pick(PIECES));
        }
        let (query, body) = random.pick([("", &*text), (&*text, ""), ("all=false", &*text)]);
        let sample: Sample = match parse_fields(query, body) {
            Ok(sample) => sample,
            Err(problem) => {
                assert_eq!(problem.code, Code::InvalidRequest, "{text}");
                refused += 1;
                continue;
            }
        };
        accepted += 1;
        assert!(query != "all=false" || !Flag::is_set(sample.all), "{text}");
        assert!(sample.owner.is_none_or(|owner| !owner.0.is_empty()), "{text}");
        assert!(Wait::ms_or(sample.wait, 0) <= 86_400_000, "{text}");
        assert!(sample.change.is_none_or(|change| change.0.abs() <= 9), "{text}");
        assert!(sample.names.is_none_or(|names| (1..=3).contains(&names.len())), "{text}");
        assert!(
            sample.at.is_none_or(|Instant(at)| written::instant_ms(&at.to_string()) == Some(at.0))
        );
        for line in sample.items.iter().flat_map(Lines::iter) {
            assert!(written::is_name(&line.sku) && line.amount.given() <= Some(9), "{text}");
        }
    }
    assert!(accepted + refused == 1 || accepted > 100 && refused > 100, "{accepted} {refused}");
}

#[test]
fn any_text_reads_the_same_from_a_form_and_from_json() {
    for mut seed in seeds(3000) {
        let text = ["x", seed.random.pick(PIECES), seed.random.pick(PIECES)].concat();
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("owner", &text)
            .finish();
        for body in [form, json!({"owner": text}).to_string()] {
            assert_eq!(Text::or_empty(&parse_fields::<Sample>("", &body).unwrap().owner), text);
        }
    }
}

#[test]
fn a_duration_reads_the_same_however_it_is_printed() {
    let read =
        |text: String| written::duration(&text, Duration::ZERO..=Duration::MAX).expect(&text);
    for mut seed in seeds(5000) {
        let bound = seed.random.pick([100, 100_000, 30 * 86_400_000]);
        let exact = Duration::from_millis(seed.random.random_range(0..bound));
        assert_eq!(read(humantime::format_duration(exact).to_string()), exact);
        assert_eq!(read(format!("{}ms", exact.as_millis())), exact);
        let (unit, seconds) =
            seed.random.pick([("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)]);
        let number = exact.as_secs_f64() / seconds;
        for text in
            [format!("{number}{unit}"), format!("{number:e}{unit}"), format!("{number:.30} {unit}")]
        {
            assert!(read(text).abs_diff(exact) < Duration::from_micros(1));
        }
    }
}
