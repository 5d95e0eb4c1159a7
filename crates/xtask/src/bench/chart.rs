//! Our wall times beside the peers' as bars, on one scale.

use super::report::{Comparison, round};

const ROW: usize = 20;
const LABELS: f64 = 130.0;
const LONGEST_BAR: f64 = 500.0;

pub fn draw(comparisons: &[Comparison]) -> String {
    let times = comparisons.iter().flat_map(|row| [row.ours.wall, row.theirs.wall]);
    let longest = times.fold(0.0, f64::max);
    let (mut body, mut y) = (String::new(), 0);
    for Comparison { what, peer, ours, theirs, .. } in comparisons {
        y += ROW * 3 / 2;
        let title = what.replace('`', "");
        body += &format!("<text x='10' y='{y}' font-weight='bold'>{title}</text>\n");
        for (name, seconds, colour) in
            [("rules_terraform", ours.wall, "#0b62d6"), (peer, theirs.wall, "#a8b0b9")]
        {
            y += ROW;
            let width = (seconds / longest * LONGEST_BAR).max(1.0);
            body += &format!(
                "<text x='20' y='{y}'>{name}</text><rect x='{LABELS}' y='{}' width='{width:.1}' height='14' fill='{colour}'/><text x='{:.1}' y='{y}'>{} s</text>\n",
                y - 12,
                LABELS + width + 6.0,
                round(seconds)
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>Seconds to plan and apply</title>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + ROW
    )
}
