//! The README's chart, as SVG.

use testkit::bench::rounds::Rounds;

const NAMES_WIDTH: usize = 340;
const PANEL_WIDTH: usize = 260;
/// The rest of a panel is for the figure after the bar.
const LONGEST_BAR: f64 = 210.0;
const ROW_HEIGHT: usize = 24;
const TOP: usize = 62;

/// One panel of horizontal bars for each of `labels`, all on one linear scale.
pub fn bars(names: &[&str], labels: &[String], results: &[Rounds]) -> String {
    let figures = results.iter().flat_map(|rounds| names.iter().map(|name| rounds.median(name)));
    let scale = LONGEST_BAR / figures.fold(0.0, f64::max);
    let width = NAMES_WIDTH + PANEL_WIDTH * labels.len();
    let height = TOP + ROW_HEIGHT * names.len() + 10;

    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="12">"#
        ),
        format!(r#"<rect width="{width}" height="{height}" fill="white"/>"#),
        r#"<text x="12" y="24" font-size="14" font-weight="bold">Millions of IDs per second on the classic layout (more is better)</text>"#.to_owned(),
    ];
    for (row, name) in names.iter().enumerate() {
        let (x, y) = (NAMES_WIDTH - 10, TOP + ROW_HEIGHT * row + 13);
        lines.push(format!(r#"<text x="{x}" y="{y}" text-anchor="end">{name}</text>"#));
    }
    for (panel, (label, rounds)) in labels.iter().zip(results).enumerate() {
        let x = NAMES_WIDTH + PANEL_WIDTH * panel;
        lines.push(format!(r#"<text x="{x}" y="{}" font-weight="bold">{label}</text>"#, TOP - 10));
        for (row, name) in names.iter().enumerate() {
            let (y, figure) = (TOP + ROW_HEIGHT * row, rounds.median(name));
            let fill = if name.starts_with("tickflake") { "#1f6feb" } else { "#9aa4af" };
            let length = figure * scale;
            let (text_x, text_y) = (x as f64 + length + 5.0, y + 13);
            lines.push(format!(
                r#"<rect x="{x}" y="{y}" width="{length:.1}" height="17" fill="{fill}"/><text x="{text_x:.1}" y="{text_y}">{figure:.1}</text>"#
            ));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
