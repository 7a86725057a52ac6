package dev.updraft.examples.cull;

import dev.updraft.Atomics;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** The five ints of an indexed indirect draw, then the indices of its instances in no particular order. */
record DrawList(IntArray words) {
    private static final int HEADER = 5;
    private static final int INDEX_COUNT = 0;
    private static final int INSTANCE_COUNT = 1;
    private static final int INDICES_OF_A_BOX = 36;

    DrawList(int capacity) {
        this(new IntArray(HEADER + capacity));
    }

    void clear() {
        for (int word = 0; word < HEADER; word++) {
            words.set(word, word == INDEX_COUNT ? INDICES_OF_A_BOX : 0);
        }
    }

    void append(int instance) {
        words.set(HEADER + Atomics.getAndAdd(words, INSTANCE_COUNT, 1), instance);
    }

    int count() {
        return words.get(INSTANCE_COUNT);
    }

    IntStream instances() {
        return IntStream.range(0, count()).map(slot -> words.get(HEADER + slot));
    }
}
