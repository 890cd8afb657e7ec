//! `decode --annotate`

use std::io::Write;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tickflake::{Encoding, Id, Layout};

use crate::{
    console,
    decoded::Decoded,
    failure::Failure,
    input::{Line, Lines, MAX_RECORD, Output, is_small},
    when,
};

/// How far the clock of the host that wrote the log may be ahead of this one.
const SKEW: SignedDuration = SignedDuration::from_hours(24);

/// Copies standard input. Notes go at the ends of lines, so that the text before them is untouched.
pub(super) fn run(
    layout: Layout,
    format: Encoding,
    zone: &TimeZone,
    out: &mut Output,
) -> Result<(), Failure> {
    let plausible = |word: &[u8]| {
        let id = Id::parse(str::from_utf8(word).ok()?, format).ok()?;
        let parts = layout.decode(id).ok().filter(|_| !is_small(id, &layout))?;
        let is_whole = word.len() >= id.encode(format).len();
        Decoded::new(id, parts)
            .ok()
            .filter(|found| is_whole && found.time.duration_since(Timestamp::now()) < SKEW)
    };

    let (mut lines, mut line) = (Lines::stdin(), Line::default());
    while lines.read(&mut line, out)? {
        let (text, ending) = line.bytes.split_at(line.content().len());
        out.write_all(text)?;
        if !line.is_too_long() {
            for (word, found) in words(text).filter_map(|word| Some((word, plausible(word)?))) {
                let (word, time) = (word.escape_ascii(), when::show(found.time, zone));
                write!(out, " [{word} {time} node={}]", found.parts.node())?;
            }
        } else if !line.is_rest {
            let number = line.number;
            console::warning(format_args!(
                "line {number}: not annotated: the limit is {MAX_RECORD} bytes"
            ));
        }
        out.write_all(ending)?;
    }
    Ok(out.flush()?)
}

/// The runs of letters and digits, except the digits after the point in a number such as
/// `0.3333333333333333`.
fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    text.split(|byte| !byte.is_ascii_alphanumeric()).filter(move |word| {
        let is_fraction = matches!(text[..start], [.., b'0'..=b'9', b'.']);
        start += word.len() + 1;
        // Refusing a short word here saves making an error for it.
        word.len() > 4 && !is_fraction
    })
}
