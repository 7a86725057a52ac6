package app;

import dev.updraft.Updraft;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** A user's first program. */
public final class App {
    private App() {}

    static void squares(IntArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, i * i);
        }
    }

    /** Prints one result, and whether a device made it. */
    public static void main(String[] args) {
        var out = new IntArray(1000);
        Updraft.run(App::squares, out);
        System.out.println(out.get(999) + (Updraft.kernelLaunches() > 0 ? " from a device" : " from the JVM"));
    }
}
