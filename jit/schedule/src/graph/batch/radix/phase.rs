//! Reads a shared loop as a level of a transform: the indices of its arrays on the chip only permute an iteration's bits.

use crate::graph::bits::{Bit, Counters, Sum};
use crate::graph::flatten::{Access, flatten};
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Footprint, Variance};
use updraft_ir::{Buffer, CompareOp, Node, Stmt, Type, Value};

pub(super) struct Touch {
    /// Its tests do not include the limits of the counters.
    pub access: Access,
    /// For an array on the chip, the bits of the index.
    pub bits: Option<[Bit; 32]>,
    /// For another array in which every iteration has elements of its own, the bytes by which each bit moves them.
    pub strides: Option<Vec<i64>>,
}

pub(super) struct Phase {
    pub counters: Counters,
    pub touches: Vec<Touch>,
    pub footprint: Footprint,
}

impl Phase {
    /// The phase, if the loop stores every element of each array `on_chip` that it stores to at all.
    pub fn of(cx: &mut Context, stmt: &Stmt, on_chip: &[Buffer]) -> Option<Phase> {
        let footprint = Footprint::of([stmt]);
        let is_alone = footprint.buffers().into_iter().all(|buffer| cx.function.buffers[buffer].alias_class.is_none());
        (is_alone && stmt.results().is_empty() && footprint.buffers().iter().any(|it| on_chip.contains(it)))
            .then_some(())?;
        let flat = flatten(cx, std::slice::from_ref(stmt)).filter(|flat| flat.failures.is_empty())?;
        let counters = Counters::of(cx, &flat)?;
        let touch = |mut access: Access| {
            access.tests.drain(..2 * access.counters.len());
            if on_chip.contains(&access.buffer) {
                let bits = counters.bits_of(cx, access.index)?;
                let is_plain = bits.iter().all(|bit| bit.source.is_none() || !bit.is_flipped);
                return is_plain.then_some(Touch { access, bits: Some(bits), strides: None });
            }
            let strides = strides(cx, &counters, &access);
            (!access.is_store || strides.is_some() && access.tests.is_empty()).then_some(Touch {
                access,
                bits: None,
                strides,
            })
        };
        let mut phase =
            Phase { touches: flat.accesses.into_iter().map(touch).collect::<Option<_>>()?, counters, footprint };
        if phase.touches.iter().any(|touch| touch.access.is_store && !touch.access.tests.is_empty()) {
            phase.touches = phase.as_permutation(cx)?;
        }
        let is_whole = |array: &Buffer| !on_chip.contains(array) || phase.fills(cx, *array);
        phase.footprint.written.iter().all(is_whole).then_some(phase)
    }

    /// The bits of the index of each store to `array`.
    pub fn stores(&self, array: Buffer) -> impl Iterator<Item = &[Bit; 32]> {
        self.touches
            .iter()
            .filter(move |it| it.access.is_store && it.access.buffer == array)
            .filter_map(|it| it.bits.as_ref())
    }

    /// Whether it only loads from the chip or only stores to it, so that its other accesses are those that matter.
    pub fn is_copy(&self) -> bool {
        let has = |is_store| self.touches.iter().any(|touch| touch.bits.is_some() && touch.access.is_store == is_store);
        !has(false) || !has(true)
    }

    fn fills(&self, cx: &Context, array: Buffer) -> bool {
        let sources = |bits: &[Bit; 32]| bits.map(|bit| bit.source);
        let Some(first) = self.stores(array).next().map(sources) else { return false };
        // A load after a store either names the same element, or one that no iteration has stored yet.
        let own =
            self.touches.iter().filter(|touch| touch.access.buffer == array).skip_while(|touch| !touch.access.is_store);
        let is_alike = own.filter_map(|touch| touch.bits.as_ref()).all(|bits| sources(bits) == first);
        let wings: FxHashSet<Sum> = self.stores(array).map(|bits| Sum::of_bits(*bits)).collect();
        let moving: FxHashSet<usize> = first.into_iter().flatten().collect();
        let is_injective = moving.len() == self.counters.total() as usize;
        is_alike
            && is_injective
            && cx.function.constant_length(array).map(u64::from) == Some((wings.len() as u64) << moving.len())
    }

    /// For `if (i < j) swap(a[i], a[j])`, where `j` permutes the bits of `i` and `i` those of `j`: `a[i] = a[j]` for all.
    fn as_permutation(&self, cx: &mut Context) -> Option<Vec<Touch>> {
        let [test] = self.touches.first()?.access.tests[..] else { return None };
        let Node::Compare(CompareOp::Lt, low, high) = cx[test] else { return None };
        let (low, high, total) =
            (self.counters.bits_of(cx, low)?, self.counters.bits_of(cx, high)?, self.counters.total() as usize);
        let partner = |bit: usize| high[low.iter().position(|it| it.source == Some(bit))?].source;
        let partners: Vec<usize> = (0..total).map(partner).collect::<Option<_>>()?;
        let permuted =
            |bits: [Bit; 32]| bits.map(|bit| Bit { source: bit.source.map(|source| partners[source]), ..bit });
        (permuted(low) == high && permuted(high) == low).then_some(())?;
        let first_store = self.touches.iter().position(|touch| touch.access.is_store)?;
        let (mut loads, mut stores) = (Vec::new(), Vec::<Touch>::new());
        for (place, store) in self.touches.iter().enumerate().filter(|(_, touch)| touch.access.is_store) {
            let (array, bits) = (store.access.buffer, store.bits?);
            let is_at = |touch: &Touch, bits| touch.access.buffer == array && touch.bits == Some(bits);
            let load = self.touches[..place]
                .iter()
                .find(|touch| !touch.access.is_store && touch.access.value == store.access.value)?;
            let is_exchanged = self.stores(array).any(|other| *other == permuted(bits));
            let earlier = self
                .touches
                .iter()
                .skip(first_store)
                .take_while(|touch| touch.access.value != load.access.value || touch.access.is_store);
            let is_old = self.touches[..first_store].iter().any(|it| it.access.value == load.access.value)
                || !earlier.into_iter().any(|touch| touch.access.is_store && is_at(touch, permuted(bits)));
            (is_at(load, permuted(bits)) && is_exchanged && is_old && store.access.tests == [test]).then_some(())?;
            if !stores.iter().any(|kept| is_at(kept, permuted(bits))) {
                let always = |touch: &Touch| Touch {
                    access: Access { tests: Vec::new(), ..touch.access.clone() },
                    bits: touch.bits,
                    strides: None,
                };
                loads.push(always(load));
                stores.push(always(store));
            }
        }
        loads.extend(stores);
        Some(loads)
    }
}

fn strides(cx: &mut Context, counters: &Counters, access: &Access) -> Option<Vec<i64>> {
    let (mut with_counters, index) = (Variance::of(access.counters.iter().copied()), cx.poly(access.index));
    let moving: Value =
        index.filter(|term| term.iter().any(|&atom| with_counters.varies(cx, atom))).build(cx, Type::I32);
    let (sum, bytes) = (counters.sum_of(cx, moving)?, i64::from(cx.element_bytes(access.buffer)));
    let strides: Vec<i64> = (0..counters.total() as usize).map(|bit| sum.weight(bit).abs() * bytes).collect();
    (!strides.contains(&0)).then_some(strides)
}
