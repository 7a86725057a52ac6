package dev.updraft.model;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Either kind of array, so that each kernel is written once. */
sealed interface Ints {
    int size();

    int get(int index);

    void set(int index, int value);

    /** Returns the array itself. */
    Object array();

    default int[] toArray() {
        return IntStream.range(0, size()).map(this::get).toArray();
    }

    /** An array on the heap. */
    @SuppressWarnings("ArrayRecordComponent") // It is known by identity.
    record OnHeap(int[] array) implements Ints {
        @Override
        public int size() {
            return array.length;
        }

        @Override
        public int get(int index) {
            return array[index];
        }

        @Override
        public void set(int index, int value) {
            array[index] = value;
        }
    }

    /** An array off the heap. */
    record OffHeap(IntArray array) implements Ints {
        @Override
        public int size() {
            return array.getSize();
        }

        @Override
        public int get(int index) {
            return array.get(index);
        }

        @Override
        public void set(int index, int value) {
            array.set(index, value);
        }
    }
}
