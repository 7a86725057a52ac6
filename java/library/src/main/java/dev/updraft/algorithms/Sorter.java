package dev.updraft.algorithms;

import java.util.function.IntUnaryOperator;

/** Chooses a sort for where the call stands and for the length. Every form gives the same result. */
final class Sorter {
    /** Up to this length, one thread is done about as soon as a kernel could have started. */
    private static final int SHORT = 256;

    private Sorter() {}

    static void sort(Column keys) {
        sort(new Records(keys, null));
    }

    static void sort(Records records) {
        int length = records.length();
        if (records.values() == null && Jit.isConstant(length) && length <= ThreadSort.LONGEST_NETWORK) {
            ThreadSort.byNetwork(records.keys());
        } else if (records.keys().isOneThreads() || (length <= SHORT && (Jit.isInLoop() || !Jit.hasGpu()))) {
            ThreadSort.sort(records);
        } else if (Jit.hasGpu() && Jit.isUniform(length) && length <= TeamSort.CAPACITY) {
            TeamSort.rows(records, Math.max(length, 1));
        } else if (Jit.hasGpu()) {
            Onesweep.sort(records);
        } else if (Jit.isUniform(length) && length <= DigitSort.CAPACITY) {
            new DigitSort(records).run();
        } else {
            new BucketSort(records).run();
        }
    }

    static void byKey(Column keys, Column values) {
        values.requireLength("values", keys.length());
        keys.requireApart("keys", values, "values");
        sort(new Records(keys, values));
    }

    static void indices(Column keys, Column indices) {
        indices.requireLength("indices", keys.length());
        Column copy = keys.twin(keys.type());
        Team.forEach(keys.length(), i -> {
            copy.set(i, keys.get(i));
            indices.set(i, i);
        });
        sort(new Records(copy, indices));
    }

    static void rows(Column keys, int rowLength) {
        int rows = keys.items("keys", rowLength);
        if (rowLength <= TeamSort.CAPACITY) {
            TeamSort.rows(new Records(keys, null), rowLength);
        } else if (!keys.isOneThreads() && Jit.isUniform(rowLength) && Jit.hasGpu()) {
            Onesweep.sort(new Records(keys, null), rows, rowLength, rowLength);
        } else {
            within(keys, i -> i / rowLength);
        }
    }

    static void segments(Column keys, Column offsets) {
        int count = offsets.length() - 1;
        if (count < 0) {
            throw new IllegalArgumentException("offsets is empty, but must start with 0");
        }
        keys.requireApart("keys", offsets, "offsets");
        Team.forEach(count + 1, s -> {
            int offset = offsets.getInt(s);
            if ((s == 0 ? offset != 0 : offset < offsets.getInt(s - 1)) || (s == count && offset != keys.length())) {
                throw new IllegalArgumentException(
                        "offsets must rise from 0 to " + keys.length() + ", but offsets[" + s + "] is " + offset);
            }
        });
        within(keys, i -> {
            int low = 0;
            for (int high = count; high - low > 1; ) {
                int middle = (low + high) >>> 1;
                boolean isAbove = offsets.getInt(middle) <= i;
                low = isAbove ? middle : low;
                high = isAbove ? high : middle;
            }
            return low;
        });
    }

    /** Sorts by key and then stably by segment, which takes the same time however uneven the segments are. */
    private static void within(Column keys, IntUnaryOperator segmentOf) {
        Column segments = keys.twin('I');
        Team.forEach(keys.length(), i -> segments.set(i, segmentOf.applyAsInt(i)));
        sort(new Records(keys, segments));
        sort(new Records(segments, keys));
    }
}
