//! Printing Markdown tables.

use std::fmt::Display;

pub fn header(first: &str, columns: impl IntoIterator<Item = impl Display>) {
    let columns: Vec<_> = columns.into_iter().map(|column| format!(" {column} |")).collect();
    println!("\n| {first} |{}\n|---|{}", columns.concat(), "--:|".repeat(columns.len()));
}

pub fn row(label: &str, decimals: usize, figures: impl IntoIterator<Item = f64>) {
    let cells: String = figures.into_iter().map(|value| format!(" {value:.decimals$} |")).collect();
    println!("| {label} |{cells}");
}

pub fn threads_label(threads: usize) -> String {
    format!("{threads} thread{}", if threads == 1 { "" } else { "s" })
}
