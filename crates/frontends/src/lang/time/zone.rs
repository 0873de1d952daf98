//! Bounds on the differences of some moments, in whole microseconds: a difference-bound matrix (Dill, 1989).
//!
//! Moment 0 is the start of the tester's clock, and all lie between that and [`LATEST`], so no bound is infinite. Each
//! bound is kept as tight as the others make it.

use sparring_model::model::clock::{LATEST, Micros};
use sparring_model::value::{Moment, Value};

/// Past this many pairs of bounds, two zones are not tried for a union.
const MAX_PAIRS: usize = 50_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    size: usize,
    /// Row `i` and column `j` bound moment `i` less moment `j` from above.
    bounds: Vec<Micros>,
}

impl Zone {
    pub fn origin() -> Zone {
        Zone { size: 1, bounds: vec![0] }
    }

    /// It is kept among the variables of a state, as bytes.
    pub fn from_value(value: &Value) -> Option<Zone> {
        let Value::Bytes(bytes) = value else { return None };
        let bounds = Vec::from_iter(bytes.as_chunks().0.iter().map(|own| Micros::from_ne_bytes(*own)));
        Some(Zone { size: bounds.len().isqrt(), bounds })
    }

    pub fn to_value(&self) -> Value {
        Value::bytes(Vec::from_iter(self.bounds.iter().map(|own| own.to_ne_bytes())).as_flattened())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn bound(&self, plus: usize, minus: usize) -> Micros {
        self.bounds[plus * self.size + minus]
    }

    /// The least and the greatest value of `time`.
    pub fn range(&self, Moment { plus, minus, offset }: Moment) -> [i128; 2] {
        [-self.bound(minus, plus), self.bound(plus, minus)].map(|own| offset.saturating_add(own.into()))
    }

    /// Adds a moment that is tied to no other.
    pub fn add_moment(&mut self) -> usize {
        let (new, mut bounds) = (self.size, Vec::with_capacity((self.size + 1).pow(2)));
        for row in self.bounds.chunks_exact(self.size) {
            bounds.extend_from_slice(row);
            bounds.push(row[0]);
        }
        bounds.extend(self.bounds[..self.size].iter().map(|own| LATEST + own).chain([0]));
        (self.size, self.bounds) = (new + 1, bounds);
        new
    }

    /// Keeps the moments for which `time` is at most zero. False if there are none; it is then unchanged.
    pub fn restrict(&mut self, time: Moment) -> bool {
        let [least, greatest] = self.range(time);
        if least > 0 || greatest <= 0 {
            return least <= 0;
        }
        let (size, bound) = (self.size, -time.offset as Micros);
        let onward = self.bounds[time.minus * size..][..size].to_vec();
        for row in self.bounds.chunks_exact_mut(size) {
            let through = row[time.plus] + bound;
            if through < row[time.minus] {
                row.iter_mut().zip(&onward).for_each(|(own, rest)| *own = (*own).min(through + rest));
            }
        }
        true
    }

    /// Only these moments, in this order. The first is moment 0.
    pub fn project(&self, kept: &[usize]) -> Zone {
        let bounds = kept.iter().flat_map(|plus| kept.iter().map(|minus| self.bound(*plus, *minus)));
        Zone { size: kept.len(), bounds: bounds.collect() }
    }

    /// The zone that holds exactly the points of both, if there is one.
    ///
    /// Their hull has a further point just if it can break one bound of each at once (Bagnara, Hill and Zaffanella, 2010).
    pub fn union(&self, other: &Zone) -> Option<Zone> {
        let pairs = || self.bounds.iter().zip(&other.bounds);
        let hull = Zone { size: self.size, bounds: pairs().map(|(one, other)| *one.max(other)).collect() };
        let tighter = |own: &Zone| {
            let places = (0..own.bounds.len()).filter(|at| own.bounds[*at] < hull.bounds[*at]);
            Vec::from_iter(places.map(|at| (at / own.size, at % own.size, own.bounds[at])))
        };
        let (ones, others) = (tighter(self), tighter(other));
        let breaks_both = |&(i, j, one): &(usize, usize, Micros)| {
            others.iter().any(|&(k, l, other)| one + other + 2 <= hull.bound(i, l) + hull.bound(k, j))
        };
        (ones.len() * others.len() <= MAX_PAIRS && !ones.iter().any(breaks_both)).then_some(hull)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use sparring_model::Random;

    use super::*;

    type Point = [i128; 4];

    fn points(zone: &Zone) -> Vec<Point> {
        let all = (0..125).map(|n| [0, n % 5, n / 5 % 5, n / 25]);
        let fits = |own: &Point| (0..16).all(|at| own[at / 4] - own[at % 4] <= zone.bounds[at].into());
        all.filter(fits).collect()
    }

    /// With the points that meet its constraints.
    fn random_zone(random: &mut Random) -> (Zone, Vec<Point>) {
        let mut zone = Zone::origin();
        for _ in 0..3 {
            let plus = zone.add_moment();
            assert!(zone.restrict(Moment { plus, minus: 0, offset: -4 }));
        }
        let mut kept = points(&zone);
        for _ in 0..random.random_range(0..4) {
            let [plus, minus] = [0; 2].map(|_| random.random_range(0..4));
            let time = Moment { plus, minus, offset: random.random_range(-2..=2) };
            let left =
                Vec::from_iter(kept.iter().copied().filter(|own| own[plus] - own[minus] + time.offset <= 0));
            assert_eq!(zone.restrict(time), !left.is_empty());
            kept = if left.is_empty() { kept } else { left };
        }
        (zone, kept)
    }

    #[test]
    fn a_zone_and_a_union_hold_just_their_points() {
        let (random, mut unions) = (&mut Random::seed_from_u64(1), 0);
        for _ in 0..2_000 {
            let [(one, ones), (other, others)] = [0; 2].map(|_| random_zone(random));
            assert_eq!(points(&one), ones);
            let greatest = ones.iter().map(|own| own[1] - own[2]).max();
            assert_eq!(Some(one.range(Moment { plus: 1, minus: 2, offset: 0 })[1]), greatest);
            let bounds = one.bounds.iter().zip(&other.bounds).map(|(one, other)| *one.max(other)).collect();
            let is_exact = points(&Zone { size: 4, bounds })
                .iter()
                .all(|own| ones.contains(own) || others.contains(own));
            assert_eq!(one.union(&other).is_some(), is_exact);
            unions += usize::from(is_exact && !ones.iter().all(|own| others.contains(own)));
        }
        assert!(unions > 200);
    }
}
