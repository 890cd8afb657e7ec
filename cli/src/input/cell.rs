//! One cell: taking off what surrounds its value, and telling names from values.

use super::rounding::EXACT_BELOW;

/// What surrounds a lone cell: the borders of a table, and the separators of empty cells.
const BORDERS: [char; 6] = ['|', '│', '║', '┃', ',', ';'];

const QUOTES: [(&str, &str); 6] =
    [("\"", "\""), ("=\"", "\""), ("'", "'"), ("'", ""), ("“", "”"), ("`", "`")];

/// The longest value, in bytes. It leaves room for long text keys and padded columns.
const MAX_VALUE: usize = 4096;

/// The bytes of a value as text, or why they cannot be one.
pub(super) fn text(bytes: &[u8]) -> Result<&str, String> {
    if bytes.len() > MAX_VALUE {
        return Err(format!("the value is too long: the limit is {MAX_VALUE} bytes"));
    }
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| "the value is not text in UTF-8, or in UTF-16 with a byte-order mark".into())
}

/// A cell without its padding and its quotes.
pub(super) fn clean(cell: &str) -> &str {
    let cell = trim(cell);
    let unquoted = QUOTES.iter().find_map(|(open, close)| {
        cell.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(['"', '\'']))
    });
    trim(unquoted.unwrap_or(cell))
}

/// The value of a line that has only one, such as `| 7 |`, `"7",` or `id: 7`.
pub(super) fn alone(line: &str) -> &str {
    if line.bytes().all(|byte| byte.is_ascii_digit()) {
        return line;
    }
    let cell = line.trim_matches(|c| is_blank(c) || BORDERS.contains(&c));
    match labelled(cell) {
        Some((name, value)) if names_ids(name) && value.contains(char::is_numeric) => clean(value),
        _ => clean(cell),
    }
}

/// The `189` of `189.0`, as pandas writes a column of integers that has a gap. `None` if the number
/// may have lost digits as a float, or if it may be one in groups, such as `189.000`.
pub(crate) fn whole_number<'a>(text: &'a str, points: &[char], is_exact: bool) -> Option<&'a str> {
    let whole = text.strip_suffix('0')?.trim_end_matches('0').strip_suffix(points)?;
    let may_be_grouped = whole.len() <= 3 && text.len() == whole.len() + ".000".len();
    let is_intact = whole.parse::<u64>().ok()? < EXACT_BELOW || is_exact;
    (is_intact && !may_be_grouped).then_some(whole)
}

/// Splits `name | value`, `name: value` or `name = value`, as consoles print one column a line.
pub(super) fn labelled(line: &str) -> Option<(&str, &str)> {
    let splits = [" |", " │", ":", " ="].into_iter().filter_map(|mark| line.split_once(mark));
    let spaced = splits.filter(|(_, value)| value.is_empty() || value.starts_with(' '));
    let (name, value) = spaced.min_by_key(|(name, _)| name.len())?;
    Some((trim(name), value.strip_prefix(' ').unwrap_or(value)))
}

/// Whether `text` is surely a name and not a value. A name has at most two digits, so a mistyped ID
/// is not taken for one.
pub(super) fn is_name(text: &str) -> bool {
    text.chars().filter(|c| c.is_numeric()).count() <= 2
        && starts_with_letter(text)
        && !["null", "nan", "none", "#n/a", "n/a", "\\n"]
            .iter()
            .any(|s| text.eq_ignore_ascii_case(s))
}

pub(super) fn starts_with_letter(text: &str) -> bool {
    text.chars().find(|c| c.is_alphanumeric()).is_some_and(char::is_alphabetic)
}

/// Whether `text` has a word with so many digits that it must be data, not a header or a title.
pub(super) fn has_long_number(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(|word| word.bytes().filter(u8::is_ascii_digit).count() >= 10)
}

/// Whether `name` is one such as `id`, `order_id`, `Order ID` or `orderId`, but not `paid`.
pub(super) fn names_ids(name: &str) -> bool {
    let ends_in_id = matches!(
        name.strip_suffix("_str").unwrap_or(name).as_bytes(),
        [b'i' | b'I', b'd' | b'D']
            | [.., b'_' | b' ' | b'-' | b'.', b'i' | b'I', b'd' | b'D']
            | [.., b'a'..=b'z', b'I', b'd' | b'D']
    );
    ends_in_id
        && starts_with_letter(name)
        && name.chars().all(|c| c.is_alphanumeric() || "_ -.".contains(c))
}

/// Whether `text` seems to be several cells, or a number with its digits grouped.
pub(super) fn has_separators(text: &str) -> bool {
    text.contains(|c| c == '\t' || BORDERS.contains(&c))
}

pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(is_blank)
}

/// White space, and the invisible marks that come along when text is copied or files are joined.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}')
}
