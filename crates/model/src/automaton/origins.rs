//! The line of each transition, in a byte or less for a file that lists them state by state.

/// By sorted transition: which one it was in the file's order.
#[derive(Clone, Debug)]
pub(super) enum Order {
    /// As a difference.
    Near(Vec<i8>),
    Far(Vec<u32>),
}

impl Order {
    pub fn get(&self, at: usize) -> usize {
        match self {
            Order::Near(shifts) => at.wrapping_add_signed(shifts[at].into()),
            Order::Far(indices) => indices[at] as usize,
        }
    }

    pub fn set(&mut self, at: usize, index: usize) {
        match (&mut *self, i8::try_from(index as isize - at as isize)) {
            (Order::Near(shifts), Ok(shift)) => shifts[at] = shift,
            (Order::Far(indices), _) => indices[at] = index as u32,
            (Order::Near(shifts), Err(_)) => {
                let count = shifts.len();
                *self = Order::Far((0..count).map(|each| self.get(each) as u32).collect());
                self.set(at, index);
            }
        }
    }
}

/// The transitions, in the file's order, that are not on the line after the one before; each with its line.
#[derive(Clone, Debug, Default)]
pub(super) struct Jumps(Vec<(u32, u32)>);

impl Jumps {
    #[inline]
    pub fn note(&mut self, index: usize, line: usize) {
        let (index, line) = (index as u32, line as u32);
        if self.0.last().is_none_or(|(from, first)| first.wrapping_add(index - from) != line) {
            self.0.push((index, line));
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Origins {
    pub(super) order: Order,
    pub(super) jumps: Jumps,
}

impl Origins {
    pub fn line(&self, transition: usize) -> usize {
        let (index, jumps) = (self.order.get(transition) as u32, &self.jumps.0);
        let (from, first) = jumps[jumps.partition_point(|(from, _)| *from <= index) - 1];
        first.wrapping_add(index - from) as usize
    }
}
