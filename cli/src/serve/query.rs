//! What a `POST /ids` asks for: in its query, or as keys in its body.

use serde_json::Value;

use super::answer::Refusal;
use crate::console::Quoted;

/// An answer with this many IDs is 230 kB, and occupies the server's thread for under a
/// millisecond.
pub(super) const MAX_COUNT: u64 = 10_000;

/// Enough for the most keys, each on an indented line of its own.
pub(super) const MAX_BODY: usize = 400_000;

/// A JSON number above this may have been rounded by whatever wrote it.
const MAX_EXACT: u64 = (1 << 53) - 1;

const BODY: &str =
    r#"a body must be like {"keys":["189","7"]}; put n and key in the URL, as in /ids?n=100"#;

pub(super) enum Query {
    Count { count: usize, key: Option<u64> },
    Keys(Vec<u64>),
}

impl Query {
    pub(super) fn count(&self) -> usize {
        match self {
            Query::Count { count, .. } => *count,
            Query::Keys(keys) => keys.len(),
        }
    }

    /// The most bytes that the answer can have.
    pub(super) fn answer_len(&self) -> usize {
        self.count() * r#""18446744073709551615","#.len() + 16
    }

    /// A body of `{}` counts as none, since some clients always send it.
    pub(super) fn parse(query: &str, body: &[u8], has_gene: bool) -> Result<Query, Refusal> {
        let query = match body {
            b"" | b"{}" => from_url(query),
            body => from_body(body, query),
        };
        let has_key = !matches!(query, Ok(Query::Count { key: None, .. }));
        let query = query.and_then(|query| match (has_key, has_gene) {
            (false, true) => {
                Err("the layout has a gene, so its IDs need a key, as in /ids?key=189".to_owned())
            }
            (true, false) => Err("the layout has no gene, so its IDs take no key".to_owned()),
            _ => Ok(query),
        });
        query.map_err(Refusal::bad_request)
    }
}

/// An unknown parameter is refused, or `count=100` would quietly get one ID.
fn from_url(query: &str) -> Result<Query, String> {
    let (mut count, mut key) = (None, None);
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let (slot, allowed) = match &*name {
            "n" => (&mut count, 1..=MAX_COUNT),
            "key" => (&mut key, 0..=u64::MAX),
            _ => return Err(format!("{} is not a parameter: use n and key", Quoted(&name))),
        };
        let Some(number) = value.parse().ok().filter(|number| allowed.contains(number)) else {
            let (value, (min, max)) = (Quoted(&value), allowed.into_inner());
            return Err(format!("{name} is {value}: use an integer from {min} to {max}"));
        };
        if slot.replace(number).is_some() {
            return Err(format!("{name} is given twice"));
        }
    }
    Ok(Query::Count { count: count.unwrap_or(1) as usize, key })
}

fn from_body(body: &[u8], query: &str) -> Result<Query, String> {
    let body: Value = serde_json::from_slice(body).map_err(|error| format!("{BODY} ({error})"))?;
    let only = body.as_object().filter(|fields| fields.len() == 1);
    let keys = only.and_then(|fields| fields.get("keys")?.as_array()).ok_or(BODY)?;
    if !query.is_empty() {
        return Err("with keys in the body, the URL takes no parameter".to_owned());
    }
    if keys.len() as u64 > MAX_COUNT {
        return Err(format!("there are {} keys: send at most {MAX_COUNT}", keys.len()));
    }
    let read = |(index, key): (usize, &Value)| {
        let number = match key {
            Value::String(text) => text.parse().ok(),
            other => other.as_u64().filter(|&number| number <= MAX_EXACT),
        };
        number.ok_or_else(|| {
            let shown = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            format!(
                "keys[{index}] is {}: use an integer from 0 to {}, as a string if it is over {MAX_EXACT}",
                Quoted(&shown),
                u64::MAX
            )
        })
    };
    keys.iter().enumerate().map(read).collect::<Result<_, _>>().map(Query::Keys)
}
