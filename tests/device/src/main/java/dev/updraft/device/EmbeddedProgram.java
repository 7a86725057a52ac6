package dev.updraft.device;

import static dev.updraft.device.PlanKernels.affinePlan;
import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static dev.updraft.device.PlanKernels.tabulate;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import dev.updraft.devices.HeadStart;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** The programs that {@link EmbeddingTest} runs in JVMs of their own. Each prints "ok" if all went well. */
public final class EmbeddedProgram {
    private EmbeddedProgram() {}

    /**
     * Runs one program.
     *
     * @param args its name
     * @throws Exception if it fails
     */
    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "work" -> work();
            case "collect" -> workWhileCollecting();
            case "exit" -> exitWhileWorking();
            case "tune" -> exitWhileTuning();
            case "endless" -> exitDuringAnEndlessKernel();
            case "hook" -> workInAShutdownHook();
            case "drop" -> dropPlansAndArrays();
            case "stale" -> uploadWhatAnotherPlanKeeps();
            case "races" -> RacingKernels.run();
            case "late" -> chooseAfterTheFirstArray();
            case "reload" -> reload();
            case "together" -> startTogether();
            default -> throw new IllegalArgumentException(args[0]);
        }
        System.out.println("ok");
        System.exit(0);
    }

    private static void chooseAfterTheFirstArray() throws Exception {
        ints(1, i -> i);
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (thread instanceof HeadStart) {
                thread.join();
            }
        }
        System.setProperty("updraft.interpreter", "sm_90");
        System.out.println(TornadoExecutionPlan.getDevice(0, 0).getTornadoVMBackend() + " "
                + TornadoExecutionPlan.getDevice(0, 0).getPhysicalDevice().getDeviceName());
    }

    @SuppressWarnings("ArrayRecordComponent") // Arrays inside objects are what is tested.
    private record Cell(int value, int[] history) {}

    private static void record(Cell[] cells, IntArray divisors) {
        for (@Parallel int i = 0; i < cells.length; i++) {
            cells[i].history()[0] = cells[i].value() / divisors.get(i);
        }
    }

    /**
     * Uses every kind of array and throws once, on a device.
     *
     * @throws Exception if a result is wrong
     */
    public static void work() throws Exception {
        int[] heap = tabulate(100_000, i -> i);
        IntArray divisors = ints(100, _ -> 2);
        Cell[] cells =
                IntStream.range(0, 100).mapToObj(i -> new Cell(i, new int[1])).toArray(Cell[]::new);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, heap, divisors)
                .task("../../\"heap\"\n", PlanKernels::affineOnHeap, heap, heap, 1)
                .task("objects", EmbeddedProgram::record, cells, divisors)
                .transferToHost(EVERY_EXECUTION, heap, cells);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            for (int round = 0; round < 5; round++) {
                plan.execute();
            }
            divisors.set(50, 0);
            try {
                plan.execute();
            } catch (ArithmeticException expected) {
                heap[0] = -1;
            }
        }
        if (heap[0] != -1 || heap[777] != 782 || cells[99].history()[0] != 49 || Updraft.kernelLaunches() == 0) {
            throw new IllegalStateException("a wrong result, or no device");
        }
    }

    private static void workWhileCollecting() throws Exception {
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                System.gc();
                LockSupport.parkNanos(10_000_000);
            }
        });
        work();
    }

    /** Leaves one thread launching and another compiling. */
    private static void exitWhileWorking() throws Exception {
        TornadoExecutionPlan plan = affinePlan(new IntArray(1 << 20), new IntArray(1 << 20), 3);
        plan.execute();
        Thread.ofPlatform().start(() -> {
            while (true) {
                plan.execute();
            }
        });
        Thread.ofPlatform().start(new FutureTask<>(() -> {
            work();
            return null;
        }));
        Thread.sleep(30);
    }

    private static void waves(float[] out, int n) {
        for (@Parallel int x = 0; x < n; x++) {
            for (@Parallel int y = 0; y < n; y++) {
                float sum = 0;
                for (int k = 0; k < 8 + x % 5; k++) {
                    sum += (float) Math.sin(x * 0.1f + k * sum + y);
                }
                out[x + y * n] = sum;
            }
        }
    }

    /** With its first kernel in the disk cache, the tuner's build is the first that the driver makes. */
    private static void exitWhileTuning() {
        float[] out = new float[1 << 16];
        TornadoExecutionPlan plan = planOf(
                new TaskGraph("g").task("t", EmbeddedProgram::waves, out, 256).persistOnDevice(out));
        plan.execute();
        for (long end = System.nanoTime() + 80_000_000; System.nanoTime() < end; ) {
            plan.execute();
        }
    }

    private static void mix(long[] state, long trips) {
        for (long i = 0; i < trips; i++) {
            state[0] = state[0] * 31 + (state[0] >>> 7) + i;
        }
    }

    private static void exitDuringAnEndlessKernel() throws InterruptedException {
        Thread.ofPlatform().daemon().start(() -> Updraft.run(EmbeddedProgram::mix, new long[1], 1L << 50));
        while (Updraft.kernelLaunches() == 0) {
            Thread.sleep(10);
        }
    }

    private static void workInAShutdownHook() throws Exception {
        work();
        Field steps = Class.forName("java.lang.Shutdown").getDeclaredField("hooks");
        steps.setAccessible(true);
        if (((Runnable[]) steps.get(null))[9] == null) {
            throw new IllegalStateException("Updraft is not the last step of a shutdown");
        }
        Runtime.getRuntime().addShutdownHook(new Thread(new FutureTask<>(() -> {
            work();
            System.out.println("hook");
            return null;
        })));
    }

    /** Drops a gigabyte of each, while putting next to nothing on the heap. */
    private static void dropPlansAndArrays() {
        IntArray kept = new IntArray(4 << 20);
        WeakReference<Object> plan = new WeakReference<>(new Object());
        for (int round = 0; round < 64; round++) {
            planOf(new TaskGraph("g")
                            .task("t", PlanKernels::accumulate, kept, kept)
                            .persistOnDevice(kept))
                    .execute();
        }
        boolean collectedForPlans = plan.refersTo(null);
        WeakReference<Object> array = new WeakReference<>(new IntArray(4 << 20));
        for (int round = 0; round < 64; round++) {
            new IntArray(4 << 20).set(0, 1);
        }
        if (!collectedForPlans || !array.refersTo(null)) {
            throw new IllegalStateException("nothing was collected");
        }
    }

    private record Holder(IntArray ints) {}

    /** No transfer names the array, and the first plan reaches it through an object. */
    private static void uploadWhatAnotherPlanKeeps() throws Exception {
        IntArray kept = ints(100, i -> i);
        Holder holder = new Holder(kept);
        TaskGraph keeper =
                new TaskGraph("keeper").task("t", it -> PlanKernels.accumulate(it.ints(), it.ints()), holder);
        try (var first = planOf(keeper);
                var second = affinePlan(kept, new IntArray(100), 2)) {
            first.execute();
            second.execute();
        }
    }

    /** Loads Updraft twice more, side by side, and then waits for both copies to be unloaded. */
    private static void reload() throws Exception {
        List<WeakReference<ClassLoader>> loaders = List.of(workInNewLoader(), workInNewLoader());
        for (int attempt = 0; !loaders.stream().allMatch(loader -> loader.refersTo(null)); attempt++) {
            if (attempt == 200) {
                throw new IllegalStateException("a class loader is still reachable");
            }
            System.gc();
            Thread.sleep(20);
        }
        System.gc();
        work();
    }

    private static WeakReference<ClassLoader> workInNewLoader() throws Exception {
        try (URLClassLoader loader = newLoader()) {
            loader.loadClass(EmbeddedProgram.class.getName()).getMethod("work").invoke(null);
            return new WeakReference<>(loader);
        }
    }

    /** Has several copies of Updraft start the drivers at the same moment. */
    private static void startTogether() throws Exception {
        CyclicBarrier loaded = new CyclicBarrier(4);
        List<FutureTask<String>> copies = IntStream.range(0, loaded.getParties())
                .mapToObj(_ -> new FutureTask<>(() -> defaultDeviceInNewLoader(loaded)))
                .toList();
        copies.forEach(copy -> Thread.ofPlatform().daemon().start(copy));
        for (FutureTask<String> copy : copies) {
            if (!copy.get().equals(TornadoExecutionPlan.DEFAULT_DEVICE.toString())) {
                throw new IllegalStateException("a copy chose " + copy.get());
            }
        }
    }

    private static String defaultDeviceInNewLoader(CyclicBarrier loaded) throws Exception {
        try (URLClassLoader loader = newLoader()) {
            Thread.currentThread().setContextClassLoader(loader);
            loader.loadClass(Updraft.class.getName())
                    .getMethod("kernelLaunches")
                    .invoke(null);
            loaded.await();
            Class<?> plan = loader.loadClass(TornadoExecutionPlan.class.getName());
            return plan.getField("DEFAULT_DEVICE").get(null).toString();
        }
    }

    private static URLClassLoader newLoader() {
        URL[] path = {locationOf(TaskGraph.class), locationOf(EmbeddedProgram.class)};
        return new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
    }

    static URL locationOf(Class<?> type) {
        return type.getProtectionDomain().getCodeSource().getLocation();
    }
}
