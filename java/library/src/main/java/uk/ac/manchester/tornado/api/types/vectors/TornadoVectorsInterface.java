package uk.ac.manchester.tornado.api.types.vectors;

import java.nio.Buffer;
import uk.ac.manchester.tornado.api.types.common.PrimitiveStorage;

/**
 * A short vector of a fixed width.
 *
 * @param <T> the buffer type for its lanes
 */
public interface TornadoVectorsInterface<T extends Buffer> extends PrimitiveStorage<T> {
    /** Returns the size of the lanes in bytes. */
    long getNumBytes();
}
