//! An engine's error shows the line that it is about. In a file of variables or settings, nobody may
//! know which parts of that line are secret, since the file may not even parse.

use std::ops::Range;
use tf_address::path;
use tf_base::text;
use tf_config::file_names;

/// Where `printed` quotes a file that is not configuration. The numbers of the lines stay.
pub(crate) fn of_settings(printed: &str) -> Vec<Range<usize>> {
    let (mut spans, mut start, mut is_in_settings) = (Vec::new(), 0, false);
    for line in printed.split_inclusive('\n') {
        let plain = text::without_colour(line);
        let plain = plain.trim_start_matches(['│', ' ']);
        let is_quoted =
            plain.split_once(':').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
        if let Some((file, _)) = plain.strip_prefix("on ").and_then(|at| at.rsplit_once(" line ")) {
            is_in_settings = !file_names::is_configuration(path::split(file).1);
        } else if !is_quoted {
            is_in_settings = false;
        } else if is_in_settings && let Some(colon) = line.find(": ") {
            spans.push(start + colon + 2..start + line.trim_end_matches('\n').len());
        }
        start += line.len();
    }
    spans
}
