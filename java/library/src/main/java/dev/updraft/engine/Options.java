package dev.updraft.engine;

import java.util.List;

/**
 * How one graph is compiled and run, with system properties and the plan's settings already merged.
 *
 * @param devices for each task, the {@link Device#id() id} of its device
 * @param fma whether a product and a sum may be contracted
 * @param fastMath whether float operations may be reassociated and functions approximated; implies {@code fma}
 * @param checks whether bounds, null, cast and division checks are made
 * @param batchBytes the size of the chunks that arrays are cut into, or 0 for none
 * @param memoryLimit the most bytes that the graph's arrays may take, headers included, or 0 for no limit
 * @param observed whether {@link Event}s are recorded, with device timings
 * @param printKernel whether each kernel's code is printed to standard output when the graph first uses it
 * @param debug whether the path and entry point of each module is printed to standard output
 * @param stoppable whether all work is arranged so that the thread's {@link Stop} can end it cleanly, even at some cost
 * @param compilerFlags extra flags for the driver's compiler; may be empty
 */
public record Options(
        List<Integer> devices,
        boolean fma,
        boolean fastMath,
        boolean checks,
        long batchBytes,
        long memoryLimit,
        boolean observed,
        boolean printKernel,
        boolean debug,
        boolean stoppable,
        String compilerFlags) {
    /** Returns the options of one of the graph's tasks that runs by itself. The graph is what is limited and observed. */
    public Options forOneTask(int task) {
        return new Options(
                List.of(devices.get(task)),
                fma,
                fastMath,
                checks,
                batchBytes,
                0,
                false,
                printKernel,
                debug,
                stoppable,
                compilerFlags);
    }
}
