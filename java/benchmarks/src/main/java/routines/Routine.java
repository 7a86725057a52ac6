package routines;

import java.util.Arrays;
import java.util.function.Function;
import programs.Entry;
import programs.Job;

/**
 * A routine that can be timed at any size. Sizes are written like {@code 256x1000x10}.
 *
 * @param name its name on the command line
 * @param factory sets it up, for the numbers of a size
 * @param small the size at which it is checked quickly
 * @param large the size at which it is compared with its peer
 */
record Routine(String name, Function<int[], Job> factory, String small, String large) {
    Entry entry() {
        return new Entry(name, isLarge -> job(isLarge ? large : small));
    }

    /** Returns the entry that a word such as {@code sort:1000} asks for. */
    Entry entryAt(String size) {
        return new Entry(name + ":" + size, isLarge -> job(size));
    }

    /** Tells whether a size has as many numbers as this routine takes. */
    boolean takes(String size) {
        return size.matches(large.replaceAll("\\d+", "[1-9]\\\\d{0,8}"));
    }

    private Job job(String size) {
        return factory.apply(
                Arrays.stream(size.split("x")).mapToInt(Integer::parseInt).toArray());
    }
}
