//! Matrix operations for targets with no tensor cores: lanes read each other's fragments and do the sums themselves.

use super::lanes::Lanes;
use updraft_ir::BinaryOp::{Add, And, Mul, Shl, Shr, UShr};
use updraft_ir::{
    Buffer, CompareOp, Effect, For, MatrixInput, Op, Region, Stmt, TF32_MASK, Type, UnaryOp, Value, ValueList, Values,
};

/// This lane's results of [`updraft_ir::SubgroupOp::Mma`], summed in the order of the elements.
pub fn multiply(lanes: &mut Lanes, input: MatrixInput, args: &[Value], out: &mut Vec<Stmt>) -> ValueList {
    let (offer, mut sums) = (lanes.offer(&args[..6], out), ValueList::from(&args[6..]));
    // Each half of a row or column is spread over four lanes, a word to each.
    for half in 0..2 {
        let values = &mut lanes.function.values;
        let ([start, end, step], word) = ([0, 4, 1].map(|n| values.constant(n)), values.var(Type::I32));
        let [params, results] = [(); 2].map(|()| sums.iter().map(|&sum| values.var_like(sum)).collect::<ValueList>());
        let (quad, t) = (values.binary_imm(And, lanes.lane, !3), values.binary_imm(And, lanes.lane, 3));
        let first_column = values.binary_imm(Mul, t, 8);
        let (row_owner, column_owner) = (values.add(quad, word), values.add(first_column, word));
        let column_owners = [0, 4].map(|next| values.binary_imm(Add, column_owner, next));

        let mut stmts = Vec::new();
        let rows = [0, 1].map(|row| lanes.read(&offer, row_owner, 2 * half + row, &mut stmts));
        let columns = column_owners.map(|owner| lanes.read(&offer, owner, 4 + half, &mut stmts));
        let values = &mut lanes.function.values;
        let next = params.iter().enumerate().map(|(cell, &sum)| {
            (0..32).step_by(input.bits() as usize).fold(sum, |sum, shift| {
                let packed = [rows[cell / 2], columns[cell % 2]];
                let [a, b] = [0, 1].map(|side| decode(values, input.factors()[side], packed[side], shift));
                let product = values.mul(a, b);
                values.add(sum, product)
            })
        });
        let (body, inits) = (Region::yielding(stmts, &next.collect::<ValueList>()), sums);
        sums = results.clone();
        out.push(Stmt::For(For { params, inits, results, ..For::sequential(word, [start, end, step], body) }));
    }
    lanes.withdraw(offer, out);
    sums
}

/// The element that starts at bit `shift` of `packed`.
fn decode(values: &mut Values, input: MatrixInput, packed: Value, shift: i64) -> Value {
    let unused = 32 - i64::from(input.bits());
    let raised = values.binary_imm(Shl, packed, unused - shift);
    let top = values.binary_imm(And, raised, -1 << unused);
    match input {
        MatrixInput::I8 => values.binary_imm(Shr, top, unused),
        MatrixInput::U8 | MatrixInput::U8I8 | MatrixInput::I8U8 => values.binary_imm(UShr, top, unused),
        MatrixInput::BF16 => values.bitcast(Type::F32, top),
        MatrixInput::TF32 => {
            let kept = values.binary_imm(And, top, TF32_MASK.into());
            values.bitcast(Type::F32, kept)
        }
        MatrixInput::F16 | MatrixInput::E5M2 => {
            let half = values.binary_imm(Shr, top, 16);
            values.unary(UnaryOp::HalfToFloat, half)
        }
        // As a half whose exponent has a leading zero, it is 256 times too small.
        MatrixInput::E4M3 => {
            let widened = values.binary_imm(Shr, top, 17);
            let (half, magnitude) = (values.binary_imm(And, widened, 0xbf80), values.binary_imm(And, widened, 0x3f80));
            let small = values.unary(UnaryOp::HalfToFloat, half);
            let (number, nan) = (values.binary_imm(Mul, small, 256), values.constant(f32::NAN));
            let is_nan = values.compare_imm(CompareOp::Eq, magnitude, 0x3f80);
            values.select(is_nan, nan, number)
        }
    }
}

/// This lane's results of [`updraft_ir::SubgroupOp::LoadMatrix`].
pub fn load(lanes: &mut Lanes, from: Buffer, transposed: bool, op: &Op, out: &mut Vec<Stmt>) -> ValueList {
    let offer = lanes.offer(&op.args, out);
    let values = &mut lanes.function.values;
    let (g, t) = (values.binary_imm(Shr, lanes.lane, 2), values.binary_imm(And, lanes.lane, 3));
    let even = values.binary_imm(Mul, t, 2);
    let cells = [even, values.binary_imm(Add, even, 1)].map(|cell| if transposed { (cell, g) } else { (g, cell) });
    let mut words = ValueList::new();
    for matrix in 0..op.results.len() as i64 {
        let [low, high] = cells.map(|(row, column)| {
            let owner = lanes.function.values.binary_imm(Add, row, 8 * matrix);
            let start = lanes.read(&offer, owner, 0, out);
            load_cell(lanes, from, start, column, out)
        });
        words.push(join(&mut lanes.function.values, low, high, 16));
    }
    lanes.withdraw(offer, out);
    words
}

/// A word whose low 16 bits are the cell in `column` of the row that begins at index `start`.
fn load_cell(lanes: &mut Lanes, from: Buffer, start: Value, column: Value, out: &mut Vec<Stmt>) -> Value {
    let (size, values) = (lanes.function.buffers[from].element.bytes(), &mut lanes.function.values);
    let byte = values.binary_imm(Mul, column, 2);
    let offset = values.binary_imm(Shr, byte, size.ilog2().into());
    let index = values.add(start, offset);
    let (next, bit) = (values.binary_imm(Add, index, 1), values.binary_imm(Mul, byte, 8));
    let element = lanes.effect(Effect::Load(from), &[index], out);
    match size {
        1 => {
            let high = lanes.effect(Effect::Load(from), &[next], out);
            join(&mut lanes.function.values, element, high, 8)
        }
        2 => element,
        _ => lanes.function.values.binary(Shr, element, bit),
    }
}

/// The low `bits` of `low`, below `high`.
fn join(values: &mut Values, low: Value, high: Value, bits: i64) -> Value {
    let (low, high) = (values.binary_imm(And, low, (1 << bits) - 1), values.binary_imm(Shl, high, bits));
    values.or(low, high)
}
