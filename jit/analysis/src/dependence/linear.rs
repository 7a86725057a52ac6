//! Linear forms over integer unknowns, and formulas about them.

use smallvec::SmallVec;

/// The number of an integer unknown.
pub type Unknown = usize;

/// A constant plus multiples of unknowns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    /// Sorted by unknown. No coefficient is zero.
    pub terms: SmallVec<[(Unknown, i128); 4]>,
    pub constant: i128,
}

impl Linear {
    pub fn constant(constant: i128) -> Linear {
        Linear { terms: SmallVec::new(), constant }
    }

    pub fn unknown(unknown: Unknown) -> Linear {
        Linear { terms: [(unknown, 1)].into_iter().collect(), constant: 0 }
    }

    /// `self + factor * other`.
    pub fn plus_times(&self, factor: i128, other: &Linear) -> Linear {
        let mut sum = self.offset(factor * other.constant);
        for &(unknown, coefficient) in &other.terms {
            match sum.terms.binary_search_by_key(&unknown, |term| term.0) {
                Ok(place) => sum.terms[place].1 += factor * coefficient,
                Err(place) => sum.terms.insert(place, (unknown, factor * coefficient)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    pub fn minus(&self, other: &Linear) -> Linear {
        self.plus_times(-1, other)
    }

    pub fn scaled(&self, factor: i128) -> Linear {
        Linear::default().plus_times(factor, self)
    }

    pub fn offset(&self, n: i128) -> Linear {
        Linear { terms: self.terms.clone(), constant: self.constant + n }
    }

    /// The greatest number that divides every value, or zero if all are zero.
    pub fn divisor(&self) -> i128 {
        self.terms.iter().fold(self.constant.abs(), |divisor, term| gcd(divisor, term.1))
    }
}

/// The greatest common divisor, which is never negative.
pub fn gcd(a: i128, b: i128) -> i128 {
    // Nearly all calls are the first two cases, and a division of 128 bits is slow.
    match (a.abs(), b.abs()) {
        (a, 0) | (0, a) => a,
        (1, _) | (_, 1) => 1,
        (a, b) => gcd(b, a % b),
    }
}

/// A statement about unknowns.
#[derive(Clone, Debug)]
pub enum Formula {
    NonNegative(Linear),
    Zero(Linear),
    All(Vec<Formula>),
    Any(Vec<Formula>),
    /// It stands for what cannot be expressed, and is taken to hold.
    Opaque,
}

impl Formula {
    pub fn known(holds: bool) -> Formula {
        if holds { Formula::All(Vec::new()) } else { Formula::Any(Vec::new()) }
    }

    pub fn at_most(low: &Linear, high: &Linear) -> Formula {
        Formula::NonNegative(high.minus(low))
    }

    pub fn less(low: &Linear, high: &Linear) -> Formula {
        Formula::at_most(&low.offset(1), high)
    }

    pub fn equal(a: &Linear, b: &Linear) -> Formula {
        Formula::Zero(a.minus(b))
    }

    pub fn unequal(a: &Linear, b: &Linear) -> Formula {
        Formula::Any(vec![Formula::less(a, b), Formula::less(b, a)])
    }

    /// Visits the parts that are not made of others.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Formula)) {
        match self {
            Formula::All(parts) | Formula::Any(parts) => parts.iter().for_each(|part| part.walk(visit)),
            _ => visit(self),
        }
    }
}
