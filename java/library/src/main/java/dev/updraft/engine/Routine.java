package dev.updraft.engine;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A call into a vendor's library that means the same as a task, and that an engine may make in its place. The library
 * checks no length, so whoever describes the call must have.
 *
 * @param name what to do. The CUDA runtime's {@code libraries} module lists the names, and the numbers of each.
 * @param arrays the inputs, and then the output
 * @param numbers sizes, switches and the bits of floats, by name
 */
public record Routine(String name, List<Object> arrays, Map<String, Integer> numbers) {
    /** Describes a call that has no numbers yet. */
    public static Routine of(String name, Object... arrays) {
        return new Routine(name, List.of(arrays), Map.of());
    }

    /** Returns this call with one more size. */
    public Routine with(String key, int value) {
        Map<String, Integer> more = new HashMap<>(numbers);
        more.put(key, value);
        return new Routine(name, arrays, Map.copyOf(more));
    }

    /** Returns this call with one more float. */
    public Routine with(String key, float value) {
        return with(key, Float.floatToRawIntBits(value));
    }

    /** Returns this call with one more switch. */
    public Routine with(String key, boolean value) {
        return with(key, value ? 1 : 0);
    }
}
