<#import "common/types.ftl" as types>
<@java package="dev.updraft" name="Updraft">
import dev.updraft.bridge.NativeEngine;
import dev.updraft.devices.DeviceHandle;
import dev.updraft.devices.Machine;
import dev.updraft.jvm.JvmEngine;
import dev.updraft.plan.OneOffs;
import dev.updraft.plan.Values;
import java.util.List;
import java.util.function.Supplier;
import ${types.api}.common.TornadoDevice;
import ${types.api}.common.TornadoFunctions;

/**
 * Runs one task on the default device, with no graph and no transfer lists.
 *
 * {@snippet :
 * Updraft.run(Kernels::saxpy, 2f, x, y);
 * }
 *
 * <p>A call means what calling the method would mean: what the task reads goes to the device, and what it writes
 * comes back. Repeated calls reuse the compiled plan, whatever the arrays and scalars, and any thread may make them.
 * To leave data on the device between calls, use {@link #keep}.
 */
public final class Updraft {
    private Updraft() {}

    /** Runs a task, usually a lambda that captures its arrays, and waits for it. */
    public static void run(TornadoFunctions.Task code) {
        OneOffs.run(code, new Object[0]);
    }
<#list 1..20 as n>
  <#assign T = (1..n)?map(i -> "T${i}")?join(", ")>

    /** Runs a task with ${n} argument${(n > 1)?then("s", "")}, and waits for it. */
    public static <${T}> void run(TornadoFunctions.Task${n}<${T}> code, ${(1..n)?map(i -> "T${i} arg${i}")?join(", ")}) {
        OneOffs.run(code, new Object[] {${(1..n)?map(i -> "arg${i}")?join(", ")}});
    }
</#list>

    /**
     * Runs a task as {@link #run} does, and returns its value. That may be a number, an array, a record, a list or
     * another object that holds such values. What the task has created on a device is built again on the host. A
     * lambda or a new string makes the task fall back.
     */
    public static <R> R call(Supplier<R> code) {
        return Values.call(code, new Object[0], () -> code.get());
    }
<#list 1..20 as n>
  <#assign T = (1..n)?map(i -> "T${i}")?join(", "), arguments = (1..n)?map(i -> "arg${i}")?join(", ")>

    /** Runs a task with ${n} argument${(n > 1)?then("s", "")}, and returns its value; see {@link #call(Supplier)}. */
    public static <${T}, R> R call(Functions.Function${n}<${T}, R> code, ${(1..n)?map(i -> "T${i} arg${i}")?join(", ")}) {
        return Values.call(code, new Object[] {${arguments}}, () -> code.apply(${arguments}));
    }
</#list>

    /** Keeps arrays, or the arrays inside objects, on the device for this thread's calls until the scope is closed. */
    public static DeviceScope keep(Object... objects) {
        return new DeviceScope(objects);
    }

    /** Returns the JVM device, which every machine has, for {@code withDevice}. Breakpoints work on it. */
    public static TornadoDevice jvmDevice() {
        return new DeviceHandle(JvmEngine.device());
    }

    /** Returns the number of kernels that this process has launched on devices other than the JVM device. */
    public static long kernelLaunches() {
        return NativeEngine.launchCount();
    }

    /** Returns the number of times that a task has run on the JVM device, by choice or as a fallback. */
    public static long jvmTaskRuns() {
        return JvmEngine.INSTANCE.launches();
    }

    /** Says, one line each, why drivers that were found cannot be used. */
    public static List<String> driverProblems() {
        return Machine.get().problems();
    }
}
</@java>
