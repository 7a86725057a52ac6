//! Makes a loop write its updates down, in Java's order, so that they can be made afterwards.

use super::Reduced;
use super::places::Places;
use updraft_analysis::{Assignment, Context, Variance, element_for, replace_ops, store, walk_values};
use updraft_ir::{Buffer, CompareOp, Effect, Element, For, Loc, Region, Stmt, Substitution, Type, Value};

/// Pairs of a value and what stands for it.
pub(super) type Pairs = Vec<(Value, Value)>;

/// The variables for what a record holds. Different kinds of update share those of one type.
pub(super) struct Operands {
    variables: Vec<Value>,
    /// For each kind, its inputs and their variables.
    pub given: Vec<Pairs>,
}

impl Operands {
    pub fn new(cx: &mut Context, kinds: Vec<Vec<Value>>) -> Operands {
        let (mut variables, mut given) = (Vec::<Value>::new(), Vec::new());
        for inputs in kinds {
            let mut own = Pairs::new();
            for input in inputs {
                let is_free = |it: &Value| cx.ty(*it) == cx.ty(input) && own.iter().all(|taken| taken.1 != *it);
                let variable = variables.iter().copied().find(is_free).unwrap_or_else(|| cx.var_like(input));
                variables.extend((!variables.contains(&variable)).then_some(variable));
                own.push((input, variable));
            }
            given.push(own);
        }
        Operands { variables, given }
    }

    /// Adds a variable for the number of a record's kind.
    pub fn add_kind(&mut self, cx: &mut Context) -> Value {
        let kind = cx.var(Type::I32);
        self.variables.push(kind);
        (0..).zip(&mut self.given).for_each(|(number, own): (i32, _)| own.push((cx.int(number), kind)));
        kind
    }
}

/// For each update that the loop could make: its key, or -1 if it made none, and its operands.
pub(super) struct Records {
    pub keys: Buffer,
    pub columns: Vec<Buffer>,
    /// How many there are, as a uniform `I32`.
    pub count: Value,
    variables: Vec<Value>,
}

impl Records {
    /// Gives the loop `outline` as its body, with a record in the place of each store to `buffer`. Its index is the key.
    pub fn write(
        cx: &mut Context,
        reduced: &mut Reduced,
        (mut outline, buffer): (Region, Buffer),
        places: Places,
        operands: &Operands,
    ) -> Records {
        let (count, variables) = (places.count, operands.variables.clone());
        let keys = cx.add_scratch("keys", Element::I32, count);
        let columns: Vec<Buffer> =
            variables.iter().map(|&it| cx.add_scratch("operands", element_for(cx.ty(it)), count)).collect();
        cx.expanded.extend(columns.iter().chain([&keys]));
        let none = cx.int(-1);
        cx.each_in_parallel(&mut reduced.before, count, reduced.count.loc, |_, out, place| {
            out.push(store(keys, place, none))
        });
        let mut kinds = places.of.iter().zip(&operands.given);
        replace_ops(&mut outline, &mut |op, out| {
            let Some((&place, given)) = (op.effect == Effect::Store(buffer)).then(|| kinds.next()).flatten() else {
                return false;
            };
            out.push(store(keys, place, op.args[0]));
            for (&column, &variable) in columns.iter().zip(&variables) {
                let value = given.iter().find(|it| it.1 == variable).map_or_else(|| cx.zero_like(variable), |it| it.0);
                out.push(store(column, place, cx.widened(value)));
            }
            true
        });
        outline.stmts.splice(..0, places.head);
        reduced.count.body = outline;
        Records { keys, columns, count, variables }
    }

    /// Appends the loads of the record at `place` of `columns`, and gives each variable with its value.
    pub fn read(&self, cx: &mut Context, out: &mut Vec<Stmt>, columns: &[Buffer], place: Value) -> Pairs {
        let read = |(&column, &variable): (&Buffer, &Value)| {
            let stored = cx.load(out, column, place);
            (variable, cx.narrowed(stored, cx.ty(variable)))
        };
        columns.iter().zip(&self.variables).map(read).collect()
    }
}

/// Updates of single elements that are written down.
pub(super) struct Deferred {
    pub records: Records,
    /// The variable for the element, and what it becomes.
    old: Value,
    new: Value,
}

impl Deferred {
    /// Rewrites the loop, which then records `assignments` in place of the stores to `buffer` in its `outline`.
    pub fn new(
        cx: &mut Context,
        reduced: &mut Reduced,
        (buffer, places): (Buffer, Places),
        outline: &Region,
        assignments: &[Assignment],
    ) -> Deferred {
        let mut inside = Variance::inside(&Stmt::For(reduced.count.clone()));
        let kinds = assignments.iter().map(|it| inputs(cx, &mut inside, it)).collect();
        let (mut operands, old) = (Operands::new(cx, kinds), cx.var_like(assignments[0].old));
        let function = |(it, own): (&Assignment, &Pairs)| {
            Substitution::of(own.iter().copied().chain([(it.old, old)])).value(cx, it.new)
        };
        let functions: Vec<Value> = assignments.iter().zip(&operands.given).map(function).collect();
        let mut new = functions[0];
        if functions.iter().any(|&function| function != new) {
            let kind = operands.add_kind(cx);
            for (number, &function) in (0..).zip(&functions) {
                let is_meant = cx.compare_imm(CompareOp::Eq, kind, number);
                new = cx.select(is_meant, function, new);
            }
        }
        let records = Records::write(cx, reduced, (outline.clone(), buffer), places, &operands);
        Deferred { records, old, new }
    }

    /// A parallel loop that makes the updates of `array`, as `around` would have.
    pub fn replay(&self, cx: &mut Context, around: &For, array: Buffer) -> For {
        let (mut stmts, records) = (Vec::new(), &self.records);
        each_with_key(cx, &mut stmts, (records.keys, records.count), around.loc, |cx, out, place, key| {
            let old = cx.load(out, array, key);
            let record = records.read(cx, out, &records.columns, place);
            out.push(store(array, key, self.apply(cx, record, old)));
        });
        let Some(Stmt::For(count)) = stmts.pop() else { unreachable!("a loop over the records") };
        count
    }

    /// What a `record` makes of an element that is `old`.
    pub fn apply(&self, cx: &mut Context, record: Pairs, old: Value) -> Value {
        Substitution::of(record.into_iter().chain([(self.old, old)])).value(cx, self.new)
    }
}

/// The values that vary `inside` a loop, and that an assignment combines with the element.
pub(super) fn inputs(cx: &Context, inside: &mut Variance, assignment: &Assignment) -> Vec<Value> {
    let (mut with_old, mut found) = (Variance::of([assignment.old]), Vec::new());
    walk_values(cx, vec![assignment.new], |value| {
        let is_part = with_old.varies(cx, value);
        found.extend((!is_part && inside.varies(cx, value)).then_some(value));
        is_part
    });
    found
}

/// Appends a loop over those of `count` records that have a key. `body` is given each one's place and key.
pub(super) fn each_with_key(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    (keys, count): (Buffer, Value),
    loc: Option<Loc>,
    body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, Value),
) {
    cx.each_in_parallel(out, count, loc, |cx, out, place| {
        let (key, zero, mut stmts) = (cx.load(out, keys, place), cx.int(0), Vec::new());
        body(cx, &mut stmts, place, key);
        out.push(Stmt::when(cx.compare(CompareOp::Le, zero, key), stmts));
    });
}
