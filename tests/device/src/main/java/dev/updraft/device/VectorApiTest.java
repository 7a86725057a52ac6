package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.lang.module.ModuleFinder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The Vector API as scalar code. Its module needs a flag, so the program runs in a JVM of its own. */
final class VectorApiTest {
    private static final String MODULE = "jdk.incubator.vector";
    private static final String PROGRAM = """
            import java.util.Arrays;
            import jdk.incubator.vector.*;
            import uk.ac.manchester.tornado.api.annotations.Parallel;

            public class Rows {
                static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_256;
                static final VectorSpecies<Integer> INTS = IntVector.SPECIES_128;

                static void rows(float[] x, float[] dots, int[] counts) {
                    for (@Parallel int row = 0; row < dots.length; row++) {
                        var sum = FloatVector.zero(FLOATS);
                        for (int at = 0; at < 37; at += FLOATS.length()) {
                            var inside = FLOATS.indexInRange(at, 37);
                            var terms = FloatVector.fromArray(FLOATS, x, 37 * row + at, inside);
                            sum = terms.fma(terms.max(2).blend(1, terms.lt(5)), sum);
                        }
                        dots[row] = sum.reduceLanes(VectorOperators.ADD);
                        IntVector.fromArray(INTS, counts, 4 * row).add(row).mul(3).neg().intoArray(counts, 4 * row);
                    }
                }

                public static void main(String[] arguments) {
                    float[] x = new float[3700];
                    for (int i = 0; i < x.length; i++) {
                        x[i] = i % 11;
                    }
                    float[][] dots = new float[2][100];
                    int[][] counts = new int[2][400];
                    dev.updraft.Updraft.run(Rows::rows, x, dots[0], counts[0]);
                    rows(x, dots[1], counts[1]);
                    boolean agrees = Arrays.equals(dots[0], dots[1]) && Arrays.equals(counts[0], counts[1]);
                    System.exit(agrees && dev.updraft.Updraft.kernelLaunches() > 0 ? 0 : 1);
                }
            }
            """;

    @Test
    void lanesMasksAndReductionsGiveTheJvmsResults(@TempDir Path folder) throws Exception {
        Oracle.assumeCompiled();
        assumeTrue(ModuleFinder.ofSystem().find(MODULE).isPresent(), "this runtime lacks the Vector API");
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--add-modules=" + MODULE,
                "-Dtornado.recover.bailout=false",
                "-cp",
                System.getProperty("java.class.path")));
        if (System.getProperty("updraft.library") != null) {
            command.add("-Dupdraft.library=" + System.getProperty("updraft.library"));
        }
        command.add(Files.writeString(folder.resolve("Rows.java"), PROGRAM).toString());
        Path output = folder.resolve("output.txt");
        Process process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertTrue(process.waitFor(2, TimeUnit.MINUTES), "the program hangs");
        } finally {
            process.destroyForcibly();
        }
        assertEquals(0, process.exitValue(), Files.readString(output));
    }
}
