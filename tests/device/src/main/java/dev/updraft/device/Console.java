package dev.updraft.device;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;

/**
 * What some code printed.
 *
 * @param out its standard output
 * @param err its standard error
 */
record Console(String out, String err) {
    static Console during(Runnable action) {
        PrintStream realOut = System.out;
        PrintStream realErr = System.err;
        var out = new ByteArrayOutputStream();
        var err = new ByteArrayOutputStream();
        System.setOut(new PrintStream(out, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(err, true, StandardCharsets.UTF_8));
        try {
            action.run();
        } finally {
            System.setOut(realOut);
            System.setErr(realErr);
        }
        return new Console(out.toString(StandardCharsets.UTF_8), err.toString(StandardCharsets.UTF_8));
    }

    /** Creates a plan while a system property has a value. */
    static TornadoExecutionPlan planWith(String flag, String value, ImmutableTaskGraph... graphs) {
        String before = System.setProperty(flag, value);
        try {
            return new TornadoExecutionPlan(graphs);
        } finally {
            if (before == null) {
                System.clearProperty(flag);
            } else {
                System.setProperty(flag, before);
            }
        }
    }
}
