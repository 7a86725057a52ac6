//! Converts records to the words of a [`RecordLayout`], and back.

use super::Result;
use super::links::{self, Links, primitive_value};
use jni::Env;
use jni::objects::{JObject, JObjectArray, JValue, JValueOwned};
use updraft_frontend::RecordLayout;
use updraft_frontend::class::Primitive;

const WORD: usize = size_of::<u32>();

/// An array of records, with its length.
pub struct Records<'a, 'local> {
    links: &'a Links,
    layout: &'a RecordLayout,
    array: JObjectArray<'local>,
    pub count: usize,
}

impl<'a, 'local> Records<'a, 'local> {
    pub fn of(env: &mut Env<'local>, links: &'a Links, layout: &'a RecordLayout, array: &JObject<'_>) -> Result<Self> {
        let array = env.new_cast_local_ref::<JObjectArray>(array)?;
        Ok(Records { links, layout, count: array.len(env)?, array })
    }

    /// Where each word of the element at `index` starts in the buffer.
    fn offsets(&self, index: usize) -> impl Iterator<Item = usize> {
        (0..self.layout.words()).map(move |word| (word * self.count + index) * WORD)
    }

    fn words_at(&self, env: &mut Env<'_>, index: usize) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        let record = self.array.get_element(env, index)?;
        self.encode(env, self.layout, &record, &mut words)?;
        env.delete_local_ref(record);
        Ok(words)
    }

    pub fn pack(&self, env: &mut Env<'_>, to: &mut [u8]) -> Result<()> {
        for index in 0..self.count {
            for (offset, word) in self.offsets(index).zip(self.words_at(env, index)?) {
                to[offset..][..WORD].copy_from_slice(&word.to_le_bytes());
            }
        }
        Ok(())
    }

    /// Replaces the elements that have changed.
    pub fn unpack(&self, env: &mut Env<'_>, from: &[u8]) -> Result<()> {
        for index in 0..self.count {
            let word = |at: usize| u32::from_le_bytes([from[at], from[at + 1], from[at + 2], from[at + 3]]);
            let words: Vec<_> = self.offsets(index).map(word).collect();
            if words != self.words_at(env, index)? {
                let record = self.decode(env, self.layout, &mut words.into_iter())?;
                self.array.set_element(env, index, &record)?;
                env.delete_local_ref(record);
            }
        }
        Ok(())
    }

    fn encode(
        &self,
        env: &mut Env<'_>,
        layout: &RecordLayout,
        record: &JObject<'_>,
        words: &mut Vec<u32>,
    ) -> Result<()> {
        if record.is_null() {
            words.resize(words.len() + layout.words(), 0);
            return Ok(());
        }
        words.push(1);
        for (field, inner) in &layout.fields {
            // SAFETY: a record class is final, and the array or the field that held this one has the layout's class.
            match (unsafe { self.links.field(field).get(env, record) }?, inner) {
                (JValueOwned::Object(part), Some(inner)) => {
                    self.encode(env, inner, &part, words)?;
                    env.delete_local_ref(part);
                }
                (number, _) => {
                    let number = links::scalar(&number)?;
                    words.extend((0..number.ty().bits()).step_by(32).map(|shift| (number.bits() >> shift) as u32));
                }
            }
        }
        Ok(())
    }

    /// The kernel has run the record's constructor, so this only fills in the fields.
    fn decode<'env>(
        &self,
        env: &mut Env<'env>,
        layout: &RecordLayout,
        words: &mut impl Iterator<Item = u32>,
    ) -> Result<JObject<'env>> {
        if words.next() == Some(0) {
            words.take(layout.words() - 1).for_each(drop);
            return Ok(JObject::null());
        }
        let class = self.links.class(env, layout.class)?;
        let record = env.alloc_object(&class)?;
        env.delete_local_ref(class);
        for (field, inner) in &layout.fields {
            let part = inner.as_ref().map_or(Ok(JObject::null()), |inner| self.decode(env, inner, words))?;
            let value = Primitive::of(&field.descriptor).map_or(JValue::Object(&part), |primitive| {
                let shifts = (0..primitive.ty().bits()).step_by(32);
                primitive_value(primitive, shifts.zip(&mut *words).map(|(shift, word)| u64::from(word) << shift).sum())
            });
            // SAFETY: the record is of the field's class, and the value was made for the field's descriptor.
            unsafe { self.links.field(field).set(env, &record, value) }?;
            env.delete_local_ref(part);
        }
        Ok(record)
    }
}
