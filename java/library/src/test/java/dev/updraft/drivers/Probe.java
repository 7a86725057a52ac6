package dev.updraft.drivers;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.SplittableRandom;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task3;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Runs the named kernel on the default device, on floats of every size, and says whether it matched the JVM. */
final class Probe {
    private Probe() {}

    private static void divide(float[] a, float[] b, float[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = (i & 1) == 0 ? a[i] / b[i] : (float) Math.sqrt(a[i]);
        }
    }

    private static void widen(float[] a, float[] b, float[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = (float) (a[i] * 0.1 + b[i]);
        }
    }

    private static void pick(float[] a, float[] b, float[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = i % 3 == 0 ? a[i] : b[i];
        }
    }

    public static void main(String[] args) throws Exception {
        Task3<float[], float[], float[]> kernel = switch (args[0]) {
            case "divide" -> Probe::divide;
            case "widen" -> Probe::widen;
            default -> Probe::pick;
        };
        var random = new SplittableRandom(1);
        float[][] arrays = new float[4][20_000];
        for (int i = 0; i < arrays[0].length; i++) {
            arrays[0][i] = Float.intBitsToFloat(random.nextInt());
            arrays[1][i] = Float.intBitsToFloat(random.nextInt());
        }
        kernel.apply(arrays[0], arrays[1], arrays[2]);
        try (var plan = new TornadoExecutionPlan(new TaskGraph("s")
                .task("t", kernel, arrays[0], arrays[1], arrays[3])
                .transferToHost(DataTransferMode.EVERY_EXECUTION, arrays[3])
                .snapshot())) {
            plan.execute();
        }
        if (Updraft.kernelLaunches() == 0 || !Arrays.equals(arrays[2], arrays[3])) {
            throw new AssertionError("the device did not give the JVM's answer");
        }
    }
}
