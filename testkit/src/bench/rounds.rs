//! Timing rivals in interleaved rounds, so that a noisy machine treats them all alike.

/// One measurement of one rival: a figure such as IDs per second.
pub type Trial<'a> = Box<dyn FnMut() -> f64 + 'a>;

/// Every rival's figure in every round.
pub struct Rounds {
    figures: Vec<(String, Vec<f64>)>,
}

impl Rounds {
    /// Runs each trial once to warm up, then `rounds` times, starting each round one further on.
    pub fn run(rounds: usize, mut trials: Vec<(&str, Trial<'_>)>) -> Rounds {
        let mut figures: Vec<_> =
            trials.iter().map(|(name, _)| (name.to_string(), vec![])).collect();
        for round in 0..=rounds {
            for turn in 0..trials.len() {
                let index = (round + turn) % trials.len();
                let figure = trials[index].1();
                if round > 0 {
                    figures[index].1.push(figure);
                }
            }
        }
        Rounds { figures }
    }

    /// The median figure of `name`.
    pub fn median(&self, name: &str) -> f64 {
        median(self.of(name).to_vec())
    }

    /// The median, over the rounds, of `name`'s figure divided by `rival`'s in the same round.
    pub fn ratio(&self, name: &str, rival: &str) -> f64 {
        median(
            self.of(name).iter().zip(self.of(rival)).map(|(ours, theirs)| ours / theirs).collect(),
        )
    }

    fn of(&self, name: &str) -> &[f64] {
        let found = self.figures.iter().find(|(known, _)| known == name);
        &found.unwrap_or_else(|| panic!("{name} did not run")).1
    }
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
