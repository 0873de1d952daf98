//! Values that break programs, and near twins of given ones. Nothing here looks at a model.

pub mod bytes;
pub mod numbers;
pub mod strings;

use rand::Rng;
use sparring_model::chooser::Random;

fn one_of<T: Copy>(items: &[T], random: &mut Random) -> T {
    items[random.random_range(0..items.len())]
}

/// Picks by weight. What lacks its bit in `favoured` has an eighth of its weight.
fn family<T: Copy>(families: &[(u32, T)], favoured: u32, random: &mut Random) -> T {
    let weights = families.iter().enumerate().map(|(at, (weight, _))| weight << (3 * (favoured >> at & 1)));
    let mut left = random.random_range(0..weights.clone().sum::<u32>());
    let at = weights.take_while(|weight| left.checked_sub(*weight).map(|rest| left = rest).is_some()).count();
    families[at].1
}
