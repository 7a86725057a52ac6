//! Finds the sums of products in a nest that tensor cores can compute.

use crate::nest::{Axis, Nest};
use crate::steps::{Declined, require};
use updraft_analysis::{Context, Footprint, Variance, decoded_from, escapes, has_effect};
use updraft_ir::{BinaryOp, Buffer, Effect, Element, End, FloatMode, For, MatrixInput, Node, Region, Stmt, Value};
use updraft_opt::simplify::simplify_region;

/// The reason for a nest that nobody would expect to run on tensor cores.
pub(crate) const NO_PRODUCT: Declined = "it is no matrix product";

/// A load that varies with the loop and with one of the result's two axes.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    pub buffer: Buffer,
    pub index: Value,
    pub axis: Axis,
}

/// `sum += row * column`, in a loop that every point runs.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub trips: Axis,
    pub input: MatrixInput,
    /// Along `x`, the columns, and along `y`, the rows.
    pub factors: [Factor; 2],
    /// The variable that stands for the sum of all the terms.
    pub sum: Value,
}

/// Products of the same shape, and all else that a point does.
pub(crate) struct Contraction {
    pub products: Vec<Product>,
    pub epilogue: Region,
}

impl Contraction {
    /// The columns lie along the axis with the counter `x`, if a factor does.
    pub fn find(cx: &mut Context, nest: &Nest, x: Value) -> Result<Contraction, Declined> {
        let (mut products, mut totals, mut reason) = (Vec::<Product>::new(), Vec::new(), NO_PRODUCT);
        // The factors are read before anything else happens, so nothing may stand guard over them.
        let mut is_guarded = false;
        for stmt in &nest.body.stmts {
            is_guarded |= escapes(stmt) || has_effect(stmt, |effect| !matches!(effect, Effect::Load(_)));
            let Stmt::For(count) = stmt else { continue };
            for position in 0..count.params.len() {
                match Product::find(cx, nest, count, position, x) {
                    Ok(_) if is_guarded => reason = "it can throw, or stores something, before its sums are complete",
                    Ok(product) if products.first().is_none_or(|first| first.is_like(cx, &product)) => {
                        let start = count.inits[position];
                        let total = if start == cx.zero_like(start) { product.sum } else { cx.add(start, product.sum) };
                        totals.push((count.results[position], total));
                        products.push(product);
                    }
                    Err(problem) if problem != NO_PRODUCT => reason = problem,
                    _ => {}
                }
            }
        }
        require(!products.is_empty(), reason)?;
        // With no points or no iterations, nothing says that the factors may be read.
        let ranges = nest.axes.iter().chain(products.iter().map(|product| &product.trips));
        let spans: Vec<Value> = ranges.map(|axis| cx.span(axis.start, axis.end)).collect();
        let known = cx.attempt(|cx| spans.iter().all(|&span| cx.within(span, 1, 1 << 30)));
        require(known, "the lengths of its loops do not follow from the task's arguments alone")?;
        let mut epilogue = nest.body.clone();
        // One sum may start from another.
        totals.iter().rev().for_each(|&total| cx.replace(&mut epilogue, &[total]));
        simplify_region(cx, &mut epilogue);
        Ok(Contraction { products, epilogue })
    }

    /// The axes of the columns and of the rows.
    pub fn axes(&self) -> [Axis; 2] {
        self.products[0].factors.map(|factor| factor.axis)
    }
}

impl Product {
    /// The product that `count` carries at this `position`.
    fn find(cx: &mut Context, nest: &Nest, count: &For, position: usize, x: Value) -> Result<Product, Declined> {
        let (End::Yield(next), sum) = (&count.body.end, count.params[position]) else { return Err(NO_PRODUCT) };
        let terms = match cx[next[position]] {
            Node::Fma(a, b, old) if old == sum => [a, b],
            Node::Binary(BinaryOp::Add, a, b) if a == sum || b == sum => match cx[if a == sum { b } else { a }] {
                Node::Binary(BinaryOp::Mul, a, b) => [a, b],
                _ => return Err(NO_PRODUCT),
            },
            _ => return Err(NO_PRODUCT),
        };
        let own_axis = |own: Value, other: Value| {
            let is_own = |axis: &&Axis| {
                let mut variance = Variance::through(cx, [axis.index], &count.body);
                variance.varies(cx, own) && !variance.varies(cx, other)
            };
            nest.axes.iter().rfind(is_own).copied().ok_or(NO_PRODUCT)
        };
        let mut sides = [(terms[0], own_axis(terms[0], terms[1])?), (terms[1], own_axis(terms[1], terms[0])?)];
        if sides[0].1.index != x {
            sides.reverse();
        }
        require(count.counts_by_ones(cx), "its loop does not count by ones")?;
        let [columns, rows] = sides.map(|(term, axis)| Factor::find(cx, nest, count, term, axis));
        let ((columns, column_input), (rows, row_input)) = (columns?, rows?);
        let [first, second] = [columns, rows].map(|factor| cx.function.buffers[factor.buffer].element);
        let input = MatrixInput::of([row_input, column_input]).filter(|_| first == second);
        let input = input.ok_or("its two factors have different types")?;
        let is_exact = input.accumulator().is_int() || cx.options.floats == FloatMode::Fast;
        require(
            is_exact,
            "they round differently from Java, which -Dtornado.enable.fastMathOptimizations=true allows",
        )?;
        let trips = Axis { index: count.index, start: count.start, end: count.end };
        Ok(Product { trips, input, factors: [columns, rows], sum: cx.var_like(sum) })
    }

    /// Whether both can take turns in the same tiles and strips.
    fn is_like(&self, cx: &Context, other: &Product) -> bool {
        let kind = |factor: Factor| (factor.axis.index, cx.function.buffers[factor.buffer].element);
        self.factors.map(kind) == other.factors.map(kind)
    }
}

impl Factor {
    /// The load that `term` decodes, and its format.
    fn find(
        cx: &Context,
        nest: &Nest,
        count: &For,
        term: Value,
        axis: Axis,
    ) -> Result<(Factor, MatrixInput), Declined> {
        const TYPES: Declined =
            "they multiply bytes or 16-bit floats as they are loaded, doubles with FMA, and floats under fast math";
        let (input, bits) = decoded_from(cx, term).ok_or(TYPES)?;
        let load = count.body.stmts.iter().find_map(|stmt| match stmt {
            Stmt::Op(op) if op.results[..] == [bits] => Some((op.effect.reads()?, op.args[0])),
            _ => None,
        });
        let (buffer, index) = load.ok_or(TYPES)?;
        let element = cx.function.buffers[buffer].element;
        require(if input.bits() == 8 { element == Element::I8 } else { element.bytes() == 2 }, TYPES)?;
        let is_stable = cx.is_global(buffer) && !Footprint::of(&nest.body.stmts).changes(&cx.function, buffer);
        require(is_stable, "it writes to an array that it multiplies")?;
        let mut with_data = Variance::of(nest.variables().into_iter().filter(|&variable| variable != count.index));
        require(!with_data.varies(cx, index), "the index of a factor is loaded from another array")?;
        Ok((Factor { buffer, index, axis }, input))
    }
}
