//! Compares a class file with the class that the JVM loaded.

use super::pool;
use cafebabe::ParseOptions;
use cafebabe::attributes::AttributeData;
use std::collections::HashMap;

/// What JaCoCo adds to the pool of each class whose code it instruments.
const JACOCO: &[u8] = b"$jacoco";

/// What the JVM says that it loaded.
#[derive(Debug, Default)]
pub struct LoadedClass {
    /// The entries of the constant pool, as in a class file.
    pub pool: Vec<u8>,
    /// The bytecode of each method that has some, by its name and descriptor.
    pub methods: HashMap<(String, String), Vec<u8>>,
}

impl LoadedClass {
    /// Whether the class was loaded from `file`. The JVM and agents may append to the pool.
    pub fn is_from(&self, file: &[u8]) -> bool {
        let Some(appended) = self.pool.strip_prefix(pool::bytes(file)) else { return false };
        if appended.windows(JACOCO.len()).any(|bytes| bytes == JACOCO) {
            return true;
        }
        let file = pool::disguise(file);
        cafebabe::parse_class_with_options(&file, ParseOptions::default().parse_bytecode(false)).is_ok_and(|file| {
            file.methods.iter().all(|method| {
                let loaded = self.methods.get(&(method.name.to_string(), method.descriptor.to_string()));
                method.attributes.iter().all(|attribute| match &attribute.data {
                    AttributeData::Code(code) => loaded.is_some_and(|loaded| loaded == code.code),
                    _ => true,
                })
            })
        })
    }
}
