//! Cuts a box of cells into the pieces on which some functions of a cell's coordinates are affine.
//!
//! This is how all spellings of a border come to the same: clamps, remainders, masks and tests of a coordinate.

use super::cuboid::{Cuboid, Point};
use rustc_hash::FxHashMap;
use std::array::from_fn;
use updraft_ir::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value, Values};

/// Enough for a stencil that is clamped two cells deep on every side of a cube.
const MAX_PIECES: usize = 128;
/// A quotient that takes more values than this is a pattern, such as a checkerboard, and not a border.
const MAX_QUOTIENTS: i64 = 4;
const MAX_BORDER: i64 = 4;
const MAX_DEPTH: u32 = 200;

/// An integer, or a `Bool` as 0 or 1, as a function of the coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Affine {
    pub factors: Point,
    pub constant: i64,
}

impl Affine {
    fn constant(constant: impl Into<i64>) -> Affine {
        Affine { factors: [0; 3], constant: constant.into() }
    }

    /// `self + scale * other`.
    pub fn plus(self, scale: i64, other: Affine) -> Affine {
        let factors = from_fn(|axis| self.factors[axis] + scale * other.factors[axis]);
        Affine { factors, constant: self.constant + scale * other.constant }
    }

    fn scaled(self, scale: i64) -> Affine {
        Affine::constant(0).plus(scale, self)
    }

    fn offset(self, offset: i64) -> Affine {
        Affine { constant: self.constant + offset, ..self }
    }

    /// Its least and greatest value on `cells`.
    pub fn range(&self, cells: &Cuboid) -> (i64, i64) {
        (0..3).fold((self.constant, self.constant), |(least, most), axis| {
            let [a, b] = [cells.low, cells.high].map(|corner| corner[axis] * self.factors[axis]);
            (least + a.min(b), most + a.max(b))
        })
    }

    /// Its value on `cells`, if it has only one.
    pub fn as_constant(&self, cells: &Cuboid) -> Option<i64> {
        let (least, most) = self.range(cells);
        (least == most).then_some(least)
    }
}

/// The pieces of `cells`, with what each of `roots` is there. The variables of the `axes` are a cell's coordinates.
pub(super) fn pieces(
    values: &Values,
    axes: [Value; 3],
    cells: impl IntoIterator<Item = Cuboid>,
    roots: &[Value],
) -> Option<Vec<(Cuboid, Vec<Affine>)>> {
    let (mut pending, mut found) = (Vec::from_iter(cells), Vec::new());
    while let Some(cells) = pending.pop() {
        let mut piece = Piece { values, axes, cells, known: FxHashMap::default() };
        match roots.iter().map(|&root| piece.form(root, 0)).collect() {
            Ok(forms) => found.push((cells, forms)),
            Err(Stuck::Split(axis, at)) if found.len() + pending.len() < MAX_PIECES => {
                pending.extend(cells.split(axis, at));
            }
            Err(_) => return None,
        }
    }
    Some(found)
}

/// The pieces of `cells` on which all of `roots` are constant, if only thin borders must be cut into layers for that.
pub(super) fn constants(
    values: &Values,
    axes: [Value; 3],
    cells: Vec<Cuboid>,
    roots: &[Value],
) -> Option<Vec<(Cuboid, Vec<i64>)>> {
    let (mut pending, mut found) = (pieces(values, axes, cells, roots)?, Vec::new());
    while let Some((cells, forms)) = pending.pop() {
        match (0..3).find(|&axis| !cells.is_flat(axis) && forms.iter().any(|form| form.factors[axis] != 0)) {
            None => found.push((cells, forms.iter().map(|form| form.range(&cells).0).collect())),
            Some(axis) if cells.high[axis] - cells.low[axis] <= MAX_BORDER => {
                pending.extend(cells.split(axis, cells.high[axis]).map(|half| (half, forms.clone())));
            }
            Some(_) => return None,
        }
    }
    Some(found)
}

#[derive(Clone, Copy)]
enum Stuck {
    /// The piece must be cut along this axis, before this coordinate.
    Split(usize, i64),
    Unknown,
}

struct Piece<'a> {
    values: &'a Values,
    axes: [Value; 3],
    cells: Cuboid,
    known: FxHashMap<Value, Result<Affine, Stuck>>,
}

impl Piece<'_> {
    fn form(&mut self, value: Value, depth: u32) -> Result<Affine, Stuck> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        // What stays among the `int`s has not wrapped around, and cannot overflow the arithmetic here.
        let form = self.evaluate(value, depth + 1).and_then(|form| {
            let (least, most) = form.range(&self.cells);
            let fits = [least, most, form.constant].iter().chain(&form.factors).all(|&n| i32::try_from(n).is_ok());
            if fits { Ok(form) } else { Err(Stuck::Unknown) }
        });
        self.known.insert(value, form);
        form
    }

    fn evaluate(&mut self, value: Value, depth: u32) -> Result<Affine, Stuck> {
        if let Some(axis) = self.axes.iter().position(|&axis| axis == value) {
            return Ok(Affine { factors: from_fn(|other| (other == axis).into()), constant: 0 });
        }
        let values = self.values;
        match values[value] {
            _ if depth > MAX_DEPTH || values.ty(value).is_float() => Err(Stuck::Unknown),
            Node::Const(Scalar::Bool(truth)) => Ok(Affine::constant(truth)),
            Node::Const(number) => number.as_int().map(Affine::constant).ok_or(Stuck::Unknown),
            Node::Convert(_, a) => self.form(a, depth),
            Node::Unary(UnaryOp::Neg, a) => Ok(self.form(a, depth)?.scaled(-1)),
            Node::Unary(UnaryOp::Not, a) => Ok(self.form(a, depth)?.scaled(-1).offset(1)),
            Node::Unary(UnaryOp::Abs, a) => {
                let a = self.form(a, depth)?;
                Ok(a.scaled(if self.is_negative(a)? { -1 } else { 1 }))
            }
            Node::Select(test, a, b) => {
                let chosen = if self.form(test, depth)?.constant == 1 { a } else { b };
                self.form(chosen, depth)
            }
            // The way in which `Math.floorMod` compares two signs.
            Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), a, b)
                if let (bits, zero) = if op == CompareOp::Lt { (a, b) } else { (b, a) }
                    && let (Node::Binary(BinaryOp::Xor, x, y), Some(0)) = (values[bits], values.as_int(zero)) =>
            {
                let (x, y) = (self.form(x, depth)?, self.form(y, depth)?);
                Ok(Affine::constant((self.is_negative(x)? != self.is_negative(y)?) == (op == CompareOp::Lt)))
            }
            Node::Compare(op, a, b) => {
                let (a, b) = (self.form(a, depth)?, self.form(b, depth)?);
                self.compare(op, a, b).map(Affine::constant)
            }
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if values.ty(a) == Type::Bool => {
                let (a, decisive) = (self.form(a, depth)?, Affine::constant(op == BinaryOp::Or));
                if a == decisive { Ok(a) } else { self.form(b, depth) }
            }
            Node::Binary(op, a, b) => {
                let (a, b) = (self.form(a, depth)?, self.form(b, depth)?);
                self.binary(op, a, b)
            }
            _ => Err(Stuck::Unknown),
        }
    }

    fn compare(&self, op: CompareOp, a: Affine, b: Affine) -> Result<bool, Stuck> {
        let gap = a.plus(-1, b);
        Ok(match op {
            CompareOp::ULt | CompareOp::ULe if self.is_negative(a)? != self.is_negative(b)? => self.is_negative(b)?,
            CompareOp::Lt | CompareOp::ULt => self.is_negative(gap)?,
            CompareOp::Le | CompareOp::ULe => self.is_negative(gap.offset(-1))?,
            CompareOp::Eq => !self.is_negative(gap)? && self.is_negative(gap.offset(-1))?,
            CompareOp::Ne => !self.compare(CompareOp::Eq, a, b)?,
        })
    }

    fn binary(&self, op: BinaryOp, a: Affine, b: Affine) -> Result<Affine, Stuck> {
        use BinaryOp::*;
        let remainder = |quotient: Affine, divisor: i64| a.plus(-divisor, quotient);
        Ok(match (op, a.as_constant(&self.cells), b.as_constant(&self.cells)) {
            (Add, ..) => a.plus(1, b),
            (Sub, ..) => a.plus(-1, b),
            (Min | Max, ..) if self.is_negative(a.plus(-1, b))? == (op == Min) => a,
            (Min | Max, ..) => b,
            (Mul, _, Some(n)) => a.scaled(n),
            (Mul, Some(n), _) => b.scaled(n),
            (Shl, _, Some(n @ 0..31)) => a.scaled(1 << n),
            (UDiv | URem | UShr, ..) if self.is_negative(a)? => return Err(Stuck::Unknown),
            (Shr | UShr, _, Some(n @ 0..32)) => self.floor(a, 1 << n)?,
            (Div | UDiv | Rem | URem, _, Some(n @ 1..)) => {
                let sign = if self.is_negative(a)? { -1 } else { 1 };
                let quotient = self.floor(a.scaled(sign), n)?.scaled(sign);
                if matches!(op, Div | UDiv) { quotient } else { remainder(quotient, n) }
            }
            (And, Some(m), Some(n)) => Affine::constant(m & n),
            (Xor, Some(m), Some(n)) => Affine::constant(m ^ n),
            (And, _, Some(mask @ 0..)) if mask & (mask + 1) == 0 => remainder(self.floor(a, mask + 1)?, mask + 1),
            _ => return Err(Stuck::Unknown),
        })
    }

    /// The quotient, rounded down.
    fn floor(&self, dividend: Affine, divisor: i64) -> Result<Affine, Stuck> {
        let whole = Affine { factors: dividend.factors.map(|factor| factor / divisor), constant: 0 };
        let rest = dividend.plus(-divisor, whole);
        let (least, most) = rest.range(&self.cells);
        let [first, last] = [least, most].map(|n| n.div_euclid(divisor));
        if last - first >= MAX_QUOTIENTS {
            return Err(Stuck::Unknown);
        }
        self.is_negative(rest.offset(-divisor * (first + 1)))?;
        Ok(whole.offset(first))
    }

    fn is_negative(&self, form: Affine) -> Result<bool, Stuck> {
        let sign = |cells: &Cuboid| {
            let (least, most) = form.range(cells);
            (most < 0 || least >= 0).then_some(most < 0)
        };
        sign(&self.cells).ok_or_else(|| {
            let long = (0..3).filter(|&axis| !self.cells.is_flat(axis));
            let axis = long.max_by_key(|&axis| form.factors[axis].abs()).expect("one cell has one sign");
            // Cuts off as many layers as have one sign, and at least one.
            let (mut at, mut too_far) = (self.cells.low[axis] + 1, self.cells.high[axis] + 1);
            while too_far - at > 1 {
                let middle = at.midpoint(too_far);
                if sign(&self.cells.split(axis, middle)[0]).is_some() { at = middle } else { too_far = middle }
            }
            Stuck::Split(axis, at)
        })
    }
}
