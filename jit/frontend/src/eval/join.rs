//! Merges the states of edges that meet.
//!
//! The merge is a product construction. Numbers that differ become variables. References get the cases of all edges,
//! and their virtual objects of one shape become one object, merged field by field, so that `c ? new P() : new P()`
//! is as cheap as one `P`. That would duplicate an object that is also reached another way. Such an object stays a
//! case of its own; or, at a loop's header, where cases would pile up without end, it is copied and marked as such.
//! Objects that nothing reaches are dropped.

use super::bounds::Bound;
use super::references::free_number;
use super::state::*;
use super::{Evaluator, Flow};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;
use updraft_ir::{Type, Value, ValueList};

/// One item for each edge, or none where it does not matter.
type PerEdge<T> = SmallVec<[Option<T>; 3]>;

/// The merged state, and what each edge passes for it.
pub struct Joined {
    pub state: State,
    pub variables: ValueList,
    /// For each variable, its value on each edge.
    sources: Vec<ValueList>,
    /// Whether the state has an object or a case that the first edge has not.
    is_reshaped: bool,
}

impl Joined {
    pub fn arguments(&self, edge: usize) -> ValueList {
        self.sources.iter().map(|values| values[edge]).collect()
    }
}

/// A guess at the state in which every trip of a loop starts.
pub struct Header {
    pub state: State,
    pub params: ValueList,
}

/// How edges compare with a [`Header`].
pub enum Fit {
    /// It covers them all. These are the arguments of each.
    Covers(Vec<ValueList>),
    /// This one is wider.
    Widened(Header),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Variables that are equal on all edges are shared.
    Block,
    /// Each variable is separate, since the next guess may tell them apart.
    Header { may_copy: bool },
}

/// What the cases of several references are merged by.
#[derive(Clone, Copy)]
enum Group {
    Shape(Shape),
    Referent(Referent),
}

struct Joiner<'j, 'a> {
    evaluator: &'j mut Evaluator<'a>,
    edges: &'j [&'j State],
    /// The first value that is not visible where the edges meet.
    scope: Value,
    mode: Mode,
    /// The objects that must not be merged with others.
    shared: &'j FxHashSet<VirtualId>,
    joined: Joined,
    known_variables: FxHashMap<ValueList, Value>,
    /// The merged objects. Each stands, on each edge, for one of the objects that a reference chooses among.
    objects: FxHashMap<PerEdge<Choice>, VirtualId>,
    unfilled: Vec<(VirtualId, PerEdge<Choice>)>,
    /// The merged object that first stood for an edge's object.
    users: FxHashMap<(usize, VirtualId), VirtualId>,
    duplicated: Vec<VirtualId>,
    copies: Vec<VirtualId>,
}

/// A choice among virtual objects of one shape.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Choice {
    tag: Option<Value>,
    objects: SmallVec<[(i32, VirtualId); 1]>,
}

impl Choice {
    fn of(id: VirtualId) -> Choice {
        Choice { tag: None, objects: smallvec![(0, id)] }
    }
}

impl Evaluator<'_> {
    /// Merges the edges to the end of a block, before which `scope` was the next value.
    pub fn join_after_block(&mut self, edges: &[&State], scope: Value) -> Flow<Joined> {
        self.join(edges, scope, Mode::Block)
    }

    /// Compares `edges` with `header`, before whose parameters `scope` was the next value.
    pub fn fit(&mut self, header: &Header, edges: &[&State], scope: Value, may_copy: bool) -> Flow<Fit> {
        let all: Vec<_> = std::iter::once(&header.state).chain(edges.iter().copied()).collect();
        let joined = self.join(&all, scope, Mode::Header { may_copy })?;
        let positions: FxHashMap<_, _> = joined.arguments(0).into_iter().zip(0..).collect();
        let order: Option<Vec<usize>> = header.params.iter().map(|param| positions.get(param).copied()).collect();
        Ok(match order {
            Some(order) if !joined.is_reshaped && order.len() == joined.variables.len() => {
                let arguments = |edge: usize| order.iter().map(|&k| joined.sources[k][edge]).collect();
                Fit::Covers((1..all.len()).map(arguments).collect())
            }
            _ => Fit::Widened(Header { state: joined.state, params: joined.variables }),
        })
    }

    /// The narrowest header that covers `edges`.
    pub fn header_of(&mut self, edges: &[&State], scope: Value) -> Flow<Header> {
        let joined = self.join(edges, scope, Mode::Header { may_copy: false })?;
        Ok(Header { state: joined.state, params: joined.variables })
    }

    fn join(&mut self, edges: &[&State], scope: Value, mut mode: Mode) -> Flow<Joined> {
        if edges.iter().any(|edge| edge.slots.stack.len() != edges[0].slots.stack.len()) {
            return self.malformed("the stack's height varies");
        }
        let mut shared = FxHashSet::default();
        loop {
            let joined = Joined {
                state: State::default(),
                variables: ValueList::new(),
                sources: Vec::new(),
                is_reshaped: false,
            };
            let mut joiner = Joiner {
                evaluator: self,
                edges,
                scope,
                mode,
                shared: &shared,
                joined,
                known_variables: FxHashMap::default(),
                objects: FxHashMap::default(),
                unfilled: Vec::new(),
                users: FxHashMap::default(),
                duplicated: Vec::new(),
                copies: Vec::new(),
            };
            joiner.run()?;
            if joiner.duplicated.len() <= joiner.allowed_copies() {
                return Ok(joiner.finish());
            } else if let Mode::Header { may_copy } = &mut mode {
                *may_copy = false;
            }
            let duplicated = joiner.duplicated;
            shared.extend(duplicated);
        }
    }
}

impl Joiner<'_, '_> {
    fn run(&mut self) -> Flow {
        let edges = self.edges;
        if edges.iter().any(|edge| !edge.heap.is_empty()) {
            // The callers' slots cannot be changed, so their objects keep their names.
            let slots = self.evaluator.frames.iter().flat_map(|frame| frame.suspended.iter());
            for referent in slots.flat_map(Val::referents).collect::<Vec<_>>() {
                if let Referent::Virtual(id) = referent {
                    self.object(self.itself(id));
                }
            }
        }
        self.joined.state.slots =
            Slots { locals: self.slots(|it| &it.slots.locals)?, stack: self.slots(|it| &it.slots.stack)? };
        self.joined.state.exchanged = self.slots(|it| &it.exchanged)?;
        self.joined.state.in_use = self.slots(|it| &it.in_use)?;
        while let Some((id, choices)) = self.unfilled.pop() {
            let object = self.fill(&choices)?;
            self.joined.state.heap.insert(id, Rc::new(object));
        }
        Ok(())
    }

    fn allowed_copies(&self) -> usize {
        match self.mode {
            Mode::Header { may_copy: true } => 4 * self.edges.iter().map(|edge| edge.heap.len()).sum::<usize>(),
            _ => 0,
        }
    }

    fn finish(mut self) -> Joined {
        for id in self.copies {
            let object = self.joined.state.heap.get_mut(&id).expect("all objects are filled");
            self.joined.is_reshaped |= !std::mem::replace(&mut Rc::make_mut(object).is_copied, true);
        }
        self.joined
    }

    fn slots(&mut self, part: fn(&State) -> &Vec<Val>) -> Flow<Vec<Val>> {
        let edges = self.edges;
        let count = part(edges[0]).len();
        self.evaluator.spend(count * edges.len() / 8)?;
        (0..count).map(|k| self.val(&edges.iter().map(|edge| part(edge).get(k)).collect())).collect()
    }

    fn val(&mut self, vals: &PerEdge<&Val>) -> Flow<Val> {
        let values = &self.evaluator.function.values;
        let kind = |val: &Val| match *val {
            Val::Dead => None,
            Val::Scalar(value) => Some(Some(values.ty(value))),
            Val::Ref(_) => Some(None),
        };
        let kinds = vals.iter().flatten().map(|val| kind(val));
        Ok(match kinds.reduce(|a, b| if a == b { a } else { None }).flatten() {
            None => Val::Dead,
            Some(Some(ty)) => {
                let scalar = |val: Option<&Val>| if let Some(&Val::Scalar(value)) = val { Some(value) } else { None };
                self.value(ty, &vals.iter().map(|&val| scalar(val)).collect()).into()
            }
            Some(None) => {
                let references = vals.iter().map(|val| if let Some(Val::Ref(it)) = val { Some(it) } else { None });
                self.reference(&references.collect())?.into()
            }
        })
    }

    fn value(&mut self, ty: Type, sources: &PerEdge<Value>) -> Value {
        let values = &mut self.evaluator.function.values;
        let mut given = sources.iter().flatten().copied();
        let first = given.next().expect("a merged value comes from some edge");
        if given.all(|value| value == first) && values.newest_var(first).is_none_or(|var| var < self.scope) {
            return first;
        }
        let sources: ValueList = sources.iter().map(|value| value.unwrap_or_else(|| values.number(ty, 0))).collect();
        if let Some(&known) = self.known_variables.get(&sources) {
            return known;
        }
        let variable = values.var(ty);
        if self.mode == Mode::Block {
            self.known_variables.insert(sources.clone(), variable);
            self.evaluator.bounds.variables.insert(variable, Bound::OneOf(sources.clone()));
        }
        self.joined.variables.push(variable);
        self.joined.sources.push(sources);
        variable
    }

    fn reference(&mut self, references: &PerEdge<&Ref>) -> Flow<Ref> {
        let first = references.iter().flatten().next();
        let is_unchanged = references.iter().all(|it| it.is_some() && it.as_ref() == first);
        let mut groups: SmallVec<[(i32, Group, PerEdge<Ref>); 1]> = SmallVec::new();
        let mut tags = PerEdge::<Value>::new();
        for (edge, reference) in references.iter().enumerate() {
            let Some(reference) = reference else {
                tags.push(None);
                continue;
            };
            self.evaluator.spend(reference.cases.len() * groups.len() / 32)?;
            let mut renumbered = SmallVec::<[(i32, Value); 2]>::new();
            for &(number, referent) in &reference.cases {
                let group = match referent {
                    Referent::Virtual(id) if !is_unchanged && !self.shared.contains(&id) => {
                        Group::Shape(self.edges[edge].heap[&id].shape)
                    }
                    _ => Group::Referent(referent),
                };
                let known = groups.iter().position(|known| match (known.1, group) {
                    (Group::Shape(a), Group::Shape(b)) => a == b,
                    (Group::Referent(a), Group::Referent(b)) => a.is_like(b),
                    _ => false,
                });
                let position = known.unwrap_or_else(|| {
                    self.joined.is_reshaped |= edge > 0;
                    let number = free_number(groups.iter().map(|group| group.0), number);
                    groups.push((number, group, smallvec![None; references.len()]));
                    groups.len() - 1
                });
                let (merged_number, _, members) = &mut groups[position];
                let members = members[edge].get_or_insert(Ref { tag: reference.tag, cases: SmallVec::new() });
                members.cases.push((number, referent));
                renumbered.push((number, self.evaluator.int(*merged_number)));
            }
            tags.push(Some(reference.tag.map_or(renumbered[0].1, |tag| self.evaluator.pick_value(tag, &renumbered))));
        }
        let cases = groups.iter().map(|(number, group, members)| (*number, self.referent(*group, members)));
        let cases: SmallVec<[_; 1]> = cases.collect();
        if let [(_, referent)] = cases[..] {
            return Ok(referent.into());
        }
        let tag = self.value(Type::I32, &tags);
        self.evaluator.make_reference(tag, cases)
    }

    fn referent(&mut self, group: Group, members: &PerEdge<Ref>) -> Referent {
        match group {
            Group::Referent(Referent::Virtual(id)) => Referent::Virtual(self.object(self.itself(id))),
            Group::Referent(mut referent) => {
                if let Some(index) = referent.index_mut() {
                    *index = self.value(Type::I32, &members.iter().map(|it| it.as_ref()?.cases[0].1.index()).collect());
                }
                referent
            }
            Group::Shape(_) => {
                let choices: PerEdge<_> = members.iter().map(|it| it.as_ref().map(choice)).collect();
                let mut ids = choices.iter().flatten().flat_map(|choice| &choice.objects).map(|option| option.1);
                let first = ids.next().expect("a group has a member");
                let choices = if ids.all(|id| id == first) { self.itself(first) } else { choices };
                Referent::Virtual(self.object(choices))
            }
        }
    }

    /// The choices that merge an object with itself.
    fn itself(&self, id: VirtualId) -> PerEdge<Choice> {
        self.edges.iter().map(|edge| edge.heap.contains_key(&id).then(|| Choice::of(id))).collect()
    }

    fn object(&mut self, choices: PerEdge<Choice>) -> VirtualId {
        if let Some(&known) = self.objects.get(&choices) {
            return known;
        }
        let first = choices.iter().flatten().next().expect("an object comes from some edge").objects[0].1;
        let id = if choices == self.itself(first) { first } else { self.evaluator.new_object_id() };
        self.joined.is_reshaped |= choices[0].as_ref().is_none_or(|choice| choice.tag.is_some());
        let duplicates = self.duplicated.len();
        for (edge, choice) in choices.iter().enumerate() {
            for &(_, source) in choice.iter().flat_map(|choice| &choice.objects) {
                let user = *self.users.entry((edge, source)).or_insert(id);
                if user != id {
                    self.joined.is_reshaped |= edge == 0;
                    self.duplicated.push(source);
                    self.copies.extend([user, id]);
                }
            }
        }
        self.objects.insert(choices.clone(), id);
        // With too many duplicates the join starts again, and a cycle could be copied forever.
        if self.duplicated.len() == duplicates || self.duplicated.len() <= self.allowed_copies() {
            self.unfilled.push((id, choices));
        }
        id
    }

    fn fill(&mut self, choices: &PerEdge<Choice>) -> Flow<Object> {
        let edges = self.edges;
        let sources = choices
            .iter()
            .zip(edges)
            .flat_map(|(choice, edge)| choice.iter().flat_map(|choice| &choice.objects).map(|(_, id)| &*edge.heap[id]));
        let first = sources.clone().next().expect("an object comes from some edge");
        let mut object = Object { fields: Vec::with_capacity(first.fields.len()), ..*first };
        for source in sources {
            object.place = object.place.filter(|_| source.place == first.place);
            object.is_copied |= source.is_copied;
            object.is_frozen |= source.is_frozen;
            object.is_loaded |= source.is_loaded;
        }
        self.joined.is_reshaped |= (object.is_copied, object.is_frozen, object.is_loaded)
            != (first.is_copied, first.is_frozen, first.is_loaded);
        self.evaluator.spend(1 + first.fields.len() * edges.len() / 4)?;
        for field in 0..first.fields.len() {
            let mut vals = PerEdge::new();
            for (choice, edge) in choices.iter().zip(edges) {
                vals.push(choice.as_ref().map(|choice| self.field(edge, choice, field)).transpose()?);
            }
            object.fields.push(self.val(&vals.iter().map(Option::as_ref).collect())?);
        }
        Ok(object)
    }

    fn field(&mut self, edge: &State, choice: &Choice, field: usize) -> Flow<Val> {
        let of = |id: VirtualId| edge.heap[&id].fields[field].clone();
        let Some(tag) = choice.tag else { return Ok(of(choice.objects[0].1)) };
        self.evaluator.pick(tag, &choice.objects.iter().map(|&(number, id)| (number, of(id))).collect::<Vec<_>>())
    }
}

fn choice(members: &Ref) -> Choice {
    let id = |&(number, referent): &(i32, Referent)| match referent {
        Referent::Virtual(id) => (number, id),
        _ => unreachable!("only virtual objects have shapes"),
    };
    match &members.cases[..] {
        [only] => Choice::of(id(only).1),
        several => Choice { tag: members.tag, objects: several.iter().map(id).collect() },
    }
}
