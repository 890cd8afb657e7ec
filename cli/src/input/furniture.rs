//! The lines that a database console prints around its data. Each function takes a trimmed line.

/// `+----+`, `├────┤`, a JSON array's bracket or a code fence.
pub(super) fn is_rule(line: &str) -> bool {
    let draws = |c| matches!(c, '-' | '+' | '=' | '|' | ':' | ' ' | '\u{2500}'..='\u{257f}');
    (line.len() > 1 && line.chars().all(draws))
        || matches!(line, "[" | "]")
        || line.starts_with("```")
}

/// `(3 rows)`, `3 rows in set (0.00 sec)`, `Empty set (0.00 sec)` or `Time: 0.4 ms`.
pub(super) fn is_footer(line: &str) -> bool {
    let counted = line.trim_start_matches('(').trim_start_matches(|c: char| c.is_ascii_digit());
    let is_set = |words: &&str| {
        counted.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.ends_with("sec)"))
    };
    matches!(counted, " row)" | " rows)")
        || [" row in set", " rows in set", "Empty set"].iter().any(is_set)
        || (line.starts_with("Time: ") && line.contains(" ms"))
        || line.starts_with("Run Time: real ")
}

/// The number in psql's `-[ RECORD 1 ]--` or mysql's `*** 1. row ***`.
pub(super) fn record_number(line: &str) -> Option<u64> {
    let number = match line.trim_start_matches(['-', '+', '─', '┌', '├']).strip_prefix("[ RECORD ")
    {
        Some(rest) => rest.split_once(" ]")?.0,
        None => line.strip_prefix("***")?.trim_matches(['*', ' ']).strip_suffix(". row")?,
    };
    number.parse().ok()
}

/// Whether psql has marked a cell of this row as continuing on the next line.
pub(super) fn is_wrapped(row: &str) -> bool {
    row.contains("+|") || row.ends_with('+') || row.contains('↵')
}

/// The first word of `mysql> …`, `MariaDB [shop]> …`, `sqlite> …`, or psql's `shop=# …`.
pub(super) fn prompt(line: &str) -> Option<&str> {
    let first = first_word(line);
    let is_prompt = matches!(first, "mysql>" | "sqlite>")
        || (line.starts_with("MariaDB [") && line.contains("]>"))
        || is_psql(first, &["=#", "=>", "=*#", "=*>"]);
    is_prompt.then_some(first)
}

/// A later line of a statement: `-> …`, `...> …`, or psql's `shop-# …`.
pub(super) fn is_continuation(line: &str) -> bool {
    let first = first_word(line);
    matches!(first, "->" | "...>") || is_psql(first, &["-#", "->", "(#", "(>"])
}

fn is_psql(word: &str, marks: &[&str]) -> bool {
    word.starts_with(char::is_alphabetic) && marks.iter().any(|mark| word.ends_with(mark))
}

fn first_word(line: &str) -> &str {
    line.split_once(' ').map_or(line, |(first, _)| first)
}
