//! Showing a user's text in a message.

use std::{borrow::Cow, fmt};

/// Shows a user's text in a message: quoted, escaped, and cut short if it is long.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_CHARS: usize = 48;
        let text = without_password(self.0);
        match text.char_indices().nth(SHOWN_CHARS) {
            Some((cut, _)) => write!(f, "{:?}... ({} bytes)", &text[..cut], self.0.len()),
            None => write!(f, "{text:?}"),
        }
    }
}

/// Hides the password of a URL that was given where other text belongs.
pub fn without_password(text: &str) -> Cow<'_, str> {
    const OPTION: &[u8] = b"password=";
    // There is no telling where a password in an option ends, so all that follows it is hidden.
    let option =
        text.as_bytes().windows(OPTION.len()).position(|at| at.eq_ignore_ascii_case(OPTION));
    let text = match option {
        Some(start) => Cow::Owned(format!("{}***", &text[..start + OPTION.len()])),
        None => Cow::Borrowed(text),
    };
    let hidden = text.split_once("://").and_then(|(scheme, rest)| {
        let (login, place) = rest.rsplit_once('@')?;
        let (user, _) = login.split_once(':')?;
        Some(format!("{scheme}://{user}:***@{place}"))
    });
    hidden.map_or(text, Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_on_a_character_boundary() {
        let shown = Quoted(&"é".repeat(100)).to_string();
        assert_eq!(shown, format!("\"{}\"... (200 bytes)", "é".repeat(48)));
    }
}
