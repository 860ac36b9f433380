//! A bounded cache of a few large values.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// So many values stay whatever they weigh, since one read may need several.
const FEWEST: usize = 3;

/// Values are found by a scan, which so many keep short.
const MOST: usize = 256;

/// Drops the value that was used longest ago once the weights pass a budget.
pub struct Cache<T> {
    budget: usize,
    latest_first: Mutex<VecDeque<Entry<T>>>,
}

struct Entry<T> {
    key: String,
    value: Arc<T>,
    weight: usize,
}

impl<T> Cache<T> {
    pub fn new(budget: usize) -> Self {
        let latest_first = Mutex::default();
        Self {
            budget,
            latest_first,
        }
    }

    pub fn get(&self, key: &str) -> Option<Arc<T>> {
        let mut entries = self.entries();
        let index = entries.iter().position(|entry| entry.key == key)?;
        let entry = entries.remove(index)?;
        let value = Arc::clone(&entry.value);
        entries.push_front(entry);
        Some(value)
    }

    pub fn insert(&self, key: &str, value: &Arc<T>, weight: usize) {
        let mut entries = self.entries();
        entries.retain(|entry| entry.key != key);
        let (key, value) = (key.to_owned(), Arc::clone(value));
        entries.push_front(Entry { key, value, weight });
        let mut total = 0;
        let fitting = entries.iter().take_while(|entry| {
            total += entry.weight;
            total <= self.budget
        });
        let kept = fitting.count().clamp(FEWEST, MOST);
        entries.truncate(kept);
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry<T>>> {
        self.latest_first
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_used_longest_ago_goes_first() {
        let cache = Cache::new(40);
        for key in ["a", "b", "c", "d"] {
            cache.insert(key, &Arc::new(()), 10);
        }
        cache.get("a").unwrap();
        cache.insert("e", &Arc::new(()), 10);
        assert!(cache.get("b").is_none());
        assert!(
            ["a", "c", "d", "e"]
                .iter()
                .all(|key| cache.get(key).is_some())
        );
    }
}
