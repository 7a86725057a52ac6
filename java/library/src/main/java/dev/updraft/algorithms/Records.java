package dev.updraft.algorithms;

import org.jspecify.annotations.Nullable;

/** Keys to sort, and perhaps values that move with them. */
record Records(Column keys, @Nullable Column values) {
    int length() {
        return keys.length();
    }

    Order order() {
        return Order.of(keys, values != null);
    }

    int bytes() {
        return Math.max(keys.bytes(), Integer.BYTES) + (values == null ? 0 : Math.max(values.bytes(), Integer.BYTES));
    }

    Records twin() {
        return new Records(keys.twin(keys.type()), values == null ? null : keys.twin(values.type()));
    }

    Records slice(int first, int count) {
        return new Records(keys.slice(first, count), values == null ? null : values.slice(first, count));
    }

    long value(int index) {
        return values == null ? 0 : values.get(index);
    }

    void set(int index, long key, long value) {
        keys.set(index, key);
        if (values != null) {
            values.set(index, value);
        }
    }
}
