//! Integer values as polynomials.
//!
//! A value equals its polynomial modulo 2^32 or 2^64. So if the polynomial is shown to lie in the range of the type,
//! the two are equal, however the steps in between overflow.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;
use updraft_ir::{BinaryOp, Node, Type, UnaryOp, Value, Values};

/// A product of atoms, sorted. An atom is any value that is not a sum or a product.
pub type Monomial = SmallVec<[Value; 3]>;

const MAX_TERMS: usize = 24;
const MAX_DEGREE: usize = 5;
const MAX_DEPTH: u32 = 64;

/// A sum of monomials with non-zero coefficients, sorted by monomial.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poly(Vec<(Monomial, i128)>);

impl Poly {
    /// A constant.
    pub fn constant(n: impl Into<i128>) -> Poly {
        Poly::term(&[], n.into())
    }

    /// One atom.
    pub fn atom(value: Value) -> Poly {
        Poly(vec![([value].into_iter().collect(), 1)])
    }

    /// The product of sorted atoms and a number.
    pub fn term(atoms: &[Value], coefficient: i128) -> Poly {
        Poly(if coefficient == 0 { Vec::new() } else { vec![(Monomial::from_slice(atoms), coefficient)] })
    }

    fn sum(terms: impl IntoIterator<Item = (Monomial, i128)>) -> Poly {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        terms.retain(|term| term.1 != 0);
        Poly(terms)
    }

    /// The monomials and their coefficients.
    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    /// Every occurrence of an atom.
    pub fn atoms(&self) -> impl Iterator<Item = Value> {
        self.0.iter().flat_map(|(monomial, _)| monomial.iter().copied())
    }

    /// The constant that this is, if any.
    pub fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant_term())
    }

    /// The term with no atom.
    pub fn constant_term(&self) -> i128 {
        self.0.first().filter(|term| term.0.is_empty()).map_or(0, |term| term.1)
    }

    /// `self + other`.
    pub fn plus(&self, other: &Poly) -> Poly {
        self.plus_times(1, other)
    }

    /// `self - other`.
    pub fn minus(&self, other: &Poly) -> Poly {
        self.plus_times(-1, other)
    }

    /// `self + n`.
    pub fn offset(&self, n: i128) -> Poly {
        self.merged(std::iter::once((&[][..], n)))
    }

    /// `self * n`, for a small `n`.
    pub fn scaled(&self, n: i128) -> Poly {
        Poly::default().plus_times(n, self)
    }

    fn plus_times(&self, n: i128, other: &Poly) -> Poly {
        self.merged(other.0.iter().map(|(monomial, coefficient)| (&monomial[..], coefficient * n)))
    }

    /// The sum with terms that are sorted too.
    fn merged<'a>(&self, others: impl ExactSizeIterator<Item = (&'a [Value], i128)>) -> Poly {
        let (mut terms, mut own) = (Vec::with_capacity(self.0.len() + others.len()), self.0.iter().peekable());
        let copy = |term: &(Monomial, i128)| (Monomial::from_slice(&term.0), term.1);
        for (monomial, coefficient) in others {
            terms.extend(std::iter::from_fn(|| own.next_if(|term| term.0[..] < *monomial)).map(copy));
            let sum = coefficient + own.next_if(|term| term.0[..] == *monomial).map_or(0, |term| term.1);
            if sum != 0 {
                terms.push((Monomial::from_slice(monomial), sum));
            }
        }
        terms.extend(own.map(copy));
        Poly(terms)
    }

    /// `self / n`, if `n` divides every coefficient.
    pub fn divided(&self, n: i128) -> Option<Poly> {
        let divide = |(monomial, coefficient): &(Monomial, i128)| {
            (coefficient.checked_rem(n)? == 0).then(|| (monomial.clone(), coefficient / n))
        };
        self.0.iter().map(divide).collect::<Option<_>>().map(Poly)
    }

    /// `self * other`, unless that is too large to be of use.
    pub fn times(&self, other: &Poly) -> Option<Poly> {
        let mut terms = Vec::with_capacity(self.0.len() * other.0.len());
        for (left, m) in &self.0 {
            for (right, n) in &other.0 {
                let mut monomial: Monomial = left.iter().chain(right).copied().collect();
                monomial.sort_unstable();
                terms.push((monomial, m.checked_mul(*n).filter(|product| product.abs() < 1 << 80)?));
            }
        }
        Some(Poly::sum(terms)).filter(Poly::is_small)
    }

    fn is_small(&self) -> bool {
        self.0.len() <= MAX_TERMS && self.0.iter().all(|term| term.0.len() <= MAX_DEGREE && term.1.abs() < 1 << 80)
    }

    /// The terms that pass `test`.
    pub fn filter(&self, mut test: impl FnMut(&Monomial) -> bool) -> Poly {
        Poly(self.0.iter().filter(|term| test(&term.0)).cloned().collect())
    }

    /// `(factor, rest)` such that this is `factor * atom + rest`, and `rest` lacks the atom.
    pub fn split(&self, atom: Value) -> (Poly, Poly) {
        let factor = self.0.iter().filter_map(|(monomial, coefficient)| {
            let position = monomial.iter().position(|&factor| factor == atom)?;
            let mut others = Monomial::from_slice(monomial);
            others.remove(position);
            Some((others, *coefficient))
        });
        (Poly::sum(factor), self.filter(|monomial| !monomial.contains(&atom)))
    }

    /// The exact value, unless it is enormous.
    pub fn eval(&self, mut atom: impl FnMut(Value) -> Option<i64>) -> Option<i128> {
        self.0.iter().try_fold(0_i128, |sum, (monomial, coefficient)| {
            sum.checked_add(monomial.iter().try_fold(*coefficient, |term, &v| term.checked_mul(atom(v)?.into()))?)
        })
    }

    /// A value of type `ty` for this polynomial. Equal polynomials give the same value.
    ///
    /// Terms are added in the order in which they become known, so that partial sums can leave loops.
    pub fn build(&self, values: &mut Values, ty: Type) -> Value {
        let mut groups: Vec<(Monomial, Value)> = Vec::new();
        for (monomial, coefficient) in self.0.iter().filter(|term| !term.0.is_empty()) {
            let (uniform, mut varying): (Monomial, Monomial) =
                monomial.iter().copied().partition(|&v| values.is_uniform(v));
            varying.sort_by_key(|&atom| (values.newest_var(atom), atom));
            let coefficient = values.number(ty, *coefficient as i64);
            let factor = product(values, coefficient, &uniform);
            match groups.iter_mut().find(|group| group.0 == varying) {
                Some(group) => group.1 = values.add(group.1, factor),
                None => groups.push((varying, factor)),
            }
        }
        groups.sort_by_key(|(varying, _)| varying.last().map(|&atom| (values.newest_var(atom), atom)));
        let constant = values.number(ty, self.constant_term() as i64);
        groups.iter().fold(constant, |sum, (varying, factor)| {
            let term = product(values, *factor, varying);
            values.add(sum, term)
        })
    }
}

fn product(values: &mut Values, first: Value, atoms: &[Value]) -> Value {
    atoms.iter().fold(first, |product, &atom| {
        let atom = values.convert(values.ty(first), atom);
        values.mul(product, atom)
    })
}

/// The polynomials of a function's values, found on demand.
#[derive(Debug, Default)]
pub struct Polys(FxHashMap<Value, Rc<Poly>>);

impl Polys {
    /// The polynomial of an integer value.
    pub fn of(&mut self, values: &Values, value: Value) -> Rc<Poly> {
        self.expand(values, value, 0)
    }

    fn expand(&mut self, values: &Values, value: Value, depth: u32) -> Rc<Poly> {
        if let Some(known) = self.0.get(&value) {
            return known.clone();
        }
        let mut of = |operand| self.expand(values, operand, depth + 1);
        let poly = match values[value] {
            Node::Const(constant) => constant.as_int().map(Poly::constant),
            _ if depth > MAX_DEPTH => None,
            Node::Unary(UnaryOp::Neg, a) => Some(of(a).scaled(-1)),
            Node::Binary(BinaryOp::Add, a, b) => Some(of(a).plus(&of(b))),
            Node::Binary(BinaryOp::Sub, a, b) => Some(of(a).minus(&of(b))),
            Node::Binary(BinaryOp::Mul, a, b) => of(a).times(&of(b)),
            Node::Binary(BinaryOp::Shl, a, b) => values.as_int(b).filter(|&n| n < 31).map(|n| of(a).scaled(1 << n)),
            _ => None,
        };
        let poly = Rc::new(poly.filter(Poly::is_small).unwrap_or_else(|| Poly::atom(value)));
        self.0.insert(value, poly.clone());
        poly
    }
}
