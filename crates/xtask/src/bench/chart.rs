//! The tools' times as bars, on one scale.

use super::report::{SCENARIOS, Tool, round};

const ROW: usize = 20;
const LABELS: f64 = 190.0;
const LONGEST_BAR: f64 = 440.0;

pub fn draw(tools: &[Tool]) -> String {
    let longest = tools.iter().flat_map(|tool| tool.seconds).fold(0.0, f64::max);
    let (mut body, mut y) = (String::new(), 0);
    for (index, scenario) in SCENARIOS.iter().enumerate() {
        y += ROW * 3 / 2;
        body += &format!("<text x='10' y='{y}' font-weight='bold'>{scenario}</text>\n");
        for (number, Tool { name, seconds, .. }) in tools.iter().enumerate() {
            y += ROW;
            let width = (seconds[index] / longest * LONGEST_BAR).max(1.0);
            let colour = if number == 0 { "#0b62d6" } else { "#a8b0b9" };
            body += &format!(
                "<text x='20' y='{y}'>{name}</text><rect x='{LABELS}' y='{}' width='{width:.1}' height='14' fill='{colour}'/><text x='{:.1}' y='{y}'>{} s</text>\n",
                y - 12,
                LABELS + width + 6.0,
                round(seconds[index])
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>Seconds to validate ten roots</title>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + ROW
    )
}
