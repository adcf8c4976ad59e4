//! Hints for a name that is not known.

/// `; did you mean 'x'?` if a candidate is close to `typed`, and otherwise nothing.
pub fn suggestion<'a>(typed: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    // A dialect's prefix is no evidence that two names are alike.
    let stem = typed.rsplit('.').next().unwrap_or(typed);
    let max_distance = stem.len().div_ceil(3);
    let distances = candidates.map(|candidate| (strsim::osa_distance(typed, candidate), candidate));
    match distances.min() {
        Some((distance, closest)) if distance <= max_distance => {
            format!("; did you mean '{closest}'?")
        }
        _ => String::new(),
    }
}
