//! Controls false discoveries across rows, by the weighted form of Benjamini and Hochberg's procedure.
//!
//! Most of the allowance for error is shared out by cost, so thousands of tiny functions do not hide a change in a
//! large one. A row's cost over both sides says nothing about the direction of its change, which keeps this valid.

/// The part of the allowance that is shared out evenly.
const EVEN_PART: f64 = 0.1;

/// A row with this share has samples enough, and gets no more of the allowance for being larger still.
const LARGE: f64 = 0.1;

/// A row's claim on the allowance. It grows faster than its share, since small functions are the least steady, and a
/// change that matters in one of them is a large one, which passes anyway.
fn claim(share: f64) -> f64 {
    share.min(LARGE).powi(2)
}

/// Where findings begin.
pub struct Threshold {
    count: f64,
    all_claims: f64,
    limit: f64,
}

impl Threshold {
    /// `evidence` holds each tested row's p-value and share of the cost.
    pub fn new(evidence: Vec<(f64, f64)>, rate: f64) -> Self {
        let all_claims = evidence.iter().map(|&(_, share)| claim(share)).sum();
        let mut threshold = Self { count: evidence.len() as f64, all_claims, limit: 0.0 };
        let mut scores: Vec<f64> = evidence.iter().map(|&(p_value, share)| threshold.score(p_value, share)).collect();
        scores.sort_by(f64::total_cmp);
        let passing = (1..=scores.len()).rfind(|&rank| scores[rank - 1] < rate * rank as f64);
        threshold.limit = rate * passing.unwrap_or(0) as f64;
        threshold
    }

    fn score(&self, p_value: f64, share: f64) -> f64 {
        p_value / (EVEN_PART / self.count + (1.0 - EVEN_PART) * claim(share) / self.all_claims)
    }

    /// A large row among very many findings could pass with hardly any evidence, so each needs some of its own.
    pub fn admits(&self, p_value: f64, share: f64) -> bool {
        p_value < 0.05 && self.score(p_value, share) < self.limit
    }
}
