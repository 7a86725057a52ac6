package uk.ac.manchester.tornado.api.types.common;

import java.io.Serializable;
import java.nio.Buffer;

/**
 * A value that is stored as a run of primitives.
 *
 * @param <T> the buffer type for those primitives
 */
public interface PrimitiveStorage<T extends Buffer> extends Serializable {
    /** Overwrites the first primitives with what remains in {@code buffer}, and moves its position to its limit. */
    void loadFromBuffer(T buffer);

    /** Returns a buffer over a Java array with the primitives. For a type that is off the heap, that is a copy. */
    T asBuffer();

    /** Returns the number of primitives. */
    int size();
}
