//! Seeded simulations of what the documentation promises. The true answer is known from how the runs are made.

use fastrand::Rng;

use super::{Design, Measure, Model, Series, Timing};
use crate::diff::model::{Estimate, Verdict};

const TRIALS: usize = 400;

/// A program, and the machine that runs it.
#[derive(Clone)]
struct Scene {
    /// Each function's mean number of samples at a period of 1.
    functions: Vec<f64>,
    /// What the change multiplies the first functions by, and the others.
    changed: Vec<f64>,
    shared: f64,
    runs: [usize; 2],
    periods: [f64; 2],
    /// The standard deviation of a run's speed, and of each function's within it.
    drift: f64,
    stray: f64,
    /// The chance, in each run, that the last function flips between its cost and four times as much.
    flips: f64,
}

impl Scene {
    /// 2,500 samples: a tenth in the first function, and the rest in a few large ones and a long tail.
    fn typical(runs: [usize; 2]) -> Self {
        let sum: f64 = (1..=150).map(|rank| f64::from(rank).powf(-1.3)).sum();
        let tail = (1..=150).map(|rank| 2250.0 * f64::from(rank).powf(-1.3) / sum);
        let functions = [250.0].into_iter().chain(tail).collect();
        let (drift, stray, flips) = (0.05, 0.01, 0.0);
        Self { functions, changed: Vec::new(), shared: 1.0, runs, periods: [1.0; 2], drift, stray, flips }
    }

    /// Adds a function that has 30 samples in some runs and 120 in others.
    fn with_two_levels(mut self, flips: f64) -> Self {
        self.functions.push(30.0);
        Self { flips, ..self }
    }

    fn of(functions: &[f64], changed: &[f64], runs: [usize; 2]) -> Self {
        Self { functions: functions.to_vec(), changed: changed.to_vec(), ..Self::typical(runs) }
    }

    fn play(&self, rng: &mut Rng) -> (Model, Vec<Estimate>) {
        let mut rows = vec![Series { by_run: Vec::new(), timing: Timing::default() }; self.functions.len()];
        let (mut totals, mut is_high) = (Vec::new(), self.flips > 0.0 && rng.bool());
        for side in (0..2).flat_map(|side| std::iter::repeat_n(side, self.runs[side])) {
            let (speed, period, mut total) = ((self.drift * normal(rng)).exp(), self.periods[side], Measure::default());
            is_high ^= self.flips > 0.0 && rng.f64() < self.flips;
            for (index, (row, mean)) in rows.iter_mut().zip(&self.functions).enumerate() {
                let mean = if is_high && index + 1 == self.functions.len() { 4.0 * mean } else { *mean };
                let change = if side == 0 { 1.0 } else { self.shared * self.changed.get(index).unwrap_or(&1.0) };
                let samples = poisson(mean * change * speed * (self.stray * normal(rng)).exp() / period, rng);
                let measure =
                    Measure { samples: samples as u64, cost: samples * period, squares: samples * period * period };
                row.by_run.push(measure);
                total += measure;
            }
            totals.push(total);
        }
        Model::fit(Design::new(self.runs, totals), &rows)
    }

    /// The share of trials whose outcome passes `test`.
    fn rate(&self, test: impl Fn(&Model, &[Estimate]) -> bool) -> f64 {
        let mut rng = Rng::with_seed(6);
        let passes = (0..TRIALS).map(|_| self.play(&mut rng)).filter(|(model, rows)| test(model, rows));
        passes.count() as f64 / TRIALS as f64
    }

    /// How often a function that did not change is flagged.
    fn false_alarms(&self) -> f64 {
        self.rate(|_, rows| rows[self.changed.len()..].iter().any(|row| row.verdict.is_change()))
    }
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

fn poisson(mean: f64, rng: &mut Rng) -> f64 {
    if mean > 50.0 {
        return (mean + mean.sqrt() * normal(rng)).round().max(0.0);
    }
    let arrivals = std::iter::successors(Some(0.0), |time| Some(time - (1.0 - rng.f64()).ln()));
    arrivals.skip(1).take_while(|&time| time < mean).count() as f64
}

#[test]
fn identical_programs_are_rarely_flagged() {
    let mut alarms = Vec::new();
    for runs in [[1, 1], [5, 5], [2, 2], [1, 5], [8, 3]] {
        let typical = Scene::typical(runs);
        let long = typical.functions.iter().map(|samples| samples * 400.0).collect();
        let scenes = [
            ("different rates", Scene { periods: [0.25, 2.0], ..typical.clone() }),
            ("twice the work", Scene { shared: 2.0, ..typical.clone() }),
            ("a million samples, noisy", Scene { functions: long, stray: 0.05, ..typical.clone() }),
            ("three functions", Scene::of(&[1500.0, 700.0, 300.0], &[], runs)),
            ("one function", Scene::of(&[2500.0, 0.5], &[], runs)),
            ("typical", typical),
        ];
        alarms.extend(scenes.map(|(name, scene)| (name, runs, scene.false_alarms())));
    }
    assert!(alarms.iter().all(|&(.., rate)| rate <= 0.05), "{alarms:?}");
}

fn first_is_slower_and_leads(_: &Model, rows: &[Estimate]) -> bool {
    let follows = |row: &Estimate| !row.verdict.is_change() || row.established() < rows[0].established();
    rows[0].verdict == Verdict::Slower && rows[1..].iter().all(follows)
}

#[test]
fn a_fifth_more_in_a_tenth_of_the_time_is_found_first() {
    let found = Scene { changed: vec![1.2], ..Scene::typical([5, 5]) }.rate(first_is_slower_and_leads);
    assert!(found >= 0.9, "{found}");
}

#[test]
fn a_function_with_two_levels_raises_few_alarms_and_hides_no_real_change() {
    // A half makes the runs independent. A quarter makes spells of about four runs.
    for flips in [0.5, 0.25] {
        let scene = Scene::typical([5, 5]).with_two_levels(flips);
        let alarms = scene.false_alarms();
        let found = Scene { changed: vec![1.25], ..scene }.rate(first_is_slower_and_leads);
        assert!(alarms <= 0.05 && found >= 0.9, "{flips}: found {found}, false alarms {alarms}");
    }
}

#[test]
fn a_large_change_in_an_erratic_function_still_leads() {
    let mut scene = Scene::typical([5, 5]).with_two_levels(0.5);
    scene.changed = [vec![1.3], vec![1.0; 150], vec![30.0]].concat();
    let leads = |last: &Estimate, first: &Estimate| last.verdict.is_worse() && last.established() > first.established();
    let found = scene.rate(|_, rows| leads(&rows[151], &rows[0]));
    assert!(found >= 0.9, "{found}");
}

#[test]
fn a_uniform_doubling_is_a_shared_change_and_fails_any_usual_gate() {
    for runs in [[1, 1], [5, 5], [1, 5]] {
        let is_doubled = |model: &Model, _: &[Estimate]| {
            model.total().interval[0] > 0.2 * model.total().before && model.shared().verdict == Verdict::Slower
        };
        assert_eq!(Scene { shared: 2.0, ..Scene::typical(runs) }.rate(is_doubled), 1.0, "{runs:?}");
    }
}

#[test]
fn those_that_changed_do_not_make_the_others_look_changed() {
    for runs in [[1, 1], [5, 5]] {
        let subtree: Vec<f64> = [3000.0; 10].into_iter().chain([50_000.0, 20_000.0]).collect();
        for (name, scene) in [
            ("a dominant function", Scene::of(&[8000.0, 1000.0, 1000.0], &[1.5], runs)),
            ("one of two", Scene::of(&[9000.0, 1000.0], &[2.0], runs)),
            ("three of five", Scene::of(&[2000.0; 5], &[2.0; 3], runs)),
            ("many small ones", Scene { drift: 0.02, ..Scene::of(&subtree, &[2.5; 10], runs) }),
        ] {
            let (found, alarms) = (scene.rate(|_, rows| rows[0].verdict == Verdict::Slower), scene.false_alarms());
            assert!(found >= 0.9 && alarms <= 0.1, "{name}, {runs:?}: found {found}, false alarms {alarms}");
        }
    }
}

#[test]
fn many_tiny_functions_that_grew_together_do_not_outvote_the_rest() {
    let functions: Vec<f64> = [20.0; 60].into_iter().chain([3000.0, 2500.0, 2000.0, 1500.0]).collect();
    for runs in [[1, 1], [5, 5]] {
        let scene = Scene { drift: 0.02, ..Scene::of(&functions, &[2.5; 60], runs) };
        let alarms = scene.rate(|_, rows| rows[60..].iter().filter(|row| row.verdict.is_change()).count() > 1);
        assert!(alarms <= 0.05, "{runs:?}: {alarms}");
    }
}

#[test]
fn many_tiny_functions_that_are_gone_are_no_shared_change() {
    let functions: Vec<f64> = [3.0; 300].into_iter().chain([400.0, 300.0, 200.0]).collect();
    let scene = Scene::of(&functions, &[0.0; 300], [1, 1]);
    let alarms = scene.rate(|_, rows| rows[300..].iter().any(|row| row.verdict.is_change()));
    assert!(alarms <= 0.05, "{alarms}");
}

#[test]
fn intervals_cover_the_true_change() {
    let scene = Scene { changed: vec![1.4], ..Scene::typical([5, 5]) };
    let covers = |[low, high]: [f64; 2], truth: f64| (low..high).contains(&truth);
    let rates = [
        scene.rate(|model, _| covers(model.total().interval, 100.0)),
        scene.rate(|model, _| covers(model.shared().interval, 1.0)),
        scene.rate(|_, rows| covers(rows[0].interval, 100.0)),
        scene.rate(|_, rows| covers(rows[0].own_interval, 100.0)),
    ];
    assert!(rates.iter().all(|&rate| rate >= 0.92), "{rates:?}");
}

#[test]
fn gone_needs_confidence_like_any_verdict() {
    for (samples, verdict) in [(2.0, Verdict::Unclear), (100.0, Verdict::Gone)] {
        let scene = Scene::of(&[samples, 900.0, 800.0, 700.0], &[0.0], [1, 1]);
        assert_eq!(scene.rate(|_, rows| rows[0].verdict == verdict), 1.0, "{samples}");
    }
}

#[test]
fn three_or_four_runs_show_a_doubling_of_the_total_and_raise_few_alarms() {
    for runs in [[2, 1], [1, 2], [2, 2], [3, 1]] {
        let fails_gate = |model: &Model, _: &[Estimate]| model.total().interval[0] > 0.05 * model.total().before;
        let found = Scene { shared: 2.0, ..Scene::typical(runs) }.rate(fails_gate);
        let alarms = Scene { drift: 0.08, ..Scene::typical(runs) }.rate(|model, _| model.total().verdict.is_change());
        assert!(found >= 0.99 && alarms <= 0.05, "{runs:?}: found {found}, false alarms {alarms}");
    }
}
