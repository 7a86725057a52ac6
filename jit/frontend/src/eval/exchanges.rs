//! References that a task stores in the fields of one host object, or the elements of one short array.
//!
//! The usual case is a swap of two arrays after each time step. Such places are followed like variables, from the
//! task's start. At its end it stores the identity hash of what each holds, from which the host repeats the exchange.
//! If they may hold other objects than those that were there, it [exports](super::exports) them instead.

use super::classes::Field;
use super::state::*;
use super::stored::{NESTING, elements_of};
use super::{Evaluator, Flow, Stop};

use crate::{BufferSource, FieldName, FieldRef, ObjectId, Origin, Path, Places, ScalarSource};
use updraft_ir::{Buffer, CompareOp, Element, Scalar, Value};

/// The longest array whose elements may be exchanged. Every access to one of them chooses among them all.
const MAX_ELEMENTS: u32 = 4;

/// What every attempt knows of an object with such places.
#[derive(Clone)]
pub struct Exchange {
    holder: ObjectId,
    /// The origins of the paths that lead to the holder, outermost first.
    way: Vec<Origin>,
    places: Places,
    /// The name under which tasks say that they write each place.
    names: Vec<FieldName>,
}

/// An [`Exchange`] in this attempt.
pub struct OpenExchange {
    holder: Path,
    /// Where its places start in [`State::exchanged`].
    first: usize,
    /// What each place holds on the host, if tasks write it.
    held: Vec<Option<Referent>>,
    is_changed: bool,
}

impl Evaluator<'_> {
    /// Gives each place what it holds at the start of the task.
    pub fn open_exchanges(&mut self) -> Flow {
        for Exchange { way, places, names, .. } in self.memory.hints.exchanges.clone() {
            self.imports.bindings.has_exchanges = true;
            let (holder, first) = (self.follow(&way)?, self.state.exchanged.len());
            let mut held = Vec::new();
            for (position, name) in names.iter().enumerate() {
                let is_written = self.is_written(name);
                self.imports.bindings.steady_fields.extend((!is_written).then(|| name.clone()));
                held.push(is_written.then(|| self.import_place(holder, &places, position)).transpose()?);
            }
            let objects: Vec<_> = held.iter().flatten().copied().collect();
            let identities = self.identities(&objects)?;
            for (position, &referent) in (0..).zip(&held) {
                let val = match referent {
                    Some(_) if self.options.follows_exchanges => {
                        let (buffer, index) = (self.exchange_buffer(holder, &places), self.int(position));
                        let found = self.load(buffer, index, None);
                        let mut val = Referent::Null.into();
                        for (number, (&object, &identity)) in objects.iter().zip(&identities).enumerate() {
                            let is_this =
                                (number > 0).then(|| self.function.values.compare(CompareOp::Eq, found, identity));
                            val = self.choose(is_this, object.into(), val)?;
                        }
                        val
                    }
                    _ => referent.map_or(Val::Dead, Val::from),
                };
                self.state.exchanged.push(val);
            }
            self.exchanges.push(OpenExchange { holder, first, held, is_changed: false });
        }
        Ok(())
    }

    /// Tells the host what each place holds at the end of the task.
    pub fn close_exchanges(&mut self) -> Flow {
        for (open, exchange) in std::mem::take(&mut self.exchanges).into_iter().zip(self.memory.hints.exchanges.clone())
        {
            let now = &self.state.exchanged[open.first..][..exchange.places.count()];
            if now.iter().flat_map(Val::referents).any(|it| !open.held.contains(&Some(it))) {
                let pair = |(now, &before): (&Val, &Option<Referent>)| match now {
                    Val::Ref(now) => before.map(|before| (now.clone(), before)),
                    _ => None,
                };
                self.export(open.holder, exchange.places, now.iter().zip(&open.held).map(pair).collect())?;
                continue;
            }
            for position in (0..exchange.places.count()).filter(|_| open.is_changed) {
                let Val::Ref(held) = self.state.exchanged[open.first + position].clone() else { continue };
                let identity = self.map_cases(&held, |this, referent, _| this.identity(referent).map(Val::from))?;
                let (buffer, index) = (self.exchange_buffer(open.holder, &exchange.places), self.int(position as i32));
                self.store(buffer, index, &identity, None)?;
            }
        }
        Ok(())
    }

    fn exchange_buffer(&mut self, holder: Path, places: &Places) -> Buffer {
        let (name, length) = (self.imports[holder].name.clone(), self.int(places.count() as i32));
        self.import_buffer(BufferSource::Exchanged(holder, places.clone()), &name, Element::I32, length)
    }

    pub fn identity(&mut self, referent: Referent) -> Flow<Value> {
        let Referent::Host(path) = referent else { return Ok(self.int(0)) };
        let object = self.imports[path].object;
        let hash = self.ask(|host| host.identity(object))?;
        Ok(self.import_scalar(ScalarSource::Identity(path), Scalar::I32(hash), false))
    }

    /// The hashes of some objects, after a check that they tell the objects apart.
    fn identities(&mut self, objects: &[Referent]) -> Flow<Vec<Value>> {
        let identities = objects.iter().map(|&object| self.identity(object)).collect::<Flow<Vec<_>>>()?;
        for (position, &one) in identities.iter().enumerate() {
            for &other in identities[..position].iter().filter(|&&other| other != one) {
                let ok = self.function.values.compare(CompareOp::Ne, one, other);
                self.bail_out_unless(
                    ok,
                    "two of the objects that it exchanges cannot be told apart",
                    "Replace one of them.",
                )?;
            }
        }
        Ok(identities)
    }

    fn import_place(&mut self, holder: Path, places: &Places, position: usize) -> Flow<Referent> {
        match places {
            Places::Fields(fields) => self.import_reference(Some(holder), &fields[position]),
            Places::Elements(_) => {
                self.import_length(holder, true).and_then(|_| self.import_element(holder, position as u32))
            }
        }
    }

    fn import_reference(&mut self, holder: Option<Path>, field: &FieldRef) -> Flow<Referent> {
        Ok(self.import_field(holder, field, false)?.referents().next().unwrap_or(Referent::Null))
    }

    /// The path that an earlier attempt reached by [this way](super::imports::Imports::way_to).
    pub fn follow(&mut self, way: &[Origin]) -> Flow<Path> {
        let mut end = None;
        for origin in way {
            let referent = match (origin, end) {
                (Origin::Static(field) | Origin::Field(_, field), _) => self.import_reference(end, field)?,
                (&Origin::Element(_, index), Some(array)) => self.import_element(array, index)?,
                _ => self.imports.root(origin),
            };
            end = if let Referent::Host(path) = referent { Some(path) } else { break };
        }
        end.map_or_else(|| self.malformed("an object is expected"), Ok)
    }

    /// The number of the exchange that a host object's field belongs to, and the field's position in it, if tasks
    /// write the field and it holds no plain value.
    pub fn exchanged_field(&mut self, holder: Referent, field: &Field) -> Flow<Option<(usize, usize)>> {
        let (Referent::Host(path), FieldRef { class, descriptor, .. }) = (holder, &field.reference) else {
            return Ok(None);
        };
        if field.primitive.is_some()
            || !self.is_written(&field.name)
            || self.layout_of(*class, descriptor, NESTING)?.is_some()
        {
            return Ok(None);
        }
        let siblings = self.instance_fields(self.imports[path].class)?;
        let siblings = siblings.iter().filter(|it| it.reference.descriptor == *descriptor && !it.is_final);
        let (fields, names): (Vec<_>, Vec<_>) = siblings.map(|it| (it.reference.clone(), it.name.clone())).unzip();
        let Some(position) = fields.iter().position(|it| *it == field.reference) else { return Ok(None) };
        self.exchange(path, Places::Fields(fields), names).map(|number| Some((number, position)))
    }

    /// The same for the elements of an array.
    pub fn exchanged_elements(&mut self, array: Path) -> Flow<Option<usize>> {
        let (object, class) = (self.imports[array].object, self.imports[array].class);
        let (name, length) = (self.class_name(class), self.ask(|host| host.array_length(object))?);
        if length > MAX_ELEMENTS
            || !self.is_written(&elements_of(&name))
            || self.layout_of(class, &name[1..], NESTING)?.is_some()
        {
            return Ok(None);
        }
        self.exchange(array, Places::Elements(length), vec![elements_of(&name); length as usize]).map(Some)
    }

    fn exchange(&mut self, path: Path, places: Places, names: Vec<FieldName>) -> Flow<usize> {
        let (holder, exchanges) = (self.imports[path].object, &mut self.memory.hints.exchanges);
        if let Some(number) = exchanges.iter().position(|known| known.holder == holder && known.places == places) {
            return Ok(number);
        }
        exchanges.push(Exchange { holder, way: self.imports.way_to(path), places, names });
        // Every later attempt opens them all, and a holder that keeps being replaced would add one each time.
        self.spend(crate::limits::INSTRUCTIONS as usize / 100)?;
        Err(Stop::Restart)
    }

    /// What each place of an exchange holds now.
    pub fn exchanged(&self, number: usize) -> &[Val] {
        &self.state.exchanged[self.exchanges[number].first..][..self.memory.hints.exchanges[number].places.count()]
    }

    /// Stores in a place of an exchange where the guard holds.
    pub fn write_exchanged(&mut self, (number, position): (usize, usize), val: &Val, guard: Option<Value>) -> Flow {
        let OpenExchange { holder, first, ref held, .. } = self.exchanges[number];
        let is_shared = self.memory.hints.uses_grid || !self.recursions.is_empty();
        if let Some(stranger) = val.referents().find(|&it| is_shared || !held.contains(&Some(it))) {
            // It may come from a place that is not yet known to be written.
            let Exchange { places, names, .. } = self.memory.hints.exchanges[number].clone();
            for (position, name) in names.iter().enumerate() {
                if !is_shared && self.import_place(holder, &places, position)? == stranger {
                    self.note_written(name)?;
                }
            }
            let place = match &places {
                Places::Fields(fields) => format!("the field `{}`", fields[position].name),
                Places::Elements(_) => format!("an element of `{}`", self.imports[holder].name),
            };
            if self.is_in_thread() {
                return self.refuse(
                    format!("it stores a reference in {place}, on the Java heap, in a parallel loop or a recursion"),
                    "Keep the reference in a variable, and store it afterwards.",
                );
            } else if self.options.follows_exchanges {
                return self.refuse(
                    format!("it stores a new object in {place}, after another task of its graph has stored references"),
                    "Do both in one task, or in two graphs.",
                );
            }
        }
        self.exchanges[number].is_changed = true;
        self.state.exchanged[first + position] =
            self.choose(guard, val.clone(), self.state.exchanged[first + position].clone())?;
        Ok(())
    }
}
